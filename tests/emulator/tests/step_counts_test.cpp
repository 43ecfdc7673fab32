// The launches, copies and waits of a step.
#include <credence/learner.hpp>
#include <credence/planner.hpp>

#include <gtest/gtest.h>

#include <map>

#include "host/compute/select.hpp"
#include "host/model/draws/rollout_bands.hpp"
#include "kernels/common/random.hpp"
#include "kernels/reference/imagination_trial.hpp"
#include "tests/emulator/emulator.hpp"
#include "tests/emulator/ranks.hpp"
#include "tests/kernels/suite/subjects.hpp"

namespace credence::test {
namespace {

using namespace detail;

void expect_one_copy_each_way_and_one_wait(const emulator::Counts& step) {
  EXPECT_EQ(step.transfers, 2);
  EXPECT_EQ(step.downloads, 1);
  EXPECT_EQ(step.pageable_transfers, 0);
  EXPECT_EQ(step.synchronisations, 1);
  EXPECT_EQ(step.allocations, 0);
  EXPECT_EQ(step.graph_launches, 1);
  EXPECT_EQ(step.outside_graphs, 0);
}

TEST(StepCounts, EveryEstimatorIsOneGraphFromItsSecondStepOn) {
  const Trial trial({.rows = 5});
  const auto backend = make_cuda_backend(trial.setup);
  backend->write_rows(0, trial.inputs, trial.targets);
  for (const Estimator estimator : kEstimators) {
    const std::vector<float> queued = gradient_of(*backend, trial, estimator);
    const emulator::Counts before = emulator::counts();
    EXPECT_EQ(gradient_of(*backend, trial, estimator), queued);
    expect_one_copy_each_way_and_one_wait(emulator::counts_since(before));
  }
}

TEST(StepCounts, AnAgentsUpdateIsOneGraphFromItsSecondOn) {
  ImaginationTrial trial({.tiles = 1, .horizon = 2});
  const auto backend = make_cuda_imagination(trial.shape);
  backend->load_world(trial.world, trial.rules);
  Improved first, second;
  trial.imagine(*backend, first);
  trial.imagine(*backend, second);
  trial.objective.reward_low += 1;
  const emulator::Counts before = emulator::counts();
  trial.imagine(*backend, second);
  expect_one_copy_each_way_and_one_wait(emulator::counts_since(before));
  EXPECT_GT(second.sums[ImaginedSums::returns], first.sums[ImaginedSums::returns] + kTile);
}

/// Of x' = x + u + noise, with the reward −x'².
Posterior drifting_model() {
  ReplayBuffer data(Columns::transitions(1, 1, true));
  Random random({.seed = 1});
  for (int row = 0; row < 50; ++row) {
    const double x = random.normal(), u = random.normal(), next = x + u + 0.1 * random.normal();
    data.append({{&x, 1}, {&u, 1}, {&next, 1}, -next * next});
  }
  return fit(data, {.model = {.hidden = {}},
                    .training = {.steps = 20, .temperature = 1},
                    .compute = {BackendKind::cpu, 1}});
}

TEST(StepCounts, ARoundOfPlanningIsOneGraphWhoseCopiesDoNotGrowWithDrawsTimesCandidates) {
  const Posterior posterior = drifting_model();
  constexpr int kHorizon = 4;
  const auto bytes_of_a_round = [&](int count, int candidates, PlannerOptions options) {
    options.horizon = kHorizon, options.candidates = candidates, options.elites = 2, options.rounds = 1;
    Planner planner({{-1}, {1}}, options);
    Draws draws(posterior, {count, 1, {BackendKind::cuda}});
    const double start = 0;
    planner.plan(draws, {&start, 1});
    const emulator::Counts before = emulator::counts();
    planner.plan(draws, {&start, 1});
    const emulator::Counts round = emulator::counts_since(before);
    expect_one_copy_each_way_and_one_wait(round);
    return round.transferred_bytes;
  };
  // What two more draws cost with 8 candidates more.
  const auto product_term = [&](const PlannerOptions& options) {
    return bytes_of_a_round(4, 16, options) - bytes_of_a_round(2, 16, options) -
           (bytes_of_a_round(4, 8, options) - bytes_of_a_round(2, 8, options));
  };
  const std::vector<Limit> limits{{"obs0", -1, 1}};
  EXPECT_EQ(product_term({}), 0);
  EXPECT_EQ(product_term({.limits = limits}), 0);
  // The user's own reward is a function on the host, which needs both outputs of every step of every draw.
  EXPECT_EQ(product_term({.reward = [](const Transition& step) { return step.reward; }, .limits = limits}),
            2 * 8 * kHorizon * 2 * sizeof(float));
}

TEST(StepCounts, TheQuantilesOfARolloutAreTheHostsAndNoDrawComesBack) {
  constexpr int kHorizon = 3, kCandidates = 2, kCells = kHorizon * kCandidates * 2;
  const Posterior posterior = drifting_model();
  const std::vector<double> starts{-1, 2}, actions{0.5, 0, -1, 1, 1, 0};
  const Rollout rollout{
      .obs = starts, .actions = actions, .candidates = kCandidates, .horizon = kHorizon, .noise = true};
  const auto bytes_for = [&](int draws) {
    RolloutBands on_gpu(state_of(posterior), {draws, 1, {BackendKind::cuda}}),
        on_cpu(state_of(posterior), {draws, 1, {BackendKind::cpu, 1}});
    const emulator::Counts before = emulator::counts();
    on_gpu.run(rollout);
    on_cpu.run(rollout);
    for (int cell = 0; cell < kCells; ++cell) {
      const auto of = [&](RolloutBands& bands) { return bands.at(cell % 2, cell / 4, cell / 2 % 2, false); };
      for (const auto part : {&Quantiles::mean, &Quantiles::q05, &Quantiles::q25, &Quantiles::q50,
                              &Quantiles::q75, &Quantiles::q95})
        EXPECT_NEAR(of(on_gpu).*part, of(on_cpu).*part, 1e-4) << cell;
    }
    return emulator::counts_since(before).transferred_bytes;
  };
  // What grows is the noise, which is drawn on the host and goes up.
  EXPECT_EQ(bytes_for(40) - bytes_for(8), 32 * kCells * sizeof(float));
}

TEST(StepCounts, TangentHasSevenKernelsForAnyDepthAndComponents) {
  for (const TrialShape& shape :
       {TrialShape{.hidden = {3}, .components = 1}, {.hidden = {3, 3, 3, 3}, .components = 12}}) {
    const Trial trial(shape);
    const auto backend = make_cuda_backend(trial.setup);
    backend->write_rows(0, trial.inputs, trial.targets);
    const emulator::Counts before = emulator::counts();
    gradient_of(*backend, trial, Estimator::tangent);
    EXPECT_EQ(emulator::counts_since(before).launches, 7);
  }
}

TEST(StepCounts, EachRankTakesItsShareOfTwoModelsInOneGraph) {
  // The second rank has no row of the second model.
  const TrialShape shapes[] = {{.hidden = {3}, .rows = 5}, {.hidden = {}, .rows = 1}};
  const emulator::Counts before = emulator::counts();
  on_two_ranks([&](Cluster& cluster) {
    const auto make = [&](const BackendSetup& setup) {
      return make_backend(setup.network, setup.known_log_scale, {BackendKind::cuda, 1, false, &cluster});
    };
    EXPECT_TRUE(holds(check_steps(make, shapes, Estimator::tangent)));
  });
  EXPECT_EQ(emulator::counts_since(before).downloads, 2 * (kStepsToReplay + 1));
  EXPECT_EQ(emulator::counts_since(before).graph_launches, 2 * kStepsToReplay);
}

// A default fit has networks and a linear component, and Student-t noise, whose ν moves at the ninth step.
TEST(StepCounts, AFitsSearchAndItsTrainingAreOneGraphAStep) {
  constexpr int kSteps = 10;
  ReplayBuffer data({.obs = {"x"}, .action = {"u"}});
  Random random({.seed = 1});
  for (int row = 0; row < 200; ++row) {
    const double x = random.normal(), u = random.normal(), next = x + std::sin(u) + 0.1 * random.normal();
    data.append({{&x, 1}, {&u, 1}, {&next, 1}});
  }
  std::map<std::string, int> counted;
  emulator::Counts before;
  const auto count = [&](const Progress& progress) {
    // The first step of a round follows the scoring of the last, and sizes the buffers.
    if (progress.step > 1) {
      SCOPED_TRACE(::testing::Message() << progress.stage << ", step " << progress.step);
      const emulator::Counts step = emulator::counts_since(before);
      expect_one_copy_each_way_and_one_wait(step);
      EXPECT_LE(step.instantiations, progress.step == 2 ? 1 : 0);
      EXPECT_EQ(step.launches, 7 + 6);  // a linear model has no hidden layer to linearise
      ++counted[std::string(progress.stage)];
    }
    before = emulator::counts();
    return true;
  };
  FitOptions options{.model = {.hidden = {4}, .likelihood = Likelihood::student_t}, .seed = 1};
  options.training.steps = kSteps;
  options.training.batch = 16;
  options.compute = {BackendKind::cuda, 1};
  const Posterior posterior = fit(data, options, count);
  EXPECT_EQ(counted, (std::map<std::string, int>{{"search", kSteps - 1}, {"train", kSteps - 1}}));
}

}  // namespace
}  // namespace credence::test
