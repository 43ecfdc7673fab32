#include <credence/agent.hpp>

#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "host/act/tasks.hpp"
#include "host/base/statistics.hpp"
#include "kernels/common/random.hpp"
#include "tests/support/errors.hpp"

namespace credence {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;

/// One state that pays 1 for either action, and is cut off every 3 steps.
class Treadmill final : public Environment {
 public:
  [[nodiscard]] Spaces spaces() const override { return {1, {.choices = 2}}; }
  std::vector<double> reset(std::uint64_t /*seed*/) override {
    steps_ = 0;
    return {1};
  }
  Outcome step(std::span<const double> /*action*/) override {
    return {.obs = {1}, .reward = 1, .truncated = ++steps_ == 3};
  }

 private:
  int steps_ = 0;
};

TEST(ValueAgent, ATimeLimitIsNotTheEndOfTheWorld) {
  for (const std::vector<int>& hidden : {std::vector<int>{}, {8}}) {
    Treadmill treadmill;
    ValueAgent agent(treadmill.spaces(), {.hidden = hidden,
                                          .discount = 0.9,
                                          .noise_scale = 0.1,
                                          .components = 4,
                                          .learning_rate = 0.003,
                                          .steps_per_row = 5,
                                          .epsilon = 1});
    run_episodes(treadmill, agent, 400);
    // A component's rewards are off by 0.1 / √600 for each action, and its values by ten times that and by
    // the jitter of Adam's last steps. Ending at the time limit would give 2.5.
    EXPECT_THAT(agent.values(std::array{1.0}), Each(DoubleNear(10, 0.5)))
        << hidden.size() << " hidden layers";
  }
}

// Q = 1 + 0.9 · (2/3) · Q when a third of the same steps terminate.
TEST(ValueAgent, ATerminationIs) {
  ValueAgent agent({1, {.choices = 2}}, {.hidden = {},
                                         .discount = 0.9,
                                         .noise_scale = 0.1,
                                         .components = 4,
                                         .learning_rate = 0.003,
                                         .steps_per_row = 10});
  const std::array obs = {1.0};
  for (int row = 0; row < 600; ++row) agent.observe({obs, std::array{row % 2 * 1.0}, obs, 1}, row % 3 == 0);
  agent.learn();
  // Over 60 seeds a value's error has a root mean square of 0.03, with a long tail that rounding alone can
  // move a component into. Without the terminations each would be 10.
  EXPECT_NEAR(detail::median(agent.values(obs)), 2.5, 3 * 0.03);
  EXPECT_THAT(agent.values(obs), Each(DoubleNear(2.5, 0.5)));
}

// The best choice among noisy values errs upwards, and the network carries that to states that it never sees.
TEST(ValueAgent, ValuesStayNearWhatTheRewardsAllow_Long) {
  ValueAgent agent({2, {.choices = 2}}, {.discount = 0.9, .components = 4, .steps_per_row = 10});
  detail::Random random({1});
  for (int row = 0; row < 300; ++row) {
    const std::array obs{random.normal(), random.normal()}, next_obs{3 * obs[0], 3 * obs[1]};
    agent.observe({obs, std::array{row % 2 * 1.0}, next_obs, 5}, false);
  }
  agent.learn();
  // A component whose prior is low out there stays low, since no step says otherwise.
  EXPECT_NEAR(std::ranges::max(agent.values(std::array{0.3, -0.5})), 50, 50.0 / 4);
}

struct Spread {
  double mean = 0, sd = 0;
};

/// Of one action's value, over the components.
Spread spread_of(ValueAgent& agent, std::span<const double> obs, int action) {
  const std::vector<double> values = agent.values(obs);
  const double count = static_cast<double>(values.size()) / 2;
  Spread spread;
  for (std::size_t i = action; i < values.size(); i += 2) spread.mean += values[i] / count;
  for (std::size_t i = action; i < values.size(); i += 2)
    spread.sd += std::pow(values[i] - spread.mean, 2) / (count - 1);
  return {spread.mean, std::sqrt(spread.sd)};
}

// Q = w + b has the prior N(0, 2), so 8 rewards with noise 1 give a precision of 8.5.
TEST(ValueAgent, ComponentsAreDrawsFromTheExactPosteriorOfABandit_Long) {
  constexpr int kComponents = 128;
  ValueAgent agent({1, {.choices = 2}}, {.hidden = {},
                                         .value_scale = 1,
                                         .components = kComponents,
                                         .learning_rate = 0.005,
                                         .steps_per_row = 300});
  const std::array obs = {1.0};
  for (int row = 0; row < 8; ++row) agent.observe({obs, std::array{0.0}, obs, row % 2 * 4.0}, true);
  agent.learn();
  const std::array<Spread, 2> exact = {{{16 / 8.5, std::sqrt(1 / 8.5)}, {0, std::sqrt(2)}}};
  for (const int action : {0, 1}) {
    const Spread found = spread_of(agent, obs, action);
    EXPECT_NEAR(found.mean, exact[action].mean, 4 * exact[action].sd / std::sqrt(kComponents));
    EXPECT_NEAR(found.sd, exact[action].sd, 4 * exact[action].sd / std::sqrt(2 * kComponents));
  }
}

TEST(ValueAgent, UncertaintyIsCarriedBackToAWellKnownStep) {
  ValueAgent agent(
      {3, {.choices = 2}},
      {.hidden = {}, .value_scale = 1, .noise_scale = 0.01, .components = 32, .steps_per_row = 10});
  const std::array known = {1.0, 0.0, 0.0}, unknown = {0.0, 1.0, 0.0};
  for (int row = 0; row < 100; ++row) {
    agent.observe({known, std::array{0.0}, unknown}, false);
    agent.observe({known, std::array{1.0}, known}, true);
  }
  agent.learn();
  EXPECT_GT(spread_of(agent, known, 0).sd, 0.5);
  EXPECT_LT(spread_of(agent, known, 1).sd, 0.05);
}

TEST(ValueAgent, HiddenLayersLearnWhatNoLinearQCan) {
  ValueAgent agent({2, {.choices = 2}},
                   {.hidden = {16}, .value_scale = 1, .noise_scale = 0.1, .components = 2});
  detail::Random random({1});
  const auto play = [&] {
    agent.begin_episode();
    const std::array obs = {random.uniform(-1, 1), random.uniform(-1, 1)};
    const std::span<const double> action = agent.act(obs);
    const double reward = (obs[0] * obs[1] > 0) == (action[0] == 1) ? 1 : 0;
    agent.observe({obs, action, obs, reward}, true);
    agent.learn();
    return reward;
  };
  for (int episode = 0; episode < 600; ++episode) play();
  double total = 0;
  for (int episode = 0; episode < 200; ++episode) total += play();
  EXPECT_GT(total / 200, 0.8);
}

// A random walk would need about 2^14 episodes to find the reward once.
TEST(ValueAgent, SamplingSolvesDeepSeaLongBeforeDitheringCould_Long) {
  const detail::TaskResult result = detail::run_task(
      {.task = detail::Task::deep_sea, .episodes = 400, .size = 14, .stop_when_solved = true});
  EXPECT_EQ(result.solved_at, result.returns.size());
}

TEST(ValueAgent, OneDrawLastsAnEpisodeButEpsilonDithersWithinIt) {
  const auto share_of_first_choice = [](ValueAgent& agent) {
    agent.begin_episode();
    int count = 0;
    for (int step = 0; step < 400; ++step) count += agent.act(std::array{1.0})[0] == 0 ? 1 : 0;
    return count / 400.0;
  };
  ValueAgent sampling({1, {.choices = 2}}, {.hidden = {}}),
      dithering({1, {.choices = 2}}, {.hidden = {}, .epsilon = 0.4});
  std::set<double> shares;
  for (int episode = 0; episode < 20; ++episode) shares.insert(share_of_first_choice(sampling));
  EXPECT_THAT(shares, ::testing::ElementsAre(0, 1));
  const std::vector<double> lean = {spread_of(dithering, std::array{1.0}, 0).mean,
                                    spread_of(dithering, std::array{1.0}, 1).mean};
  EXPECT_NEAR(share_of_first_choice(dithering), lean[0] > lean[1] ? 0.8 : 0.2, 4 * std::sqrt(0.16 / 400));
}

// The horizon is 8 steps. So draws last 8, 4, 2 and 1 steps for a horizon each, and then 8 again.
TEST(ValueAgent, ALongEpisodeHasDrawsOfEveryLength) {
  ValueAgent agent({1, {.choices = 2}}, {.hidden = {}, .discount = 0.875});
  const std::array obs{1.0};
  std::set<int> changes;
  for (int episode = 0; episode < 40; ++episode) {
    agent.begin_episode();
    double last = 0;
    for (int step = 0; step < 40; ++step) {
      const std::span<const double> action = agent.act(obs);
      if (std::exchange(last, action[0]) != action[0] && step > 0) changes.insert(step);
      agent.observe({obs, action, obs}, false);
    }
  }
  EXPECT_EQ(changes, (std::set{8, 12, 16, 18, 20, 22, 24, 25, 26, 27, 28, 29, 30, 31, 32}));
}

TEST(ValueAgent, RefusesBadOptionsAndSteps) {
  const Spaces spaces = {1, {.choices = 2}};
  EXPECT_REFUSED(ValueAgent({1, {.low = {0}, .high = {1}}}), "a ModelAgent takes continuous ones");
  EXPECT_REFUSED(ValueAgent({1, {.choices = 1}}), "action choices is 1");
  EXPECT_REFUSED(ValueAgent(spaces, {.discount = NAN}), "discount is nan");
  EXPECT_REFUSED(ValueAgent(spaces, {.noise_scale = 0}), "noise scale is 0");
  EXPECT_REFUSED(ValueAgent(spaces, {.particles = 5}), "must be even");
  EXPECT_REFUSED(ValueAgent(spaces, {.epsilon = 2}), "epsilon is 2");

  ValueAgent agent(spaces);
  const std::array zero = {0.0};
  EXPECT_REFUSED(agent.observe({zero, std::array{2.0}, zero}, false), "whole number from 0 to 1");
  EXPECT_REFUSED(agent.observe({zero, zero, std::array{1e300}}, false), "past the range of a float");
  EXPECT_REFUSED(agent.observe({zero, zero, zero, 1e300}, false), "past the range of a float");
  EXPECT_REFUSED(agent.act({}), "obs has 0 values");
  EXPECT_EQ(agent.rows(), 0);
}

}  // namespace
}  // namespace credence
