#include "host/use/report/findings.hpp"

#include <credence/draws.hpp>

#include <algorithm>

#include "host/model/network/state.hpp"
#include "host/use/report/logged.hpp"

namespace credence::report {

namespace {

/// Where `rows` rows about the middle of the longest episode begin. Logs tend to start and end at rest.
std::size_t middle_of_longest_episode(const ReplayBuffer& data, std::size_t rows) {
  std::size_t last = 0;
  for (std::size_t i = 0; i < data.size(); ++i) {
    if (data[i].position > data[last].position) last = i;
  }
  const std::size_t length = data[last].position + 1;
  return last + 1 - length + (length - std::min(length, rows)) / 2;
}

void compare_changes(const ReplayBuffer& data, Findings& findings) {
  Prediction& prediction = findings.prediction;
  for (std::size_t index = 0; index < data.size(); ++index) {
    const Row row = data[index];
    const auto change_to = [&](std::span<const double> next) {
      std::vector<double> change(row.obs.begin(), row.obs.end());
      detail::state_of(findings.model).model.transform.follow(change, next);
      std::ranges::transform(change, row.obs, change.begin(), std::minus{});
      return change;
    };
    const std::span mean = std::span(prediction.mean).subspan(index * prediction.outputs, row.obs.size());
    std::ranges::copy(change_to(mean), mean.begin());
    std::ranges::copy(change_to(row.next_obs), std::back_inserter(findings.logged));
    findings.logged.insert(findings.logged.end(), row.targets.begin(), row.targets.end());
    if (data.columns().inputs.size() == 1) findings.input.push_back(row.action[0]);
  }
}

}  // namespace

Findings examine(const Posterior& model, const ReplayBuffer& data, int horizon, const DrawOptions& draws) {
  Findings findings{.model = model,
                    .scores = evaluate(model, data, draws),
                    .linear_scores = evaluate(model.linear_baseline(), data, draws),
                    .prediction = Draws(model, draws).predict(data)};
  compare_changes(data, findings);
  if (model.columns().is_regression()) return findings;

  findings.start = middle_of_longest_episode(data, std::max<std::size_t>(horizon, kRowsDrawn));
  findings.fan = replay(model, data, {&findings.start, 1}, horizon, draws).front();
  findings.fan_logged = logged_outputs(model, data, findings.start, findings.fan->horizon);
  return findings;
}

}  // namespace credence::report
