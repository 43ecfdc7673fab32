#include "host/learn/fit/folds.hpp"

#include <algorithm>
#include <array>

#include "host/log/split.hpp"

namespace credence::detail {

namespace {

constexpr std::size_t kParts = 5;  // a fold holds out one
constexpr std::size_t kBlocksOfTransitions = 10;
constexpr std::size_t kBlocksOfRegression = 30;

/// Where each episode ends or, if there are too few, each block.
std::vector<std::size_t> piece_ends(const ReplayBuffer& data) {
  std::vector<std::size_t> ends;
  std::size_t longest = 0;
  for (std::size_t row = 0; row < data.size(); ++row) {
    if (row + 1 == data.size() || data[row + 1].position == 0) ends.push_back(row + 1);
    longest = std::max(longest, data[row].position + 1);
  }
  if (ends.size() >= 3 && 2 * longest <= data.size()) return ends;
  ends.resize(data.columns().is_regression() ? kBlocksOfRegression : kBlocksOfTransitions);
  for (std::size_t block = 0; block < ends.size(); ++block)
    ends[block] = (block + 1) * data.size() / ends.size();
  return ends;
}

std::vector<std::uint32_t> rows_in(std::span<const Stretch> stretches) {
  std::vector<std::uint32_t> rows;
  for (const Stretch& stretch : stretches) {
    for (std::size_t row = stretch.begin; row < stretch.end; ++row) rows.push_back(row);
  }
  return rows;
}

}  // namespace

std::vector<Fold> make_folds(const ReplayBuffer& data) {
  const std::vector<std::size_t> ends = piece_ends(data);
  const std::size_t pieces = ends.size(), parts = std::min(pieces, kParts);
  // One fold is enough once it holds out many rows from many places.
  const bool ample = pieces >= kBlocksOfRegression && data.size() >= 5000;
  std::vector<Fold> folds(ample ? 1 : 3);
  for (std::size_t f = 0; f < folds.size(); ++f) {
    const Split split = hold_out(std::array{Stretch{0, data.size()}}, ends,
                                 [&](std::size_t piece) { return piece % parts == parts - 1 - f; });
    folds[f] = {rows_in(split.training), rows_in(split.held_out)};
  }
  return folds;
}

}  // namespace credence::detail
