#include <credence/learner.hpp>
#include <credence/model_env.hpp>

#include <numeric>

#include "host/model/network/state.hpp"
#include "tests/host/act/ledge.hpp"
#include "tests/support/errors.hpp"

namespace credence::test {
namespace {

double mean_return(TrainableAgent& agent, bool discrete = false) {
  Ledge ledge(discrete);
  const std::vector<double> returns = agent.evaluate(ledge);
  return std::accumulate(returns.begin(), returns.end(), 0.0) / static_cast<double>(returns.size());
}

// The best policy earns 18. One that follows the reward over the ledge earns 3, and one that stays earns 0.
constexpr double kGoodReturn = 12;

TEST(PolicyAgent, LearnsWhereTheTaskEndsAndStopsShortOfIt_Long) {
  for (const bool discrete : {false, true}) {
    Ledge ledge(discrete);
    ModelAgent agent(ledge.spaces(), small_policy_agent());
    const History& history = agent.train(ledge, 500);
    // A young agent's choices are still half at random, and each is a long step, so it keeps further away.
    EXPECT_GT(mean_return(agent, discrete), discrete ? kGoodReturn / 2 : kGoodReturn) << discrete;
    EXPECT_EQ(history.steps, 500);
    EXPECT_EQ(ledge.calls, 500);
    double imagined = 0, real = 0;
    for (const ModelCheck& check : history.checks)
      imagined += check.imagined_return.value_or(0), real += check.real_return.value_or(0);
    EXPECT_EQ(imagined == 0, real == 0);
  }
}

/// Random steps, from all over the ledge.
ReplayBuffer random_steps(bool with_reward, std::vector<bool>* terminated = nullptr) {
  ReplayBuffer data(Columns::transitions(1, 1, with_reward));
  detail::Random random({2});
  for (int row = 0; row < 600; ++row) {
    const std::array obs{random.uniform(-1, 1)}, action{random.uniform(-1, 1)},
        next_obs{obs[0] + 0.2 * action[0]};
    data.append({obs, action, next_obs, next_obs[0] > 1 ? 0 : next_obs[0]});
    data.end_episode();
    if (terminated != nullptr) terminated->push_back(next_obs[0] > 1);
  }
  return data;
}

TEST(PolicyAgent, LearnsFromLoggedStepsAlone_Long) {
  ModelAgent agent(Ledge().spaces(), small_policy_agent());
  EXPECT_REFUSED(agent.train_offline(1), "no steps with a reward");
  std::vector<bool> terminated;
  const ReplayBuffer data = random_steps(true, &terminated);
  EXPECT_TRUE(agent.remember(data, terminated).empty());
  agent.train_offline(1000);
  EXPECT_GT(mean_return(agent), kGoodReturn);
  EXPECT_EQ(agent.history().steps, 0);
}

// Its functions say to stay at −0.5, whatever the environment pays.
TEST(PolicyAgent, FollowsTheUsersRewardInAModelThatHasNone_Long) {
  ModelAgentOptions options = small_policy_agent();
  options.planner.reward = [](const Transition& step) { return -std::abs(step.next_obs[0] + 0.5); };
  ModelAgent agent(Ledge().spaces(), options);
  const Posterior model =
      fit(random_steps(false), {.model = {.hidden = {}}, .training = {.steps = 200, .temperature = 1}});
  agent.practise(model, std::array{-0.2, 0.2}, 400);
  EXPECT_GT(agent.policy().act(std::array{-0.8})[0], 0.3);
  EXPECT_LT(agent.policy().act(std::array{-0.2})[0], -0.3);
  EXPECT_TRUE(agent.history().episodes.empty());
}

// A goal that is fixed within an episode, a clock, a value that wakes late, and a reward that is at first a
// Gaussian's far tail.
TEST(PolicyAgent, LearnsColumnsThatDoNotMoveAtFirst_Long) {
  ModelAgent agent({3, {.low = {-1, 2}, .high = {1, 2}}}, small_policy_agent(2));
  double clock = 0;
  for (int step = 0; step < 400; ++step) {
    const int episode = step / 10;
    const std::array obs{0.001 * (episode % 3), clock, 0.0};
    const std::span<const double> action = agent.act(obs);
    const std::array next_obs{obs[0], clock += 0.002, step < 100 ? 0 : action[0]};
    agent.observe({obs, action, next_obs, step < 100 ? 1e-50 * action[0] : action[0]}, false, step % 10 == 9);
    agent.learn();
  }
  const Prediction prediction =
      agent.posterior().value().predict({std::array{0.001, 0.7, 0.0}, std::array{0.5, 2.0}});
  EXPECT_LT(prediction.noise_sd[0], 1e-5);
  EXPECT_NEAR(prediction.mean[2], 0.5, 0.1);
  EXPECT_GT(agent.policy().act(std::array{0.001, 0.7, 0.0})[0], 0.5);
}

// The first choice pays 0.1 for sure. The second pays 1 in every 40 steps, which no observation foretells.
TEST(PolicyAgent, DoesNotOverrateARarePrize_Long) {
  ModelAgentOptions options = small_policy_agent(2);
  options.policy.pessimism = 0;
  ModelAgent agent({1, {.choices = 2}}, options);
  ReplayBuffer data(Columns::transitions(1, 1, true));
  detail::Random random({1});
  for (int row = 0; row < 4000; ++row) {
    const double prize = row % 80 == 1 ? 1 : 0;
    data.append({std::array{random.normal()}, std::array{row % 2 * 1.0}, std::array{random.normal()},
                 row % 2 == 0 ? 0.1 : prize});
    data.end_episode();
  }
  agent.remember(data);
  agent.train_offline(800);
  for (const double obs : {-1.0, -0.5, 0.0, 0.5, 1.0}) EXPECT_EQ(agent.policy().act({&obs, 1})[0], 0) << obs;
}

TEST(PolicyAgent, DoesNotTakeStepsOfOneUpAndDownForASteadyChange) {
  ModelAgent agent({1, {.choices = 2}}, small_policy_agent(2));
  for (int step = 0; step < 64; ++step) {
    const std::array obs{step % 2 * 1.0};
    agent.observe({obs, obs, std::array{1 - obs[0]}}, false);
  }
  agent.learn();
  const Posterior model = agent.posterior().value();
  EXPECT_NEAR(detail::state_of(model).model.transform.standardiser.target_scale[0], 1, 1e-9);
}

TEST(PolicyAgent, RefusesAStepThatWouldStopAllLaterLearning) {
  ModelAgent agent(Ledge().spaces());
  const std::array zero{0.0};
  EXPECT_REFUSED(agent.observe({zero, zero, std::array{1e200}}, false), "past the range of a float");
  EXPECT_REFUSED(agent.observe({zero, zero, zero, -1e25}, false), "the reward is -1e+25");
  EXPECT_TRUE(agent.data().empty());
}

TEST(PolicyAgent, WarnsOfLoggedEpisodesThatEndForNoKnownReason) {
  ReplayBuffer data(Columns::transitions(1, 1, true));
  for (const int length : {3, 7, 30}) {
    for (int step = 0; step < length; ++step)
      data.append({std::array{0.1 * step}, std::array{0.5}, std::array{0.1 * step + 0.1}, 1});
    data.end_episode();
  }
  ModelAgent agent(Ledge().spaces(), small_policy_agent(2));
  EXPECT_THAT(agent.remember(data).at(0).message, ::testing::HasSubstr("differ in length"));
}

TEST(PolicyAgent, RefusesLoggedStepsWholeIfOneDoesNotFit) {
  ModelAgent agent(Ledge(true).spaces());
  EXPECT_REFUSED(agent.remember(random_steps(true)), "whole number from 0 to 2");
  EXPECT_REFUSED(agent.remember(ReplayBuffer(Columns::transitions(2, 1))), "2 observations");
  EXPECT_TRUE(agent.data().empty());
}

// The model is exact but for noise of 0.1, so the changes have the logged mean and spread.
TEST(ModelEnv, StepsWithTheModelsNoiseAndStartsAgainInTheNextCall) {
  constexpr int kCopies = 400;
  ReplayBuffer data(Columns::transitions(1, 1, true));
  detail::Random random({3});
  for (int row = 0; row < 2000; ++row) {
    const std::array obs{random.normal()}, action{random.uniform(-1, 1)},
        next_obs{obs[0] + action[0] + 0.1 * random.normal()};
    data.append({obs, action, next_obs, 2 * obs[0] + 0.01 * random.normal()});
  }
  const Posterior model = fit(data, {.model = {.hidden = {}, .likelihood = Likelihood::gaussian},
                                     .training = {.steps = 100, .temperature = 1}});
  ModelEnv environment(
      model, std::array{0.5},
      {.num_envs = kCopies, .max_episode_steps = 1, .action_space = Ledge().spaces().action});
  const std::vector<double> actions(kCopies, 3);
  EXPECT_REFUSED(environment.step(actions), "reset comes before");
  EXPECT_EQ(environment.reset(1), std::vector(kCopies, 0.5));
  double sum = 0, squares = 0;
  for (const CopyOutcome& copy : environment.step(actions)) {
    ASSERT_TRUE(copy.outcome.value().truncated);
    EXPECT_NEAR(copy.outcome->reward, 1, 0.06);
    sum += copy.outcome->obs[0] - 1.5;
    squares += std::pow(copy.outcome->obs[0] - 1.5, 2);
  }
  EXPECT_NEAR(sum / kCopies, 0, 4 * 0.1 * std::sqrt(1.0 / kCopies + 4.0 / 2000));
  EXPECT_NEAR(std::sqrt(squares / kCopies), 0.1, 4 * 0.1 * std::sqrt(0.5 / kCopies + 0.5 / 2000));
  const CopyOutcome next = environment.step(actions)[0];
  EXPECT_FALSE(next.outcome);
  EXPECT_EQ(next.start, std::vector{0.5});
  EXPECT_REFUSED(ModelEnv(fit(random_steps(false),
                              {.model = {.hidden = {}}, .training = {.steps = 1, .temperature = 1}}),
                          std::array{0.0}),
                 "no reward");
}

}  // namespace
}  // namespace credence::test
