#pragma once

#include <credence/replay_buffer.hpp>

#include <algorithm>
#include <span>
#include <vector>

namespace credence::detail {

/// The `steps` rows before a row as (obs, action), newest first. Before its episode began, the system is
/// taken to have stood at the episode's first row.
inline std::span<const double> gather_history(const ReplayBuffer& data, std::size_t row, int steps,
                                              std::vector<double>& history) {
  history.clear();
  for (int lag = 1; lag <= steps; ++lag) {
    const Row past = data[row - std::min<std::size_t>(lag, data[row].position)];
    history.insert(history.end(), past.obs.begin(), past.obs.end());
    history.insert(history.end(), past.action.begin(), past.action.end());
  }
  return history;
}

/// The `index`-th of `count` rows spread evenly over `rows`.
inline std::size_t spread_row(std::size_t index, std::size_t count, std::size_t rows) {
  return (2 * index + 1) * rows / (2 * count);
}

}  // namespace credence::detail
