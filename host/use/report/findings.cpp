#include "host/use/report/findings.hpp"

#include <credence/draws.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "host/log/episodes.hpp"
#include "host/log/feedback.hpp"
#include "host/model/draws/network_dynamics.hpp"
#include "host/use/score/band_scores.hpp"

namespace credence::report {

namespace {

constexpr int kUsualHorizon = 50;

OneStep examine_steps(const Posterior& model, const ReplayBuffer& data, const DrawOptions& draws) {
  OneStep findings{model.columns(), evaluate(model, data, draws),
                   evaluate(model.linear_baseline(), data, draws), model.summary().curve,
                   Draws(model, draws).predict(data)};
  Prediction& prediction = findings.prediction;
  for (std::size_t index = 0; index < data.size(); ++index) {
    const Row row = data[index];
    const auto change_to = [&](std::span<const double> next) {
      std::vector<double> change(row.obs.begin(), row.obs.end());
      detail::state_of(model).model.transform.follow(change, next);
      std::ranges::transform(change, row.obs, change.begin(), std::minus{});
      return change;
    };
    const std::span mean = std::span(prediction.mean).subspan(index * prediction.outputs, row.obs.size());
    std::ranges::copy(change_to(mean), mean.begin());
    std::ranges::copy(change_to(row.next_obs), std::back_inserter(findings.logged));
    findings.logged.insert(findings.logged.end(), row.targets.begin(), row.targets.end());
    if (data.columns().inputs.size() == 1) findings.input.push_back(row.action[0]);
  }
  return findings;
}

/// `stretch` has the rows that the predictions start from.
RowAhead examine_rows(const Model& model, const Model& linear, const Log& log, const Log::Episode& stretch,
                      const RunOptions& options) {
  constexpr std::size_t kMostRows = 2000;
  std::vector<std::size_t> starts(std::min(stretch.rows(), kMostRows));
  std::iota(starts.begin(), starts.end(), stretch.begin);
  RowAhead ahead{model.evaluate_horizon(log, 1, options),
                 linear.evaluate_horizon(log, 1, options),
                 {.start = stretch.begin, .horizon = static_cast<int>(starts.size())}};
  for (const Fan& step : model.replay(log, starts, 1, options)) {
    for (const auto part : {&Fan::q05, &Fan::q50, &Fan::q95, &Fan::logged})
      std::ranges::copy(step.*part, std::back_inserter(ahead.fan.*part));
  }
  return ahead;
}

}  // namespace

int steps_worth_drawing(const Model& model) {
  constexpr double kGrowth = 100, kLeast = 10;
  double steps = std::numeric_limits<int>::max();
  for (const Pole& pole : detail::dynamics_of(model).describe().poles) {
    if (pole.magnitude.value > 1) steps = std::min(steps, std::log(kGrowth) / std::log(pole.magnitude.value));
  }
  return static_cast<int>(std::max(steps, kLeast));
}

Findings examine(const Model& model, const Log& log, const ReplayBuffer* transitions,
                 std::optional<int> horizon, const RunOptions& options) {
  Findings findings{model};
  const std::optional<Posterior> posterior = detail::one_step_model(model);
  if (posterior && transitions != nullptr) {
    findings.one_step = examine_steps(*posterior, *transitions, options.draws);
  } else if (posterior && log.targets.empty() == model.columns().reward.empty()) {
    detail::check_rows(log);
    Log named = log;
    named.columns.action_choices = model.columns().action_choices;
    const ReplayBuffer pairs = detail::to_transitions(named);
    if (!pairs.empty() && pairs.columns().time.empty() == model.columns().time.empty())
      findings.one_step = examine_steps(*posterior, pairs, options.draws);
  }
  if (findings.one_step) findings.warnings = findings.one_step->scores.warnings;
  if (findings.one_step && model.columns().is_regression()) return findings;

  const std::optional<Model> linear =
      findings.one_step ? std::nullopt : detail::dynamics_of(model).linear_baseline();
  const RunOptions warmed{options.warm_up.value_or(detail::dynamics_of(model).signature().warm_up_in(log)),
                          options.draws};
  if (!findings.one_step) {
    findings.free_run = model.free_run(log, warmed);
    findings.warnings = findings.free_run->warnings;
    if (linear) findings.linear_free_run = linear->free_run(log, warmed);
  }

  const auto longest = std::ranges::max_element(log.episodes, {}, &Log::Episode::rows);
  const int steps = horizon.value_or(findings.one_step ? kUsualHorizon : steps_worth_drawing(model));
  std::size_t start = longest->begin + *warmed.warm_up - 1;
  if (linear && detail::most_feedback(detail::find_feedback(log)) != detail::Feedback::none)
    findings.row_ahead = examine_rows(model, *linear, log, {start, longest->end - 1}, warmed);
  if (findings.row_ahead) findings.warnings = findings.row_ahead->scores.warnings;
  if (findings.one_step) {
    // Logs tend to start and end at rest. Each earlier episode has one row more than it has transitions.
    const std::size_t length = longest->rows() - 1;
    start = longest->begin + (length - std::min(length, std::max<std::size_t>(steps, kRowsDrawn))) / 2;
    findings.one_step->start = start - (longest - log.episodes.begin());
  }
  findings.fan = model.replay(log, {&start, 1}, steps, warmed).front();
  if (linear) findings.linear_fan = linear->replay(log, {&start, 1}, steps, warmed).front();
  if (findings.one_step && findings.fan->runaway)
    findings.warnings.push_back(detail::runaway_warning(*findings.fan, model.columns()));
  return findings;
}

}  // namespace credence::report
