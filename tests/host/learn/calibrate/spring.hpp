#pragma once

#include <credence/calibrate.hpp>

#include <algorithm>
#include <cmath>

#include "kernels/common/random.hpp"

namespace credence::test {

inline constexpr double kDt = 0.05;
inline const CalibrateOptions kQuick{.dt = kDt, .draws = 200, .seed = 1, .compute = {.threads = 1}};

/// A stationary autoregression of the first order.
inline Signal correlated(std::uint64_t seed, std::size_t rows, double correlation, double sd) {
  detail::Random random({seed, detail::Purpose::simulation});
  Signal values{sd * random.normal()};
  while (values.size() < rows)
    values.push_back(correlation * values.back() +
                     sd * std::sqrt(1 - correlation * correlation) * random.normal());
  return values;
}

struct Spring {
  double mass = 1.3, stiffness = 9, damping = 0.7, gain = 1, friction = 0;

  /// The position and, if there is room, the speed.
  void run(SimulatorRun& run) const {
    const std::size_t rows = run.rows(), width = run.outputs.size() / rows;
    const double* force = run.actions.data();
    double* outputs = run.outputs.data();
    double x = run.state[0], v = run.state[1];
    for (std::size_t row = 0; row < rows; ++row) {
      outputs[row * width] = x;
      if (width > 1) outputs[row * width + 1] = v;
      v += kDt * (gain * force[row] - stiffness * x - damping * v - std::copysign(friction, v)) / mass;
      x += kDt * v;
    }
  }
};

inline constexpr double kFirstPosition = 0.3, kFirstSpeed = -0.5, kNoise = 0.01;

/// With noise of correlation 0.8. The force acts `late` rows after it is logged.
inline Log spring_log(const Spring& spring = {}, std::size_t rows = 200, std::size_t late = 0,
                      std::uint64_t seed = 1, double force_sd = 3) {
  const Signal force = correlated(3 * seed - 2, rows + late, 0.8, force_sd);
  const std::vector<double> acting(force.begin(), force.end()), time(rows),
      state{kFirstPosition, kFirstSpeed};
  std::vector<double> outputs(2 * rows);
  SimulatorRun run{{}, state, acting, time, outputs};
  spring.run(run);
  Log log{{.obs = {"x", "v"}, .action = {"force"}},
          {correlated(3 * seed - 1, rows, 0.8, kNoise), correlated(3 * seed, rows, 0.8, kNoise)},
          {Signal(force.begin() + late, force.end())}};
  for (std::size_t cell = 0; cell < outputs.size(); ++cell) log.obs[cell % 2][cell / 2] += outputs[cell];
  log.episodes = {{0, rows}};
  return log;
}

inline const std::vector<Parameter> kSpringParameters{bounded("mass", 0.2, 5), bounded("stiffness", 0, 40),
                                                      bounded("damping", 0, 5)};

inline void run_spring(SimulatorRun& run) {
  Spring{run.parameters[0], run.parameters[1], run.parameters[2]}.run(run);
}

/// It ignores the state that it is given.
inline void run_spring_from_the_start(SimulatorRun& run) {
  const std::vector<double> state{kFirstPosition, kFirstSpeed};
  run.state = state;
  run_spring(run);
}

inline const Warning* warning_of(const Calibration& calibration, std::string_view kind) {
  const auto found = std::ranges::find(calibration.warnings, kind, &Warning::kind);
  return found == calibration.warnings.end() ? nullptr : &*found;
}

}  // namespace credence::test
