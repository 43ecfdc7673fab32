#include "host/use/report/simulation_findings.hpp"

#include <algorithm>
#include <cmath>

#include "host/use/report/logged.hpp"

namespace credence::report {

namespace {

/// With a mean of 0 and a sum of squares of 1, and 0 for NaN.
std::vector<double> normalised(std::span<const double> values) {
  double sum = 0, count = 0, squares = 0;
  for (const double value : values) {
    if (!std::isnan(value)) sum += value, ++count;
  }
  std::vector<double> centred;
  for (const double value : values)
    squares += std::pow(centred.emplace_back(std::isnan(value) ? 0 : value - sum / count), 2);
  for (double& value : centred) value /= std::sqrt(squares);
  return centred;
}

}  // namespace

SimulationFindings examine(const StateSpaceModel& model, const Log& log, int horizon,
                           const Compute& compute) {
  const StateSpaceModel linear = model.linear_baseline();
  SimulationFindings findings{model, evaluate_free_run(model, log, compute),
                              evaluate_free_run(linear, log, compute)};
  const std::size_t start =
      std::ranges::max(log.episodes, {}, &Log::Episode::rows).begin + model.summary().warm_up - 1;
  findings.fan = replay(model, log, {&start, 1}, horizon, compute).front();
  findings.linear_fan = replay(linear, log, {&start, 1}, horizon, compute).front();
  findings.residuals = findings.logged = logged_outputs(model, log, findings.fan);
  std::ranges::transform(findings.logged, findings.fan.q50, findings.residuals.begin(), std::minus{});
  for (int step = 0; step < findings.fan.horizon; ++step) {
    for (const Signal& action : log.action) findings.actions.push_back(action[start + 1 + step]);
  }
  return findings;
}

std::vector<double> lagged_correlation(std::span<const double> later, std::span<const double> earlier,
                                       std::size_t lags) {
  const std::vector<double> a = normalised(later), b = normalised(earlier);
  std::vector<double> correlation(lags + 1);
  for (std::size_t lag = 0; lag <= lags; ++lag) {
    for (std::size_t t = lag; t < a.size(); ++t) correlation[lag] += a[t] * b[t - lag];
  }
  return correlation;
}

}  // namespace credence::report
