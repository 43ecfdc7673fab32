#pragma once

#include <credence/log.hpp>

#include <algorithm>
#include <array>
#include <cmath>

// What the files in version2/ were learned from. A checkpoint resumes only on the same bits, so none of this
// may change, and every value is a multiple of 2⁻¹⁰.
namespace credence::test {

inline double to_1024ths(double value) { return std::round(1024 * value) / 1024; }

/// A turntable with an angle in degrees that wraps, a speed that saturates, a reward and an uneven clock.
inline ReplayBuffer version2_transitions() {
  ReplayBuffer data({.obs = {"angle", "speed"}, .action = {"drive"}, .reward = "reward", .time = "t"});
  for (int episode = 0; episode < 4; ++episode) {
    std::array obs{40.0 * episode, 0.0};
    for (int step = 0; step < 40; ++step) {
      const std::array action{((step / 5 * 7 + episode * 5) % 9 - 3) / 4.0};
      const double gust = ((step * step * 31 + episode * 17) % 13 - 6) / 256.0, dt = (2 + step % 3) / 16.0;
      const std::array next{to_1024ths(std::remainder(obs[0] + 128 * dt * obs[1] + 8 * gust, 360)),
                            to_1024ths(std::min(obs[1] + 2 * dt * (action[0] - obs[1]) + gust, 0.75))};
      data.append({obs, action, next, to_1024ths(-obs[1] * obs[1] + gust), dt});
      obs = next;
    }
    data.end_episode();
  }
  return data;
}

/// A lag behind a valve that acts three rows late, and gives u + bend u |u|. The second episode is too short
/// to be used, which `identify` warns of.
inline Log version2_log(double bend) {
  constexpr std::size_t kRows = 240, kDelay = 3;
  Log log{{.obs = {"level"}, .action = {"valve"}, .time = "t"}, {{}}, {{}}, {}, {}};
  log.episodes = {{0, kRows - 2}, {kRows - 2, kRows}};
  unsigned bits = 1;
  const auto uniform = [&] { return ((bits = bits * 1664525 + 1013904223) >> 24) / 128.0 - 1; };
  double level = 0;
  for (std::size_t row = 0; row < kRows; ++row) {
    log.time.push_back(static_cast<double>(row) / 4);
    log.obs[0].push_back(to_1024ths(level + uniform() / 128));
    log.action[0].push_back(uniform());
    const double u = log.action[0][std::max(row, kDelay) - kDelay];
    level = to_1024ths(level + (u + bend * u * std::abs(u) - level) / 4);
  }
  return log;
}

}  // namespace credence::test
