#include "host/act/model_method.hpp"

#include <credence/limits.hpp>

#include <numeric>

#include "host/act/spaces.hpp"
#include "host/act/sparse_network.hpp"
#include "host/act/task_rules.hpp"
#include "host/base/options/table.hpp"
#include "host/compute/select.hpp"
#include "host/learn/checkpoint/training_options.hpp"
#include "host/log/history.hpp"
#include "host/model/draws/row_scores.hpp"

namespace credence::detail {

namespace {

/// A run draws about as many rows as this, so it gains nothing from a longer list.
constexpr std::size_t kMostListedRows = 32768;
/// After so many steps of its own, an agent trains its model on half of its practice.
constexpr double kHalfLifeOfPractice = 1000;
/// Looking for walls reads every row, so it waits until the rows have grown by this factor.
constexpr double kGrowthBetweenWalls = 1.2;
constexpr std::size_t kMostScoredRows = 200;
constexpr int kScoringDraws = 8;
constexpr int kPolicyModelWidth = 128;

/// A stored step stays for good, so one from a simulator that has blown up would stop all learning after it.
void check_magnitudes(const StepTable& table) {
  constexpr double kMostReward = 1e15;  // a float must hold the square of a return
  for (const auto* values : {&table.obs, &table.actions, &table.next_obs}) {
    for (const double value : *values) to_float("an observation or action", value);
  }
  require(std::abs(table.rewards[0]) <= kMostReward, "the reward is {}; a ModelAgent needs it within ±{:g}",
          table.rewards[0], kMostReward);
}

bool needs_planner(const ModelAgentOptions& options) {
  const PlannerOptions &planner = options.planner, usual;
  const ModelOptions& model = options.model;
  return planner.horizon.value_or(PlannerOptions::kUsualHorizon) != PlannerOptions::kUsualHorizon ||
         planner.candidates != usual.candidates || planner.elites != usual.elites ||
         planner.rounds != usual.rounds || planner.dt || planner.disagreement_penalty != 0 ||
         !planner.limits.empty() || planner.probability != usual.probability || options.draws != 1 ||
         model.history != 0 || !model.angles.empty() || !model.degrees.empty() || !model.quaternion.empty();
}

}  // namespace

ModelAgentOptions with_agent_defaults(ModelAgentOptions options) {
  require_range("draws", options.draws, 1, limits::kParticles);
  require(options.draws > 1 || options.planner.disagreement_penalty == 0,
          "a disagreement penalty needs at least 2 draws");
  require(options.training.steps != 0U, "steps is 0; it must be at least 1");
  require(options.training.family != Family::flow, "an agent cannot train the flow family");
  check_rules(options.planner);
  const bool plans = options.plan.value_or(needs_planner(options));
  require(plans || !needs_planner(options),
          "a policy cannot obey the planner's settings, draws, history, angles or a quaternion: leave them "
          "out, or plan");
  const auto policy_settings = [](const PolicyOptions& p) {
    return std::tuple(p.discount, p.policy_hidden, p.imagined_steps, p.effort, p.curiosity, p.pessimism);
  };
  require(!plans || policy_settings(options.policy) == policy_settings({}),
          "an agent that plans has no policy, so it cannot obey the settings of one");
  options.plan = plans;
  ModelOptions& model = options.model;
  TrainingOptions& training = options.training;
  model.likelihood = model.likelihood.value_or(Likelihood::gaussian);
  if (plans && !model.noise && !model.noise_scale && training.prior != Prior::max_entropy)
    model.noise = Noise::constant;
  if (!plans) std::ranges::replace(model.hidden, kChosenWidth, kPolicyModelWidth);
  // A planner follows every wrinkle of one draw, so its weights must wander less.
  training = inherit(
      training,
      plans ? TrainingOptions{.learning_rate = 0.003, .components = 2, .temperature = 0.03}
            : TrainingOptions{.estimator = Estimator::pathwise, .learning_rate = 0.02, .temperature = 0.1});
  // Under the forward-only estimators the rows of a batch share their particles, so for a model that is
  // accurate over many steps, more particles help more than more rows.
  const bool is_noisy = training.estimator && !has_low_variance(*training.estimator);
  if (is_noisy) training = inherit(training, {.particles = 64, .batch = 32});
  if (!plans && !is_noisy) training.particles = training.particles.value_or(2);
  training.steps = training.steps.value_or((plans ? 1000 : 60) * (is_noisy ? 3 : 1));
  options.compute = resolve_small_job(options.compute);
  return options;
}

ModelMethod::ModelMethod(const Spaces& spaces, const ModelAgentOptions& options, bool learns_reward)
    : spaces_(spaces), options_(options), steps_(columns_of(spaces, learns_reward)) {
  with_defaults(options.training, NetworkModel(steps_.data.columns(), options.model));
}

void ModelMethod::observe(const AgentStep& step) {
  const PlannerOptions& rules = options_.planner;
  StepTable table;
  table.add(step.transition);
  if (has_reward(rules)) table.rewards[0] = 0;  // as it is in an imagined step
  if (!steps_.data.columns().reward.empty()) table.apply_strictly(rules);
  check_magnitudes(table);
  steps_.add({table[0], step.terminated || table.ended[0] != 0, step.before,
              step.knows_reward || has_reward(rules), step.knows_end || has_end(rules), step.source});
}

std::optional<Posterior> ModelMethod::posterior() const {
  return world_ ? std::optional(make_posterior(*world_)) : std::nullopt;
}

std::vector<std::uint32_t> ModelMethod::choose_rows(double recent_share, Random& random) const {
  const std::size_t count = steps_.size();
  const double listed = std::min(1.0, static_cast<double>(kMostListedRows) / static_cast<double>(count));
  const double practice = kHalfLifeOfPractice / (kHalfLifeOfPractice + static_cast<double>(steps_.own));
  std::vector<std::uint32_t> rows;
  for (std::uint32_t row = 0; row < count; ++row) {
    const double chance = row + 1 == count ? 1 : steps_.marks[row].is_practice ? listed * practice : listed;
    if (chance == 1 || random.uniform() < chance) rows.push_back(row);
  }
  const std::size_t recent = std::min(kRecentRows, steps_.own > 0 ? steps_.own : count);
  for (auto more = static_cast<std::size_t>(recent_share * static_cast<double>(rows.size())); more > 0;
       --more)
    rows.push_back(count - 1 - random.below(recent));
  return rows;
}

void ModelMethod::score_new_rows() {
  if (checks_.empty() || checks_.back().step == steps_.own) return;
  const std::size_t first = checks_.back().last_row + 1, count = steps_.size() - first;
  std::vector<std::uint32_t> rows(std::min(count, kMostScoredRows));
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = first + spread_row(i, rows.size(), count);
  const PosteriorState& state = world_->posterior;
  const std::vector<double> coverage =
      score_rows(state, state.shares, steps_.data, rows, {kScoringDraws, options_.seed, options_.compute})
          .coverage_by_output;
  checks_.back().coverage =
      std::accumulate(coverage.begin(), coverage.begin() + spaces_.obs_dim, 0.0) / spaces_.obs_dim;
}

void ModelMethod::train_world(WorldRun run, double recent_share, Random& random) {
  score_new_rows();
  const std::vector<std::uint32_t> rows = choose_rows(recent_share, random);
  run.rows = rows;
  run.looks_for_walls =
      static_cast<double>(steps_.size()) > kGrowthBetweenWalls * static_cast<double>(rows_at_walls_);
  learn_world(world_, steps_, {options_.model, options_.training, options_.seed, options_.compute}, run);
  if (run.looks_for_walls) rows_at_walls_ = steps_.size();
  if (!checks_.empty() && checks_.back().step == steps_.own) checks_.pop_back();
  if (steps_.marks.back().is_own)
    checks_.push_back({steps_.own, static_cast<std::uint32_t>(steps_.size() - 1)});
}

std::vector<ModelCheck> ModelMethod::checks() const {
  std::vector<ModelCheck> result;
  for (const Check& check : checks_) {
    ModelCheck& shown = result.emplace_back(ModelCheck{check.step});
    if (!std::isnan(check.coverage)) shown.coverage = check.coverage;
    if (std::isnan(check.imagined_return)) continue;
    double total = 0;
    int taken = 0;
    for (std::size_t last = check.last_row, row = last + 1; row < steps_.size() && !shown.real_return;
         ++row) {
      if (steps_.marks[row].before != last) continue;
      last = row;
      total += steps_.data[row].targets[0];
      if (++taken == History::kCheckedSteps || steps_.marks[row].ended) shown.real_return = total;
    }
    if (shown.real_return) shown.imagined_return = check.imagined_return;
  }
  return result;
}

void ModelMethod::file(AgentFile& file) {
  steps_.file(file);
  bool has_world = world_.has_value();
  file.numbers("world", has_world, rows_at_walls_);
  file.column("checks.step", checks_, &Check::step);
  file.column("checks.last_row", checks_, &Check::last_row);
  file.column("checks.coverage", checks_, &Check::coverage);
  file.column("checks.imagined_return", checks_, &Check::imagined_return);
  require(checks_.empty() || (has_world && checks_.back().last_row < steps_.size()),
          "its checks do not fit its steps");
  if (!has_world) return;
  if (file.is_read()) {
    world_ = checkpoint_from(file.archive);
    const NetworkModel& saved = world_->posterior.model;
    const NetworkModel expected(steps_.data.columns(), options_.model);
    require(saved.columns == expected.columns && saved.options == expected.options,
            "its model does not fit its agent");
    return;
  }
  Archive model = to_archive(*world_);
  file.archive.tensors.merge(model.tensors);
  file.archive.metadata.merge(model.metadata);
}

// A moving average, so that it has no state to save or to disturb.
std::vector<double> smooth_noise(std::uint64_t seed, std::uint32_t copy, std::uint32_t count,
                                 std::size_t actions, double correlation) {
  constexpr double kLeastWeight = 0.03;
  std::vector<double> noise(actions);
  double squares = 0;
  // NOLINTNEXTLINE(bugprone-float-loop-counter): no count of terms is meant
  for (double weight = 1; weight > kLeastWeight; weight *= correlation, --count) {
    Random random({seed, Purpose::agent, count}, 2, copy);
    for (double& value : noise) value += weight * random.normal();
    squares += weight * weight;
  }
  for (double& value : noise) value /= std::sqrt(squares);
  return noise;
}

}  // namespace credence::detail
