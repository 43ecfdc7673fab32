#include "host/learn/fit/folds.hpp"

#include <algorithm>

namespace credence::detail {

namespace {

constexpr std::size_t kParts = 5;  // a fold holds out one
constexpr std::size_t kBlocksOfTransitions = 10;
constexpr std::size_t kBlocksOfRegression = 30;

/// The first row of each episode or block, and then the number of rows.
std::vector<std::size_t> cut(const ReplayBuffer& data) {
  std::vector<std::size_t> bounds{0};
  std::size_t longest = 0;
  for (std::size_t row = 0; row < data.size(); ++row) {
    if (row > 0 && data[row].position == 0) bounds.push_back(row);
    longest = std::max(longest, data[row].position + 1);
  }
  if (bounds.size() < 3 || 2 * longest > data.size()) {
    bounds.resize(data.columns().is_regression() ? kBlocksOfRegression : kBlocksOfTransitions);
    for (std::size_t block = 0; block < bounds.size(); ++block)
      bounds[block] = block * data.size() / bounds.size();
  }
  bounds.push_back(data.size());
  return bounds;
}

}  // namespace

std::vector<Fold> make_folds(const ReplayBuffer& data) {
  const std::vector<std::size_t> bounds = cut(data);
  const std::size_t pieces = bounds.size() - 1, parts = std::min(pieces, kParts);
  // One fold is enough once it holds out many rows from many places.
  const bool ample = pieces >= kBlocksOfRegression && data.size() >= 5000;
  std::vector<Fold> folds(ample ? 1 : 3);
  for (std::size_t f = 0; f < folds.size(); ++f) {
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      auto& rows = piece % parts == parts - 1 - f ? folds[f].held_out : folds[f].training;
      for (std::size_t row = bounds[piece]; row < bounds[piece + 1]; ++row) rows.push_back(row);
    }
  }
  return folds;
}

}  // namespace credence::detail
