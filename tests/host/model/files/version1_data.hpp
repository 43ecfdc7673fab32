#pragma once

#include <credence/replay_buffer.hpp>

#include <array>
#include <cmath>

namespace credence::test {

/// The rows that the files in version1/ named FAMILY-STAGE were fitted to. A checkpoint resumes only on the
/// same bits, so this may not change, and every value is a multiple of 2⁻¹⁰.
inline ReplayBuffer version1_data() {
  const auto rounded = [](double value) { return std::round(1024 * value) / 1024; };
  ReplayBuffer data(Columns::transitions(2, 1));
  for (int episode = 0; episode < 4; ++episode) {
    std::array obs{0.25 * episode, 0.0};
    for (int step = 0; step < 40; ++step) {
      const std::array action{((step / 3 * 7 + episode * 5) % 9 - 4) / 4.0};
      const double gust = ((step * step * 31 + episode * 17) % 13 - 6) / 256.0;
      const std::array next{rounded(obs[0] + obs[1] / 8),
                            rounded(obs[1] + (action[0] - obs[0] * std::abs(obs[0]) - obs[1]) / 4 + gust)};
      data.append({obs, action, next});
      obs = next;
    }
    data.end_episode();
  }
  return data;
}

}  // namespace credence::test
