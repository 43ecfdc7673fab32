// What the CUDA trajectory back end asks of the card, and `identify` from end to end on it.
#include <credence/error.hpp>
#include <credence/evaluate.hpp>

#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <thread>

#include "host/learn/identify/tasks.hpp"
#include "kernels/common/random.hpp"
#include "kernels/cuda/rendezvous.hpp"
#include "kernels/cuda/trajectories.hpp"
#include "kernels/reference/trajectory_check.hpp"
#include "tests/emulator/emulator.hpp"

namespace credence::test {
namespace {

using namespace detail;

TEST(EmulatedTrajectories, WorkMemoryHoldsNoRowOfAnyParticle) {
  const auto work_bytes = [](int rows) {
    const TrajectoryTrial trial({.segments = 4, .rows = rows, .ragged = false});
    const auto backend = make_cuda_trajectories({});
    backend->write_rows(trial.rows);
    const emulator::Counts before = emulator::counts();
    std::vector<double> gram(11 * 11), errors(11 * 2);
    backend->gram(trial.simulation(), trial.output_weights, gram);
    backend->squared_errors(trial.simulation(), errors);
    return emulator::counts_since(before).device_bytes;
  };
  EXPECT_EQ(work_bytes(1), work_bytes(200));
}

// A step of the least model counts for 2¹⁶ multiply-adds and a little, so a launch takes 15 of them.
TEST(EmulatedTrajectories, NoLaunchGrowsWithTheRowsOrTheSegments) {
  constexpr int kSteps = 15;
  const auto launches_for = [](int segments, int rows) {
    const TrajectoryTrial trial(
        {.shape = {1, 1, 1, 0}, .particles = 1, .segments = segments, .rows = rows, .ragged = false});
    const auto backend = make_cuda_trajectories({.processors = 1, .launch_work = 1 << 20});
    EXPECT_TRUE(holds(check_trajectories(*backend, trial)));
    std::vector<double> errors(1), gradient(trial.shape.weights());
    const emulator::Counts before = emulator::counts();
    backend->squared_errors(trial.simulation(), errors);
    const emulator::Counts forwards = emulator::counts_since(before);
    backend->gradient(trial.simulation(), trial.output_weights, gradient);
    const emulator::Counts both = emulator::counts_since(before);
    EXPECT_EQ(both.downloads, 2);
    // Less the launch that adds up.
    return std::pair<int, int>(forwards.launches - 1, both.launches - forwards.launches - 1);
  };
  // With the warm-up of 5 rows.
  EXPECT_EQ(launches_for(1, 4 * kSteps - 5), std::pair(4, 8));
  EXPECT_EQ(launches_for(1, 4 * kSteps - 4), std::pair(5, 9));
  // A block runs 256 segments forwards at once, and takes the gradients of 8.
  EXPECT_EQ(launches_for(3 * 256, 2), std::pair(2, 96));
}

TEST(EmulatedTrajectories, ManyBlocksAndPassesAreCutIntoLaunchesToo) {
  const TrajectoryTrial trial(
      {.shape = {2, 1, 2, 3, 1}, .particles = 450, .segments = 1, .rows = 4, .warm_up = 3});
  const auto launches_for = [&](const GpuLimits& limits) {
    const emulator::Counts before = emulator::counts();
    EXPECT_TRUE(holds(check_trajectories(*make_cuda_trajectories(limits), trial)));
    return emulator::counts_since(before).launches;
  };
  // The errors and the Gram matrix have 15 blocks each, and a launch takes 8 for each processor.
  EXPECT_EQ(launches_for({.processors = 1}), launches_for({.processors = 2}) + 2);
  EXPECT_GT(launches_for({.processors = 1, .launch_work = 1 << 18}), 20);
}

TEST(EmulatedTrajectories, WeightsStayInTheSharedMemoryOfAnH100) {
  emulator::card().processors = 132;
  const gpu::Device device;
  emulator::card() = {};
  const auto plan_for = [&](gpu::Reduction reduction, const StateSpace& shape) {
    return gpu::plan_trajectories(device, {.reduction = reduction,
                                           .shape = {shape},
                                           .warm_up = 1,
                                           .count = shape.weights() + 3,
                                           .segment_count = 64});
  };
  // With p panels, the Gram matrix simulates each particle p − 1 times.
  for (const auto& [shape, panels] : {std::pair{StateSpace{2, 1, 1, 8}, 2},
                                      {{4, 1, 1, 12}, 2},
                                      {{3, 1, 1, 24}, 3},
                                      {{4, 2, 4, 16}, 5},
                                      {{6, 2, 2, 32}, 18}}) {
    for (const auto reduction : {gpu::Reduction::squared_errors, gpu::Reduction::gram, gpu::Reduction::trace})
      EXPECT_TRUE(plan_for(reduction, shape).resident) << shape.weights();
    EXPECT_EQ(plan_for(gpu::Reduction::gram, shape).panels, panels) << shape.weights();
  }
}

/// A trial's residuals, with all of its outputs weighted alike.
class TrialResiduals final : public Residuals {
 public:
  TrialResiduals(const TrajectoryTrial& trial, TrajectoryBackend& backend)
      : trial_(trial), backend_(backend) {
    backend.write_rows(trial.rows);
  }

  std::vector<double> squares(std::span<const double> particles) override {
    std::vector<double> sums(particles.size() / trial_.shape.weights());
    backend_.squared_errors(simulation(particles), sums);
    return sums;
  }

  std::vector<double> gram(std::span<const double> particles) override {
    const std::size_t count = particles.size() / trial_.shape.weights();
    std::vector<double> sums(count * count);
    backend_.gram(simulation(particles), std::array{1.F}, sums);
    return sums;
  }

 private:
  detail::Simulation simulation(std::span<const double> particles) {
    particles_.assign(particles.begin(), particles.end());
    return {trial_.shape, particles_, trial_.warm_up, trial_.segments};
  }

  const TrajectoryTrial& trial_;
  TrajectoryBackend& backend_;
  std::vector<float> particles_;
};

/// Runs a round of tasks on the GPU, of which each takes so many steps of Gauss-Newton.
emulator::Counts counts_of_round(TeamMaker& make_team, int tasks, int steps) {
  const emulator::Counts before = emulator::counts();
  {
    std::vector<std::jthread> threads;
    for (auto& member : make_team(tasks)) {
      const int index = static_cast<int>(threads.size());
      threads.emplace_back([=, backend = std::move(member)] {
        // Starts of one structure, and other structures.
        const TrajectoryTrial trial({.shape = {1 + index % 2, 1, 1, index % 3}, .particles = 1, .rows = 6});
        TrialResiduals residuals(trial, *backend);
        const std::vector<double> start(trial.particles.begin(), trial.particles.end()),
            ones(start.size(), 1);
        GaussNewton optimiser(start);
        for (int step = 0; step < steps; ++step)
          EXPECT_GE(optimiser.step(residuals, {start, ones, ones}, 0.1), 0);
      });
    }
  }
  return emulator::counts_since(before);
}

TEST(EmulatedTrajectories, AnIterationOfAllCandidatesIsFourLaunchesFourCopiesAndTwoWaits) {
  for (const int tasks : {1, 8}) {
    TeamMaker make_team = make_cuda_teams({}, 2);
    const emulator::Counts few = counts_of_round(make_team, tasks, 2);
    make_team = make_cuda_teams({}, 2);
    const emulator::Counts more = counts_of_round(make_team, tasks, 3);
    // One of each for the Gram matrices, and one for the line searches.
    EXPECT_EQ(more.synchronisations - few.synchronisations, 2) << tasks;
    EXPECT_EQ(more.downloads - few.downloads, 2) << tasks;
    EXPECT_EQ(more.transfers - few.transfers, 4) << tasks;
    EXPECT_EQ(more.launches - few.launches, 4) << tasks;
    EXPECT_EQ(more.pageable_transfers, few.pageable_transfers) << tasks;
    EXPECT_EQ(more.allocations, few.allocations) << tasks;
  }
}

TEST(Rendezvous, RunsNoMoreMembersThanCoresAndOutlastsAFailure) {
  constexpr int kMembers = 6, kCores = 2;
  std::vector<std::size_t> batches;
  gpu::Rendezvous<int> rendezvous(kCores, [&](std::span<int*> calls) {
    batches.push_back(calls.size());
    if (batches.size() == 2) throw Error("the second batch fails");
  });
  std::atomic<int> running = 0, failures = 0;
  {
    std::vector<std::unique_ptr<gpu::Rendezvous<int>::Member>> members(kMembers);
    for (auto& member : members) member = std::make_unique<gpu::Rendezvous<int>::Member>(rendezvous);
    std::vector<std::jthread> threads;
    threads.reserve(kMembers);
    for (auto& own : members) {
      threads.emplace_back([&, calls = threads.size(), member = std::move(own)] {
        for (int call = 0; std::cmp_less(call, calls); ++call) {
          try {
            member->submit(call);
          } catch (const Error&) {
            ++failures;
          }
          EXPECT_LE(++running, kCores);
          std::this_thread::sleep_for(std::chrono::milliseconds(1));
          --running;
        }
      });
    }
  }
  EXPECT_EQ(batches, (std::vector<std::size_t>{5, 4, 3, 2, 1}));
  EXPECT_EQ(failures, 4);
}

constexpr double kLagNoise = 0.01;

Log first_order_lag() {
  constexpr std::size_t kRows = 60;
  Log log{{.obs = {"y"}, .action = {"u"}}, {{}}, {{}}, {}, {}, {{0, kRows}}};
  Random random({.seed = 1});
  double x = 0;
  for (std::size_t row = 0; row < kRows; ++row) {
    log.obs[0].push_back(x + kLagNoise * random.normal());
    x = 0.7 * x + 0.3 * log.action[0].emplace_back(random.normal());
  }
  return log;
}

TEST(EmulatedTrajectories, ARoundOfIdentifyAsksNoMoreOfTheCardForManyStartsThanForOne) {
  const Log log = first_order_lag();
  Problem problem{.units = measure_units(log, {}, {})};
  problem.record = make_record(log, problem.units);
  const std::vector<Stretch> rows = after_warm_up(problem.record.episodes, problem.warm_up);
  const auto counts_for = [&](std::size_t starts) {
    const emulator::Counts before = emulator::counts();
    TaskRunner runner(problem, {BackendKind::cuda, 1}, {}, [](std::size_t, std::size_t) { return true; });
    runner.run(starts, [&](std::size_t /*index*/, TrajectoryTrainer& trainer) {
      const Subspace subspace(trainer.use_delays({0}), rows, 1, 1);
      Candidate candidate = trainer.with_best_gain(subspace.start(problem.units, 1).value(), rows);
      trainer.train(candidate, rows, rows, {.steps = 2, .size = {100}, .lengthen = false});
      return candidate;
    });
    return emulator::counts_since(before);
  };
  const emulator::Counts one = counts_for(1), many = counts_for(7);
  EXPECT_GT(one.launches, 8);
  EXPECT_EQ(many.launches, one.launches);
  EXPECT_EQ(many.transfers, one.transfers);
  EXPECT_EQ(many.synchronisations - many.card_waits, one.synchronisations - one.card_waits);
}

TEST(EmulatedTrajectories, IdentifyFindsTheSameModelAsOnTheCpu) {
  const Log log = first_order_lag();
  const auto error_on = [&](BackendKind backend) {
    const Compute compute{backend, 1};
    return evaluate_free_run(identify(log, {.states = 1, .hidden = 0, .compute = compute}), log, compute)
        .rmse[0];
  };
  EXPECT_NEAR(error_on(BackendKind::cuda), error_on(BackendKind::cpu), kLagNoise / 100);
}

}  // namespace
}  // namespace credence::test
