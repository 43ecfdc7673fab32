#include "host/act/world_model.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "host/act/model_method.hpp"

namespace credence::detail {
namespace {

// The swings begin tiny and widen to a full turn, as a pendulum's do while an agent learns to raise it.
TEST(WorldModel, StaysAccurateAfterItsInputsHaveSpreadFarBeyondTheFirstRows) {
  constexpr int kWideningRuns = 8, kRuns = 20, kFirstJudgedRun = 15;
  const ModelAgentOptions options = with_agent_defaults(
      {.model = {.hidden = {64, 64}}, .training = {.components = 1}, .seed = 1, .compute = {.threads = 1}});
  const auto step_from = [](double angle, double action) { return angle + std::sin(angle) + 0.2 * action; };
  ModelSteps steps(Columns::transitions(1, 1, true));
  std::optional<Checkpoint> world;
  Random random({1});
  for (int run = 0; run < kRuns; ++run) {
    const double reach = std::numbers::pi * std::exp2(std::min(run - kWideningRuns, 0));
    for (int row = 0; row < 50; ++row) {
      const std::array obs{random.uniform(-reach, reach)}, action{random.uniform(-1, 1)};
      steps.add({{obs, action, std::array{step_from(obs[0], action[0])}, std::cos(obs[0])}});
    }
    std::vector<std::uint32_t> rows(steps.size());
    std::iota(rows.begin(), rows.end(), 0U);
    learn_world(world, steps, {options.model, options.training, options.seed, options.compute},
                {.rows = rows, .steps = *options.training.steps, .noise_power = 1.5, .least_noise = 0.01});
    if (run < kFirstJudgedRun) continue;
    // The task has no noise, and its changes reach 1.2.
    const Posterior model = make_posterior(world.value());
    for (const double angle : {-2.5, -1.0, 1.0, 2.5}) {
      const Prediction prediction = model.predict({std::array{angle}, std::array{0.5}});
      EXPECT_NEAR(prediction.mean[0], step_from(angle, 0.5), 0.05) << "run " << run;
      EXPECT_LT(prediction.noise_sd[0], 0.1) << "run " << run;
    }
  }
}

}  // namespace
}  // namespace credence::detail
