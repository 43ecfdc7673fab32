#pragma once

#include <credence/replay_buffer.hpp>

#include <cstdint>
#include <vector>

namespace credence::detail {

/// One way to hold rows out. Both lists rise.
struct Fold {
  std::vector<std::uint32_t> training;
  std::vector<std::uint32_t> held_out;
};

/// Below this, nothing can be chosen on held-out rows.
inline constexpr std::size_t kLeastRowsToHoldOut = 30;

/// Up to three folds that hold out different rows. Neighbouring rows are correlated, so each holds out whole
/// episodes or, where there are too few, contiguous blocks.
std::vector<Fold> make_folds(const ReplayBuffer& data);

}  // namespace credence::detail
