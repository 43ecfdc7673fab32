#include <credence/agent.hpp>

#include <array>
#include <cmath>

#include "host/model/network/state.hpp"
#include "tests/support/errors.hpp"

namespace credence {
namespace {

/// x' = x + 0.2 · the action of `delay` steps ago, for 30 steps from x = start. The reward is −|x' − 1|.
class Slider final : public Environment {
 public:
  explicit Slider(int delay = 0) : delay_(delay) {}
  [[nodiscard]] Spaces spaces() const override { return {1, {.low = {-1}, .high = {1}}}; }
  std::vector<double> reset(std::uint64_t /*seed*/) override {
    actions_.clear();
    return {x = start};
  }
  Outcome step(std::span<const double> action) override {
    actions_.push_back(action[0]);
    x += 0.2 * actions_[std::max<long>(0, std::ssize(actions_) - 1 - delay_)];
    return {.obs = {x}, .reward = -std::abs(x - 1), .truncated = actions_.size() == 30};
  }

  double start = 0, x = 0;

 private:
  int delay_;
  std::vector<double> actions_;
};

/// A linear model, and the slider's own reward.
ModelAgentOptions slider_options() {
  ModelAgentOptions options;
  options.model.hidden = {};
  options.training.steps = 200;
  options.planner = {.horizon = 8,
                     .reward = [](const Transition& step) { return -std::abs(step.next_obs[0] - 1); }};
  return options;
}

std::vector<double> slide(const ModelAgentOptions& options, int delay = 0) {
  Slider slider(delay);
  ModelAgent agent(slider.spaces(), options);
  return run_episodes(slider, agent, 2);
}

// Full speed costs 0.8 + 0.6 + 0.4 + 0.2, with or without a delay.
TEST(ModelAgent, IsNearlyOptimalAfterOneRandomEpisodeInBothModes) {
  ModelAgentOptions options = slider_options();
  EXPECT_NEAR(slide(options)[1], -2, 0.6);
  options.draws = 8;
  options.planner.disagreement_penalty = 1;
  EXPECT_NEAR(slide(options)[1], -2, 0.6);
}

TEST(ModelAgent, PlansThroughADelayWithHistory) {
  ModelAgentOptions options = slider_options();
  EXPECT_LT(slide(options, 2)[1], -4);
  options.model.history = 2;
  EXPECT_NEAR(slide(options, 2)[1], -2, 0.8);
}

TEST(ModelAgent, OneSeedGivesOneResultWhateverTheThreads) {
  ModelAgentOptions options = slider_options();
  options.model.hidden = {8};
  options.compute.threads = 1;
  const std::vector<double> returns = slide(options);
  options.compute.threads = 2;
  EXPECT_EQ(slide(options), returns);
  options.seed = 1;
  EXPECT_NE(slide(options), returns);
}

TEST(ModelAgent, HasNoPosteriorBeforeItsRandomSteps) {
  Slider slider;
  ModelAgentOptions options = slider_options();
  options.random_steps = 31;
  ModelAgent agent(slider.spaces(), options);
  run_episodes(slider, agent, 1);
  EXPECT_FALSE(agent.posterior());
  run_episodes(slider, agent, 1);
  EXPECT_EQ(agent.posterior().value().summary().rows, 60);
}

TEST(ModelAgent, KeepsWhatItKnowsWhenItsDataOutgrowsItsUnits) {
  Slider slider;
  ModelAgent agent(slider.spaces(), slider_options());
  const auto scale_after_episode = [&] {
    run_episodes(slider, agent, 1);
    return detail::state_of(agent.posterior().value()).model.transform.standardiser.input_scale[0];
  };
  const double first = scale_after_episode();
  slider.start = 100;
  EXPECT_GT(scale_after_episode(), 10 * first);
  const std::array obs{0.5}, action{1.0};
  EXPECT_NEAR(agent.posterior().value().predict({obs, action}).mean[0], 0.7, 0.01);
}

TEST(ModelAgent, FunctionsOfABatchGiveThePlansOfThoseOfAStep) {
  ModelAgentOptions options = slider_options();
  options.draws = 3;
  options.planner.terminated = [](std::span<const double> obs) { return obs[0] < -0.5; };
  const std::vector<double> expected = slide(options);
  options.planner = {.horizon = 8};
  options.planner.batch_reward = [](const Transitions& steps, std::span<double> rewards) {
    for (std::size_t row = 0; row < steps.rows; ++row) rewards[row] = -std::abs(steps.next_obs[row] - 1);
  };
  options.planner.batch_terminated = [](std::span<const double> obs, std::span<double> ended) {
    for (std::size_t row = 0; row < obs.size(); ++row) ended[row] = obs[row] < -0.5 ? 1 : 0;
  };
  EXPECT_EQ(slide(options), expected);
}

TEST(ModelAgent, RefusesBadOptionsAndStepsAtOnce) {
  const Spaces spaces = Slider().spaces();
  EXPECT_REFUSED(ModelAgent({1, {.choices = 2}}, {.plan = true}), "a ValueAgent takes a discrete one");
  EXPECT_REFUSED(ModelAgent({0, spaces.action}), "obs_dim is 0");
  EXPECT_REFUSED(ModelAgent(spaces, {.model = {.hidden = {0}}}), "width");
  EXPECT_REFUSED(ModelAgent(spaces, {.training = {.steps = 0}}), "steps");
  EXPECT_REFUSED(ModelAgent(spaces, {.draws = 0}), "draws is 0");
  EXPECT_REFUSED(ModelAgent(spaces, {.planner = {.disagreement_penalty = 1}}), "at least 2 draws");
  EXPECT_REFUSED(ModelAgent(spaces, {.planner = {.limits = {{"obs0", 0, 1}}}}), "limits need several draws");
  EXPECT_REFUSED(ModelAgent(spaces, {.planner = {.limits = {{"level", 0, 1}}}, .draws = 4}), "level");

  EXPECT_REFUSED(ModelAgent(spaces, {.planner = {.horizon = 5}, .plan = false}), "a policy cannot obey");
  EXPECT_REFUSED(ModelAgent(spaces, {.plan = true, .policy = {.discount = 0.9}}), "has no policy");
  EXPECT_REFUSED(ModelAgent(spaces, {.policy = {.imagined_steps = 5}}), "must be even");
  EXPECT_REFUSED(ModelAgent(spaces, {.plan = true}).policy(), "has no policy");

  ModelAgent agent(spaces);
  const std::array good = {0.0}, bad = {double{NAN}};
  EXPECT_REFUSED(agent.act(bad), "obs has nan");
  EXPECT_REFUSED(agent.observe({good, good, bad}, false), "next_obs has nan");
  EXPECT_TRUE(agent.data().empty());
}

TEST(ModelAgent, KeepsItsOwnDefaultsBesideAStatedSetting) {
  Slider slider(0);
  ModelAgent agent(slider.spaces(),
                   {.model = {.hidden = {4}}, .training = {.steps = 5}, .random_steps = 1, .plan = true});
  run_episodes(slider, agent, 1);
  const Posterior posterior = agent.posterior().value();
  EXPECT_EQ(posterior.model().noise, Noise::constant);
  EXPECT_EQ(posterior.summary().training.learning_rate, 0.003);
  EXPECT_EQ(posterior.summary().training.temperature, 0.03);
}

}  // namespace
}  // namespace credence
