#pragma once

#include <credence/environment.hpp>
#include <credence/replay_buffer.hpp>

#include <string>

namespace credence::detail {

/// Throws InputError unless there are finite bounds in order, or at least two choices and no bounds.
void check_action_space(const ActionSpace& actions);

/// Numbered columns for the transitions of an environment. Throws InputError for spaces that are not valid.
Columns columns_of(const Spaces& spaces, bool with_reward = true);

/// In words, for a message.
std::string describe(const Spaces& spaces);

}  // namespace credence::detail
