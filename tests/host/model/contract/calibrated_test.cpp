#include <credence/calibrate.hpp>
#include <credence/identify.hpp>

#include "tests/host/model/contract/contract.hpp"
#include "tests/support/samples.hpp"

namespace credence::test {
namespace {

void run_lag(SimulatorRun& run) {
  double x = run.state[0];
  for (std::size_t row = 0; row < run.rows(); ++row) {
    run.outputs[row] = x;
    x = run.parameters[0] * x + run.parameters[1] * run.actions[row];
  }
}

/// Its state is ten times its output, which Credence is not told.
void run_hidden_lag(SimulatorRun& run) {
  const double x = run.state[0] / 10;
  run.state = {&x, 1};
  run_lag(run);
}

const SimulatorSpec kShown{run_lag},
    kHidden{.simulate = run_hidden_lag, .states = {{{.name = "x", .spread = 10}}}};

/// With a `pole` under 0.8 at most, the simulator cannot explain the log.
Calibration calibrated(const SimulatorSpec& simulator, const Log& log, double pole = 1) {
  return calibrate(simulator, {bounded("pole", 0, pole), bounded("gain", 0, 1)}, log,
                   {.draws = 100, .compute = kOneCpuThread});
}

Model hybrid(const Log& log) {
  const Calibration physics = calibrated(kShown, log, 0.7);
  return physics.with_residual(
      identify(physics.residual_log(log), {.states = 1, .hidden = 0, .compute = kOneCpuThread}));
}

Kind kind_of(const SimulatorSpec& simulator, std::function<Model(const Log&)> learn = {}) {
  if (!learn) learn = [&](const Log& log) { return calibrated(simulator, log); };
  return {learn, [&](const std::filesystem::path& path) { return load(path, simulator, kOneCpuThread); },
          /*allocates=*/true, /*responds=*/false};
}

INSTANTIATE_TEST_SUITE_P(Calibrate, EveryModel,
                         testing::Values(kind_of(kShown), kind_of(kHidden), kind_of(kShown, hybrid)));

}  // namespace
}  // namespace credence::test
