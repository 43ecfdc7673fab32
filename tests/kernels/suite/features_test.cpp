// The public features on CUDA against the CPU. Rounding grows over a fit, so these take only a few steps.
#include <credence/agent.hpp>
#include <credence/credence.hpp>

#include <gmock/gmock.h>

#include <cmath>

#include "kernels/common/random.hpp"
#include "tests/kernels/suite/subjects.hpp"
#include "tests/support/samples.hpp"

namespace credence::test {
namespace {

using Numbers = std::vector<double>;
using ::testing::DoubleNear;
using ::testing::Not;
using ::testing::Pointwise;

constexpr Compute kCpu{BackendKind::cpu, 1};
constexpr Compute kCuda{BackendKind::cuda, 1};
/// Of values near 1. A step of Adam moves them by about a hundred times this.
constexpr double kClose = 1e-4;

class FeaturesOnGpu : public OnGpu {
 protected:
  template <typename Run>
  static void expect_alike(const Run& run, double tolerance = kClose) {
    const Numbers on_cpu = run(kCpu);
    ASSERT_FALSE(on_cpu.empty());
    EXPECT_THAT(run(kCuda), Pointwise(DoubleNear(tolerance), on_cpu));
  }
};

ReplayBuffer swings(int rows, std::uint64_t seed = 1) {
  ReplayBuffer data(Columns::transitions(2, 1, true));
  detail::Random random({seed, detail::Purpose::simulation});
  Numbers obs = {1, 0};
  for (int row = 0; row < rows; ++row) {
    const Numbers action = {random.uniform(-1, 1)};
    const Numbers next = {obs[0] + 0.3 * obs[1] + 0.05 * random.normal(),
                          0.9 * obs[1] - 0.5 * std::sin(obs[0]) + action[0] + 0.05 * random.normal()};
    data.append({obs, action, next, std::cos(obs[0])});
    obs = next;
  }
  return data;
}

FitOptions short_fit(const Compute& compute, TrainingOptions training = {}) {
  training.particles = 4;
  training.batch = 16;
  training.steps = 2;
  training.temperature = 1;
  if (!training.family) training.components = 2;
  return {.model = {.hidden = {5}}, .training = training, .seed = 3, .compute = compute};
}

Numbers predictions_of(const Posterior& posterior, const Compute& compute = kCpu) {
  Prediction prediction = Draws(posterior, {8, 5, compute}).predict(swings(9, 2));
  for (const Numbers* more : {&prediction.model_sd, &prediction.noise_sd})
    prediction.mean.insert(prediction.mean.end(), more->begin(), more->end());
  return prediction.mean;
}

Numbers fitted(const Compute& compute, const TrainingOptions& training) {
  return predictions_of(fit(swings(60), short_fit(compute, training)));
}

TEST_F(FeaturesOnGpu, FitsWithEachEstimator) {
  for (const Estimator estimator : kEstimators)
    expect_alike([&](const Compute& compute) { return fitted(compute, {.estimator = estimator}); });
  EXPECT_THAT(fitted(kCuda, {.estimator = Estimator::antithetic}),
              Not(Pointwise(DoubleNear(kClose), fitted(kCpu, {}))))
      << "the comparison cannot tell two gradients apart";
}

// From here on the optimiser is Adam. Both run on the host, but SOAP, whose first bases rest on a gradient or
// two, magnifies rounding to about kClose.
TEST_F(FeaturesOnGpu, FitsEachFamily) {
  for (const Family family : {Family::mean_field, Family::mixture, Family::flow})
    expect_alike([&](const Compute& compute) {
      return fitted(compute, {.family = family, .optimizer = Optimizer::adam});
    });
}

TEST_F(FeaturesOnGpu, FitsWithEachPrior) {
  for (const Prior prior : {Prior::uniform, Prior::max_entropy})
    expect_alike([&](const Compute& compute) {
      return fitted(compute, {.prior = prior, .optimizer = Optimizer::adam});
    });
}

TEST_F(FeaturesOnGpu, LearnsFromRowsThatArriveLater) {
  expect_alike([](const Compute& compute) {
    Learner learner(swings(30),
                    short_fit(compute, {.estimator = Estimator::tangent, .optimizer = Optimizer::adam}));
    learner.train(1);
    learner.append(swings(40, 4));
    learner.train(2);
    return predictions_of(learner.posterior());
  });
}

TEST_F(FeaturesOnGpu, PredictsAndEvaluates) {
  const Posterior posterior = fit(swings(60), short_fit(kCpu));
  expect_alike([&](const Compute& compute) { return predictions_of(posterior, compute); });
  expect_alike([&](const Compute& compute) {
    Evaluation scores = evaluate(posterior, swings(20, 2), {8, 5, compute});
    scores.rmse.push_back(scores.log_likelihood);
    return scores.rmse;
  });
}

TEST_F(FeaturesOnGpu, RollsOutWithHistoryAnglesAndNoise) {
  FitOptions options = short_fit(kCpu);
  options.model.history = 2;
  options.model.angles = {"obs0"};
  const Posterior posterior = fit(swings(60), options);
  const std::size_t starts[] = {4};
  expect_alike([&](const Compute& compute) {
    return replay(posterior, swings(20, 2), starts, 5, {8, 5, compute})[0].mean;
  });
}

TEST_F(FeaturesOnGpu, Plans) {
  const Posterior posterior = fit(swings(60), short_fit(kCpu));
  expect_alike([&](const Compute& compute) {
    Draws draws(posterior, {2, 5, compute});
    Planner planner(
        {{-1}, {1}},
        {.horizon = 4, .candidates = 20, .elites = 4, .rounds = 3, .limits = {{"obs0", -9, 1.1}}});
    const double action = planner.plan(draws, Numbers{1, 0})[0];
    return Numbers{action, planner.risk()};
  });
}

TEST_F(FeaturesOnGpu, LearnsValues) {
  for (const std::vector<int>& hidden : {std::vector<int>{}, {5}}) {
    expect_alike(
        [&](const Compute& compute) {
          const auto sea = make_deep_sea(3, 1);
          ValueAgent agent(
              sea->spaces(),
              {.hidden = hidden, .value_scale = 1, .components = 2, .batch = 8, .compute = compute});
          run_episodes(*sea, agent, 2);
          return agent.values(sea->reset(0));
        },
        10 * kClose);  // SOAP's first bases turn with any rounding
  }
}

}  // namespace
}  // namespace credence::test
