// A ModelAgent that plans each action in draws from its posterior, and learns between episodes.
#include "host/act/action_noise.hpp"
#include "host/act/column_limit.hpp"
#include "host/act/model_method.hpp"
#include "host/act/recent_steps.hpp"
#include "host/act/task_rules.hpp"

namespace credence::detail {

namespace {

/// The first run has no earlier one to build on, so it is this many times as long.
constexpr std::size_t kFirstRuns = 3;
/// An evaluation plans on the mean of at least so many draws.
constexpr int kEvaluationDraws = 8;

class RandomActor final : public Actor {
 public:
  RandomActor(ActionSpace actions, std::uint64_t seed, std::uint32_t copy)
      : actions_(std::move(actions)), seed_(seed), copy_(copy) {}

  std::vector<double> act(std::span<const double> /*obs*/, Moment now) override {
    std::vector<double> action = smooth_noise(seed_, copy_, now.count, actions_.low.size(), kPushCorrelation);
    for (std::size_t i = 0; i < action.size(); ++i)
      action[i] = std::lerp(actions_.low[i], actions_.high[i], std::clamp((1 + action[i]) / 2, 0.0, 1.0));
    return action;
  }

 private:
  ActionSpace actions_;
  std::uint64_t seed_;
  std::uint32_t copy_;
};

class PlanningActor final : public Actor {
 public:
  PlanningActor(Planner planner, Draws draws) : planner_(std::move(planner)), draws_(std::move(draws)) {}

  std::vector<double> act(std::span<const double> obs, Moment /*now*/) override {
    const std::span<const double> action = planner_.plan(draws_, obs, history_);
    return {action.begin(), action.end()};
  }
  void follow(std::span<const double> obs, std::span<const double> action) override {
    push_history(history_, draws_.posterior().model().history, obs, action);
  }

 private:
  Planner planner_;
  Draws draws_;
  std::vector<double> history_;
};

class PlanningMethod final : public ModelMethod {
 public:
  PlanningMethod(const Spaces& spaces, const ModelAgentOptions& options)
      : ModelMethod(spaces, options, !has_reward(options.planner)) {
    // Its settings are refused now, and not after the first episode.
    std::ignore = new_planner();
    const PlannerOptions& planner = options.planner;
    for (const Limit& limit : planner.limits) std::ignore = observation_of(limit, steps_.data.columns());
    require(planner.limits.empty() || planner.probability == 0 || options.draws > 1,
            "limits need several draws, since one shows nothing of the posterior's spread: give draws, such "
            "as 16");
  }

  std::unique_ptr<Actor> actor(const Role& role) override {
    if (!world_) return std::make_unique<RandomActor>(spaces_.action, options_.seed, role.copy);
    const std::uint64_t seed = Random({options_.seed, Purpose::agent, role.episode}, 0, role.copy).bits();
    const int draws = role.explores ? options_.draws : std::max(options_.draws, kEvaluationDraws);
    return std::make_unique<PlanningActor>(new_planner(),
                                           Draws(*posterior(), {draws, seed, options_.compute}));
  }

  bool learn_piece() override {
    if (steps_.size() < std::max<std::size_t>(options_.random_steps, 1) ||
        (world_ && world_->run.rows == steps_.size()))
      return false;
    Random random({options_.seed, Purpose::agent, static_cast<std::uint32_t>(steps_.size())}, 1);
    train_world({.steps = *options_.training.steps * (world_ ? 1 : kFirstRuns)}, 0, random);
    return true;
  }

  [[nodiscard]] bool learns_within_episodes() const override { return false; }
  [[nodiscard]] bool takes_unrewarded() const override { return has_reward(options_.planner); }
  [[nodiscard]] bool takes_copies() const override { return options_.model.history == 0; }

  [[nodiscard]] Policy policy() const override { throw InputError(kNoPolicy); }
  std::size_t learn_offline(std::size_t /*updates*/) override { throw InputError(kNoPolicy); }

 private:
  static constexpr const char* kNoPolicy =
      "this agent plans, and has no policy. For one, leave out the planner's settings, draws, history and "
      "angles";

  [[nodiscard]] Planner new_planner() const {
    return Planner(spaces_.action, options_.planner, options_.seed);
  }
};

}  // namespace

std::unique_ptr<Method> make_planning_method(const Spaces& spaces, const ModelAgentOptions& options) {
  return std::make_unique<PlanningMethod>(spaces, options);
}

}  // namespace credence::detail
