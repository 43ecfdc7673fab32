#pragma once

#include <credence/replay_buffer.hpp>

#include <optional>

namespace credence::detail {

/// The transitions and episodes of `data` under other columns of the same widths. Each logged row takes
/// the step `dt`, if one is given.
inline ReplayBuffer with_columns(const ReplayBuffer& data, const Columns& columns,
                                 std::optional<double> dt = std::nullopt) {
  ReplayBuffer copy(columns);
  for (std::size_t index = 0; index < data.size(); ++index) {
    const Row row = data[index];
    if (row.position == 0) copy.end_episode();
    const double reward = row.targets.empty() ? 0 : row.targets[0];
    copy.append({row.obs, row.action, row.next_obs, reward, dt ? *dt * row.span : row.dt, row.span});
  }
  copy.end_episode();
  return copy;
}

}  // namespace credence::detail
