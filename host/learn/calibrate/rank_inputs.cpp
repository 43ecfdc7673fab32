// What a planned experiment would teach of a calibrated simulator.
#include <credence/calibrate.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/learn/calibrate/fit.hpp"
#include "host/model/simulator/simulator_model.hpp"
#include "kernels/common/require.hpp"

namespace credence {
namespace calibration {
namespace {

/// Gauss-Newton steps of the states alone.
constexpr int kStateOnlySteps = 8;

/// The log that these actions would give if the calibration were exact and there were no noise.
Record planned_record(const Calibrated& model, Rollouts& rollouts, const std::vector<double>& actions,
                      const std::string& title) {
  const std::size_t width = model.columns.action.size(), rows = actions.size() / width;
  detail::require(actions.size() % width == 0 && rows > 1, "{} must be 2 or more rows of {} actions", title,
                  width);
  Log log{model.columns, std::vector(model.columns.obs.size(), Signal(rows, 0)), std::vector<Signal>(width)};
  for (std::size_t i = 0; i < actions.size(); ++i) log.action[i % width].push_back(actions[i]);
  log.episodes = {{0, rows}};
  CalibrateOptions options = model.options;
  options.dt = model.usual_dt;
  Record record = make_record(log, options);
  record.spread = model.spread;

  Vector state = model.first_state;
  if (rollouts.delayed()) state.tail(width) = record.actions.col(0);
  const Matrix outputs = rollouts.simulate(record, cut(record, rows, false), rollouts.values(model.u), state);
  if (outputs.hasNaN())
    throw Error(fmt::format("the simulator failed on {}: {}", title, rollouts.first_error()));
  for (Index cell = 0; cell < outputs.size(); ++cell) {
    const Index row = cell / record.obs.rows();
    const double share = model.sampled[cell % record.obs.rows()];
    record.obs(cell) = std::floor(row * share) > std::floor((row - 1) * share) ? outputs(cell) : NAN;
  }
  return record;
}

}  // namespace
}  // namespace calibration

std::vector<InputRank> rank_inputs(const Calibration& calibration, const SimulatorSpec& simulator,
                                   std::span<const std::vector<double>> candidates, const Compute& compute) {
  using namespace calibration;
  const Calibrated& model = simulator_of(calibration).calibrated();
  detail::require(!model.columns.action.empty(), "the log had no actions, so there are no inputs to rank");
  CalibrateOptions options = model.options;
  options.compute = compute;
  JournaledRollouts rollouts(simulator, model.parameters(), {model.columns}, options);
  const Matrix root = detail::power_of(model.precision, -0.5, 1);
  const Matrix identity = Matrix::Identity(root.rows(), root.rows());

  std::vector<InputRank> ranks;
  for (std::size_t k = 0; k < candidates.size(); ++k) {
    const std::string title = fmt::format("candidate {}", k);
    const Record record = planned_record(model, rollouts, candidates[k], title);
    Fit fit(rollouts, record,
            cut(record, model.restarted ? calibration.segment : record.longest_episode(), true), model.u);
    fit.hold_hidden_states(model.held);
    if (!fit.start())
      throw Error(fmt::format("the simulator failed on {}: {}", title, rollouts.first_error()));
    fit.set_noise(model.noise);
    for (int step = 0; step < kStateOnlySteps; ++step) fit.settle_states();
    fit.linearise(model.precision);

    // In the axes of today's posterior, the precision grows from I to this.
    const Matrix grown = identity + detail::gram_of(multiply(fit.jacobian(), root));
    const Vector variances = multiply(root, detail::power_of(grown, -0.5, 1)).rowwise().squaredNorm();
    InputRank& rank = ranks.emplace_back(InputRank{k, -detail::inverse_of(grown).log_det / 2});
    for (Index i = 0; i < variances.size(); ++i)
      rank.sd.push_back(calibration.parameters[i].sd * std::sqrt(variances[i]) / root.row(i).norm());
  }
  std::stable_sort(ranks.begin(), ranks.end(),
                   [](const auto& a, const auto& b) { return a.information > b.information; });
  return ranks;
}

}  // namespace credence
