#include <credence/agent.hpp>
#include <credence/learner.hpp>
#include <credence/limits.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

#include "host/act/action_noise.hpp"
#include "host/act/spaces.hpp"
#include "host/learn/checkpoint/training_options.hpp"
#include "host/log/columns.hpp"
#include "kernels/common/random.hpp"
#include "kernels/common/require.hpp"

namespace credence {

namespace {

/// A Learner keeps the standardiser of its first rows, and a first episode may cover very little. Learning
/// starts afresh once a column's range is this many times what those rows had.
constexpr double kOutgrown = 3;
/// A new learner has all the earlier episodes to catch up on, so its first run is this many times as long.
constexpr std::size_t kFreshRuns = 3;

ModelAgentOptions with_agent_defaults(ModelAgentOptions options) {
  ModelOptions& model = options.model;
  TrainingOptions& training = options.training;
  model.likelihood = model.likelihood.value_or(Likelihood::gaussian);
  if (!model.noise && !model.noise_scale && training.prior != Prior::max_entropy)
    model.noise = Noise::constant;
  // A higher rate lets the weights wander, which wrinkles the model.
  training = detail::inherit(training, {.learning_rate = 0.003, .components = 2});
  // Under the forward-only estimators the rows of a batch share their particles, so for a model that is
  // accurate over many steps, more particles help more than more rows.
  const bool is_noisy = training.estimator && !detail::has_low_variance(*training.estimator);
  if (is_noisy) training = detail::inherit(training, {.particles = 64, .batch = 32});
  training.steps = training.steps.value_or(is_noisy ? 3000 : 1000);
  training.temperature = training.temperature.value_or(0.03);
  return options;
}

/// The width of the range of each observation, of its change, and of the reward.
std::vector<double> column_ranges(const ReplayBuffer& data) {
  const std::size_t observed = data.columns().obs.size();
  std::vector<double> low(2 * observed + detail::target_count(data.columns()), HUGE_VAL);
  std::vector<double> high(low.size(), -HUGE_VAL);
  const auto include = [&](std::size_t column, double value) {
    low[column] = std::min(low[column], value);
    high[column] = std::max(high[column], value);
  };
  for (std::size_t index = 0; index < data.size(); ++index) {
    const Row row = data[index];
    for (std::size_t i = 0; i < observed; ++i) {
      include(i, row.obs[i]);
      include(observed + i, row.next_obs[i] - row.obs[i]);
    }
    if (!row.targets.empty()) include(2 * observed, row.targets[0]);
  }
  std::ranges::transform(high, low, high.begin(), std::minus());
  return high;
}

/// An agent copies what it observes, so an observation that never changes is the task's, as a bandit's is.
Columns columns_as_observed(const Spaces& spaces, bool with_reward) {
  Columns columns = detail::columns_of(spaces, with_reward);
  columns.keep = {"successors"};
  return columns;
}

}  // namespace

struct ModelAgent::Impl {
  Impl(const Spaces& agent_spaces, const ModelAgentOptions& agent_options)
      : spaces(agent_spaces),
        options(with_agent_defaults(agent_options)),
        planner(spaces.action, options.planner, options.seed),
        data(columns_as_observed(spaces, !options.planner.reward)),
        learner(new_learner()),
        random({options.seed, detail::Purpose::agent}),
        noise(spaces.action.low.size()),
        action(noise.size()) {}

  [[nodiscard]] Learner new_learner() const {
    TrainingOptions training = options.training;
    training.steps.reset();  // `learn` gives them to each run
    return Learner(data, {options.model, training, options.seed, options.compute});
  }

  /// The newest step goes first. An episode's first step also stands for those before it.
  void remember(const Transition& transition) {
    const std::size_t width = transition.obs.size() + transition.action.size();
    const int copies = history.empty() ? options.model.history : std::min(1, options.model.history);
    for (int copy = 0; copy < copies; ++copy) {
      history.insert(history.begin(), transition.action.begin(), transition.action.end());
      history.insert(history.begin(), transition.obs.begin(), transition.obs.end());
    }
    history.resize(width * options.model.history);
  }

  Spaces spaces;
  ModelAgentOptions options;
  Planner planner;
  ReplayBuffer data;
  Learner learner;
  detail::Random random;
  std::vector<double> noise, action;  // of the random episodes
  std::vector<double> history;
  std::vector<double> first_ranges;  // of the learner's first rows
  std::optional<Posterior> posterior;
  std::optional<Draws> draws;
};

ModelAgent::ModelAgent(const Spaces& spaces, const ModelAgentOptions& options) {
  detail::require_range("draws", options.draws, 1, limits::kParticles);
  detail::require(options.draws > 1 || options.planner.disagreement_penalty == 0,
                  "a disagreement penalty needs at least 2 draws");
  detail::require(options.training.steps != 0U, "steps is 0; it must be at least 1");
  impl_ = std::make_unique<Impl>(spaces, options);
}

ModelAgent::ModelAgent(ModelAgent&& other) noexcept = default;
ModelAgent& ModelAgent::operator=(ModelAgent&& other) noexcept = default;
ModelAgent::~ModelAgent() = default;

const Spaces& ModelAgent::spaces() const { return impl_->spaces; }
const ReplayBuffer& ModelAgent::data() const { return impl_->data; }
std::optional<Posterior> ModelAgent::posterior() const { return impl_->posterior; }

void ModelAgent::begin_episode() {
  Impl& self = *impl_;
  self.data.end_episode();
  self.learner.end_episode();
  self.history.clear();
  self.planner.reset();
  if (!self.posterior) return;
  self.draws.emplace(*self.posterior,
                     DrawOptions{self.options.draws, self.random.bits(), self.options.compute});
}

std::span<const double> ModelAgent::act(std::span<const double> obs) {
  Impl& self = *impl_;
  if (self.draws) return self.planner.plan(*self.draws, obs, self.history);
  detail::check_values("obs", obs, self.data.columns().obs);
  for (std::size_t i = 0; i < self.action.size(); ++i) {
    const double low = self.spaces.action.low[i], high = self.spaces.action.high[i];
    self.noise[i] = detail::next_action_noise(self.noise[i], self.random);
    self.action[i] = std::clamp(std::lerp(low, high, (1 + self.noise[i]) / 2), low, high);
  }
  return self.action;
}

void ModelAgent::observe(const Transition& transition, bool /*terminated*/) {
  impl_->data.append(transition);
  impl_->learner.append(transition);
  impl_->remember(transition);
}

void ModelAgent::learn() {
  Impl& self = *impl_;
  if (self.data.empty() || self.data.size() < self.options.random_steps) return;
  std::vector<double> ranges = column_ranges(self.data);
  const auto fits = [](double range, double first) { return range <= kOutgrown * first; };
  std::size_t steps = *self.options.training.steps;
  if (!std::ranges::equal(ranges, self.first_ranges, fits)) {
    self.learner = self.new_learner();
    self.first_ranges = std::move(ranges);
    steps *= kFreshRuns;
  }
  self.learner.train(steps);
  self.posterior = self.learner.posterior();
}

}  // namespace credence
