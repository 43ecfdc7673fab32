// Runs identify, calibrate and infer on two threads each, for ThreadSanitizer to watch.
#include <credence/calibrate.hpp>
#include <credence/identify.hpp>
#include <credence/infer.hpp>

#include <cmath>
#include <cstdio>
#include <random>

namespace {

constexpr credence::Compute kTwoThreads{credence::BackendKind::cpu, 2};
constexpr double kRate = 0.2, kNoise = 0.01;

/// x ← x + rate (u − x), behind a noisy sensor.
credence::Log lag_log() {
  constexpr std::size_t kRows = 120;
  credence::Log log{{.obs = {"x"}, .action = {"u"}}, {{}}, {{}}, {}, {}, {{0, kRows}}};
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  double x = 0;
  for (std::size_t row = 0; row < kRows; ++row) {
    log.obs[0].push_back(x + kNoise * normal(random));
    x += kRate * (log.action[0].emplace_back(normal(random)) - x);
  }
  return log;
}

void simulate_lag(credence::SimulatorRun& run) {
  double x = run.state[0];
  for (std::size_t row = 0; row < run.rows(); ++row) {
    run.outputs[row] = x;
    x += run.parameters[0] * (run.actions[row] - x);
  }
}

}  // namespace

int main() {
  const credence::Log log = lag_log();
  // The callback takes checkpoints while the threads work.
  const auto take_checkpoint = [](const credence::Progress& progress) {
    return !progress.model || progress.model().warm_up() > 0;
  };
  const double error =
      credence::identify(log, {.states = 1, .hidden = 2, .compute = kTwoThreads}, take_checkpoint)
          .summary()
          .chosen.error;
  const double rate = credence::calibrate({simulate_lag}, {credence::bounded("rate", 0, 1)}, log,
                                          {.draws = 100, .compute = kTwoThreads})
                          .parameter("rate")
                          .mean;
  const auto density = [](std::span<const double> theta) { return -std::pow(theta[0] - 3, 2) / 2; };
  const double mean = credence::infer({credence::real("x")}, density, {.compute = kTwoThreads}).mean("x");
  std::printf("identify misses by %.3f, calibrate finds %.3f, and infer %.2f\n", error, rate, mean);
  return error < 0.1 && std::abs(rate - kRate) < 0.01 && std::abs(mean - 3) < 0.1 ? 0 : 1;
}
