#pragma once

#include <credence/evaluate.hpp>

#include <cmath>
#include <functional>

#include "host/base/file/whole_file.hpp"
#include "kernels/common/random.hpp"
#include "tests/support/files.hpp"

namespace credence::test {

inline constexpr double kLagNoise = 0.01;

/// One episode of x ← 0.8 x + 0.2 `shape`(u), logged with noise as y. The input is white.
inline Log lag_log(std::size_t rows, std::uint64_t seed = 1,
                   const std::function<double(double)>& shape = std::identity{}) {
  Log log{{.obs = {"y"}, .action = {"u"}}, {{}}, {{}}, {}, {}, {{0, rows}}};
  detail::Random random({seed});
  double x = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    log.obs[0].push_back(x + kLagNoise * random.normal());
    x = 0.8 * x + 0.2 * shape(log.action[0].emplace_back(random.normal()));
  }
  return log;
}

inline std::string saved_bytes(const StateSpaceModel& model) {
  const Scratch folder;
  model.save(folder.path("model"));
  return detail::read_file(folder.path("model"));
}

/// The most that the RMSE of `count` values of white noise exceeds its sd by, in 4 standard errors.
inline double noise_bound(double sd, double count) { return sd * (1 + 4 / std::sqrt(2 * count)); }

}  // namespace credence::test
