#include "host/act/environments.hpp"

#include <credence/environment.hpp>

#include <algorithm>
#include <cmath>
#include <set>

#include "host/act/tasks.hpp"
#include "tests/support/errors.hpp"

namespace credence::detail {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;

Outcome step_with(Environment& environment, double action) { return environment.step({&action, 1}); }

TEST(Pendulum, IsCutOffAfter200StepsAndNeverTerminates) {
  const auto pendulum = make_pendulum();
  pendulum->reset(1);
  for (int step = 1; step <= 200; ++step) {
    const Outcome outcome = step_with(*pendulum, 2);
    EXPECT_FALSE(outcome.terminated);
    EXPECT_EQ(outcome.truncated, step == 200);
  }
  EXPECT_REFUSED(step_with(*pendulum, 0), "reset the environment first");
}

TEST(Pendulum, ClipsTheTorqueAndPaysForTheStateThatItLeaves) {
  const auto pendulum = make_pendulum();
  const std::vector<double> obs = pendulum->reset(2);
  const Outcome outcome = step_with(*pendulum, 50);
  EXPECT_NEAR(outcome.obs[2], obs[2] + 0.05 * (15 * obs[1] + 3 * 2), 1e-12);
  EXPECT_NEAR(-outcome.reward, std::pow(std::atan2(obs[1], obs[0]), 2) + 0.1 * obs[2] * obs[2] + 0.004,
              1e-12);
}

TEST(Pendulum, StartsWhereItsSeedSays) {
  const auto pendulum = make_pendulum();
  EXPECT_EQ(pendulum->reset(1), pendulum->reset(1));
  EXPECT_NE(pendulum->reset(1), pendulum->reset(2));
  EXPECT_REFUSED(step_with(*pendulum, NAN), "must be finite");
  EXPECT_REFUSED(pendulum->step({}), "action has 0 values; expected 1");
}

TEST(Cartpole, TerminatesWhenThePoleFallsAndPaysForThatStep) {
  const auto cartpole = make_cartpole();
  EXPECT_THAT(cartpole->reset(1), Each(DoubleNear(0, 0.05)));
  Outcome outcome;
  while (!outcome.terminated) {
    outcome = step_with(*cartpole, 1);
    EXPECT_EQ(outcome.terminated, outcome.obs[2] < -0.20944);
    EXPECT_EQ(outcome.reward, 1);
    ASSERT_FALSE(outcome.truncated);
  }
}

TEST(DeepSea, ExactlyOneSequenceOfActionsPays) {
  constexpr int kSize = 6;
  std::set<int> paying;
  for (const int seed : {1, 2, 3, 4}) {
    const auto sea = make_deep_sea(kSize, seed);
    std::vector<double> returns(1 << kSize);
    for (int sequence = 0; sequence < std::ssize(returns); ++sequence) {
      EXPECT_EQ(sea->reset(sequence)[0], 1);
      for (int level = 0; level < kSize; ++level) {
        const Outcome outcome = step_with(*sea, sequence >> level & 1);
        returns[sequence] += outcome.reward;
        EXPECT_EQ(outcome.terminated, level == kSize - 1);
        EXPECT_EQ(std::ranges::count(outcome.obs, 1), outcome.terminated ? 0 : 1);
      }
    }
    EXPECT_EQ(std::ranges::count_if(returns, [](double total) { return total > 0; }), 1);
    EXPECT_NEAR(std::ranges::max(returns), 0.99, 1e-12);
    paying.insert(std::ranges::max_element(returns) - returns.begin());
  }
  EXPECT_GT(paying.size(), 1) << "the seed shuffles the actions";
  EXPECT_REFUSED(make_deep_sea(65, 0), "from 2 to 64");
}

std::optional<int> judged(int size, int failures) {
  DeepSeaJudge judge(size);
  for (int episode = 0; episode < 2 * failures; ++episode) judge.record(episode < failures ? -0.005 : 0.99);
  return judge.solved_at();
}

TEST(DeepSea, IsSolvedWhenUnder90PercentHaveStrayedBeforeDitheringWould) {
  EXPECT_EQ(judged(10, 90), 101);
  EXPECT_EQ(judged(4, 103), 115);
  EXPECT_EQ(judged(4, 104), std::nullopt) << "episode 116 is 2^4 + 100";
}

TEST(Tasks, RefuseASettingOfAnotherTask) {
  EXPECT_REFUSED(run_task({.task = Task::pendulum, .size = 10}), "belong to deep-sea");
  EXPECT_REFUSED(run_task({.task = Task::deep_sea, .draws = 4}), "belong to pendulum and cartpole");
  EXPECT_REFUSED(run_task({.episodes = 0}), "episodes is 0");
}

}  // namespace
}  // namespace credence::detail
