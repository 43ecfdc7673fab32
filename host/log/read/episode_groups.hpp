#pragma once

#include "host/log/read/layouts.hpp"

// The layouts that keep each episode in arrays of its own.
namespace credence::io::detail {

/// The numbers, in order, of the arrays or groups that are named `stem` and a number.
std::vector<std::size_t> episode_numbers(const ArrayFile& file, std::string_view stem);

/// Reads Minari's, robomimic's and d3rlpy 2's layouts. `whole_actions` tells if the actions are integers.
FileLog read_episode_groups(const ArrayFile& file, const Layout& layout, bool& whole_actions);

/// Numbered names. Comes before any value is read, so that an array past the limits costs nothing.
Columns numbered_columns(const std::vector<Slice>& obs, const std::vector<Slice>& action, bool with_reward);

}  // namespace credence::io::detail
