#include "host/log/columns.hpp"

#include <credence/limits.hpp>

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "kernels/common/require.hpp"

namespace credence {

namespace {

std::vector<std::string> numbered(std::string_view stem, int count) {
  detail::require_range(fmt::format("the number of {} columns", stem), count, 0, limits::kInputs);
  std::vector<std::string> names(count);
  for (int i = 0; i < count; ++i) names[i] = fmt::format("{}{}", stem, i);
  return names;
}

std::string describe_shape(const Columns& columns) {
  if (columns.is_regression()) {
    return fmt::format("{} inputs and {} targets", columns.inputs.size(), columns.targets.size());
  }
  const std::string action = columns.action_choices > 0
                                 ? fmt::format("an action with {} choices", columns.action_choices)
                                 : fmt::format("{} actions", columns.action.size());
  return fmt::format("{} observations, {}, {} reward and {} time step", columns.obs.size(), action,
                     columns.reward.empty() ? "no" : "a", columns.time.empty() ? "no" : "a");
}

}  // namespace

Columns Columns::transitions(int obs_dim, int action_dim, bool with_reward) {
  return {.obs = numbered("obs", obs_dim),
          .action = numbered("action", action_dim),
          .reward = with_reward ? "reward" : ""};
}

Columns Columns::regression(int input_dim, int target_dim) {
  return {.inputs = numbered("x", input_dim), .targets = numbered("y", target_dim)};
}

std::vector<std::string> Columns::outputs() const {
  std::vector<std::string> names = targets;
  for (const std::string& name : obs) names.push_back("next_" + name);
  if (!reward.empty()) names.push_back(reward);
  return names;
}

namespace detail {

void add_sensors(Columns& to, const Columns& from) {
  add_names(to.keep, from.keep);
  for (const auto values : {&Columns::counters, &Columns::clipped_below, &Columns::clipped_above}) {
    for (const auto& [name, value] : from.*values) {
      if (contains(to.obs, name)) (to.*values).emplace(name, value);
    }
  }
}

void check_columns(const Columns& columns) {
  if (columns.is_regression()) {
    require(columns.obs.empty() && columns.action.empty() && columns.reward.empty() && columns.time.empty() &&
                columns.next_obs.empty() && columns.action_choices == 0,
            "targets make this a regression, which has no obs, action, reward, next_obs or time column");
  } else {
    require(columns.inputs.empty(), "inputs belong to a regression, which needs targets");
    require(!columns.obs.empty(), "there is nothing to predict: name the obs columns, or the targets");
    require(columns.next_obs.empty() || columns.next_obs.size() == columns.obs.size(),
            "there are {} next_obs columns for {} obs columns", columns.next_obs.size(), columns.obs.size());
  }
  require_range("action_choices", columns.action_choices, 0, limits::kInputs);
  require(columns.action_choices == 0 || columns.action.size() == 1,
          "a discrete action is one column, but there are {}", columns.action.size());
  require_range("the number of input columns",
                static_cast<long>(columns.obs.size() + action_names(columns).size()), 0, limits::kInputs);
  require_range("the number of predicted columns",
                static_cast<long>(columns.obs.size() + target_count(columns)), 1, limits::kOutputs);

  std::set<std::string_view> seen;
  if (!columns.reward.empty()) seen.insert(columns.reward);
  for (const auto* names : {&columns.obs, &columns.action, &columns.inputs, &columns.targets}) {
    for (const std::string& name : *names) {
      require(!name.empty(), "a column has an empty name");
      require(seen.insert(name).second, "column '{}' is named twice", name);
    }
  }
  check_sensors(columns);
}

void check_sensors(const Columns& columns) {
  for (const std::string& kind : columns.keep)
    require(contains(kRepairs, kind), "--keep is '{}'; it takes {}", kind, fmt::join(kRepairs, ", "));
  const auto require_observations = [&](std::string_view flag, const auto& names) {
    for (const std::string& name : names)
      require(contains(columns.obs, name), "{} names '{}', which is no observation", flag, name);
  };
  require_observations("--angles", columns.angles);
  require_observations("--degrees", columns.degrees);
  require_observations("--quaternion", columns.quaternion);
  require(columns.quaternion.size() % 4 == 0,
          "--quaternion names {} columns; each attitude takes four: W,X,Y,Z", columns.quaternion.size());
  for (const auto& [key, values] : {std::pair{"--counters", &columns.counters},
                                    {"clipped_below", &columns.clipped_below},
                                    {"clipped_above", &columns.clipped_above}}) {
    for (const auto& [name, value] : *values) {
      require_observations(key, std::array{name});
      require(std::isfinite(value), "{} gives '{}' the value {}; it must be finite", key, name, value);
    }
  }
  for (const auto& [name, modulus] : columns.counters) {
    require_positive(fmt::format("the modulus of the counter '{}'", name), modulus);
    require(!contains(columns.angles, name) && !contains(columns.degrees, name),
            "'{}' is named as a counter and as an angle", name);
  }
}

void require_same_shape(const Columns& expected, const Columns& given) {
  const std::string wanted = describe_shape(expected);
  const std::string found = describe_shape(given);
  require(wanted == found, "expected data with {}, but it has {}", wanted, found);
}

void check_values(std::string_view what, std::span<const double> values,
                  const std::vector<std::string>& names) {
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (values.size() == names.size() && std::ranges::all_of(values, is_finite)) [[likely]]
    return;
  require(values.size() == names.size(), "{} has {} values; expected {}", what, values.size(), names.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    require(std::isfinite(values[i]), "{} has {} in column '{}'; it must be finite", what, values[i],
            names[i]);
  }
}

void check_action(const Columns& columns, std::span<const double> action) {
  check_values(columns.is_regression() ? "inputs" : "action", action, action_names(columns));
  if (columns.action_choices == 0) return;
  require(action[0] >= 0 && action[0] < columns.action_choices && action[0] == std::floor(action[0]),
          "action is {}; it must be a whole number from 0 to {}", action[0], columns.action_choices - 1);
}

Row checked_row(const Columns& columns, const Transition& transition) {
  require(!columns.is_regression(),
          "these columns are a regression's: give inputs and targets, not a transition");
  check_values("obs", transition.obs, columns.obs);
  check_action(columns, transition.action);
  check_values("next_obs", transition.next_obs, columns.obs);
  require(columns.reward.empty() || std::isfinite(transition.reward), "reward is {}; it must be finite",
          transition.reward);
  if (!columns.time.empty()) require_positive("dt", transition.dt);
  require_range("span", transition.span, 1, limits::kSpan);
  return {.obs = transition.obs,
          .action = transition.action,
          .next_obs = transition.next_obs,
          .targets = {&transition.reward, target_count(columns)},
          .dt = columns.time.empty() ? 0 : transition.dt,
          .span = transition.span};
}

Row checked_row(const Columns& columns, std::span<const double> inputs, std::span<const double> targets) {
  require(columns.is_regression(),
          "these columns are a transition's: give a transition, not inputs and targets");
  check_action(columns, inputs);
  check_values("targets", targets, columns.targets);
  return {.action = inputs, .targets = targets};
}

}  // namespace detail

}  // namespace credence
