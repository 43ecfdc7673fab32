#include <credence/agent.hpp>

#include <cmath>
#include <stdexcept>
#include <utility>

#include "tests/support/errors.hpp"

namespace credence {
namespace {

/// Counts its steps, four to an episode. `fault` may spoil what one call returns; the reset is step 0.
class Counter final : public Environment {
 public:
  explicit Counter(ActionSpace actions) : actions_(std::move(actions)) {}
  [[nodiscard]] Spaces spaces() const override { return {1, actions_}; }
  std::vector<double> reset(std::uint64_t seed) override {
    seeds.push_back(seed);
    steps_ = 0;
    return report().obs;
  }
  Outcome step(std::span<const double> /*action*/) override {
    ++steps_;
    return report();
  }

  std::function<void(Outcome&)> fault;
  int faulty_step = 3;
  std::vector<std::uint64_t> seeds;

 private:
  Outcome report() {
    Outcome outcome{.obs = {1.0 * steps_}, .reward = 0.5, .truncated = steps_ == 4};
    if (fault && seeds.size() == 2 && steps_ == faulty_step) fault(outcome);
    return outcome;
  }

  ActionSpace actions_;
  int steps_ = 0;
};

const ActionSpace kDial = {.low = {0}, .high = {1}};

ModelAgent small_agent(const Spaces& spaces) {
  ModelAgentOptions options{.planner = {.horizon = 2}, .random_steps = 1};
  options.training.steps = 5;
  return ModelAgent(spaces, options);
}

TEST(Episodes, ReportsEachOneAndStopsWhenAsked) {
  Counter counter(kDial);
  ModelAgent agent = small_agent(counter.spaces());
  const std::vector<double> returns = run_episodes(counter, agent, 5, 0, [&](const Episode& episode) {
    EXPECT_EQ(episode.steps, 4);
    EXPECT_EQ(agent.posterior().value().summary().rows, 4 * episode.number);
    return episode.number < 2;
  });
  EXPECT_THAT(returns, ::testing::ElementsAre(2, 2));
  EXPECT_NE(counter.seeds[0], counter.seeds[1]);
}

TEST(Episodes, AFaultyEnvironmentIsNamedAndTheDataStaysIntact) {
  const std::pair<std::function<void(Outcome&)>, std::string> faults[] = {
      {[](Outcome& outcome) { outcome.obs[0] = NAN; }, "observation has nan in column 'obs0'"},
      {[](Outcome& outcome) { outcome.obs[0] = -INFINITY; }, "observation has -inf"},
      {[](Outcome& outcome) { outcome.obs.push_back(0); }, "observation has 2 values; expected 1"},
      {[](Outcome& outcome) { outcome.obs.clear(); }, "observation has 0 values; expected 1"},
      {[](Outcome& outcome) { outcome.reward = NAN; }, "reward is nan"}};
  for (const auto& [fault, cause] : faults) {
    const std::string message = "episode 2, step 3: the environment's " + cause;
    Counter counter(kDial), chooser({.choices = 2});
    counter.fault = chooser.fault = fault;
    ModelAgent planning = small_agent(counter.spaces());
    ValueAgent valuing(chooser.spaces());
    EXPECT_REFUSED(run_episodes(counter, planning, 3), message);
    EXPECT_REFUSED(run_episodes(chooser, valuing, 3), message);
    EXPECT_EQ(valuing.rows(), 6);

    run_episodes(counter, planning, 1);
    run_episodes(chooser, valuing, 1);
    EXPECT_TRUE(std::isfinite(valuing.values(std::vector{0.0})[0]));
    const ReplayBuffer& data = planning.data();
    ASSERT_EQ(data.size(), 10);
    EXPECT_EQ(data.episodes(), 3) << "the broken episode is not joined to the next";
    for (std::size_t row = 0; row < data.size(); ++row)
      EXPECT_EQ(data[row].next_obs[0], data[row].position + 1);
  }
}

TEST(Episodes, AFaultyResetIsNamed) {
  Counter counter(kDial);
  counter.fault = [](Outcome& outcome) { outcome.obs[0] = NAN; };
  counter.faulty_step = 0;
  ModelAgent agent = small_agent(counter.spaces());
  EXPECT_REFUSED(run_episodes(counter, agent, 2), "episode 2, reset: the environment's observation has nan");
  EXPECT_EQ(agent.data().size(), 4);
}

TEST(Episodes, AnEnvironmentsOwnExceptionPassesThrough) {
  Counter counter(kDial);
  counter.fault = [](Outcome& /*outcome*/) { throw std::domain_error("motor fault"); };
  ModelAgent agent = small_agent(counter.spaces());
  EXPECT_THROW(run_episodes(counter, agent, 2), std::domain_error);
  EXPECT_EQ(agent.data().size(), 6);
}

TEST(Episodes, RefusesAnAgentMadeForOtherSpaces) {
  Counter counter(kDial);
  ValueAgent agent({2, {.choices = 3}});
  EXPECT_REFUSED(run_episodes(counter, agent, 1),
                 "(0) to (1), but the agent was made for 2 observations and 3 choices");
}

}  // namespace
}  // namespace credence
