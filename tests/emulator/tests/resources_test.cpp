// What the CUDA back end asks of the card, which the emulator counts, and how it meets cards that fall short.
#include <gmock/gmock.h>

#include "kernels/cuda/plan.hpp"
#include "kernels/reference/trajectory_check.hpp"
#include "tests/emulator/emulator.hpp"
#include "tests/kernels/suite/subjects.hpp"
#include "tests/support/errors.hpp"

namespace credence::test {
namespace {

using namespace detail;

class EmulatedCard : public ::testing::Test {
 protected:
  void TearDown() override { emulator::card() = {}; }
};

TEST_F(EmulatedCard, GrowingNeverWaitsForTheWholeCard) {
  const auto backend = make_cuda_backend(Trial({}).setup);
  const emulator::Counts before = emulator::counts();
  for (const int rows : {2, 20, 200}) {
    const Trial trial({.rows = rows});
    backend->write_rows(0, trial.inputs, trial.targets);
    const std::size_t allocations = emulator::counts().allocations;
    EXPECT_TRUE(holds(check_gradient(*backend, trial, Estimator::tangent)));
    EXPECT_GT(emulator::counts().allocations, allocations);
  }
  EXPECT_EQ(emulator::counts().card_waits, before.card_waits);
}

TEST_F(EmulatedCard, OneWithoutMemoryPoolsRunsEverything) {
  emulator::card().has_memory_pools = false;
  const std::size_t before = emulator::counts().device_bytes;
  {
    const auto backend = make_cuda_backend(Trial({.hidden = {4}}).setup);
    for (const int rows : {2, 9})
      EXPECT_TRUE(holds(
          check_trial(*backend, Trial({.hidden = {4}, .components = 1, .particles = 4, .rows = rows}))));
  }
  EXPECT_EQ(emulator::counts().device_bytes, before);
}

TEST_F(EmulatedCard, BackEndsKeepToTheirOwnCardsAndLeaveTheThreadOnIts) {
  emulator::card().devices = 2;
  const TrialShape shapes[] = {{.hidden = {4}, .rows = 3}, {.hidden = {3}, .rows = 3}};
  int made = 0;
  const auto on_the_next_card = [&](const BackendSetup& setup) {
    cudaSetDevice(++made % 2);
    return make_cuda_backend(setup);
  };
  EXPECT_TRUE(holds(check_steps(on_the_next_card, shapes, Estimator::tangent)));
  const auto backend = on_the_next_card(Trial(shapes[0]).setup);
  const auto trajectories = make_cuda_trajectories({});
  cudaSetDevice(0);
  EXPECT_TRUE(holds(check_trial(*backend, Trial(shapes[0]))));
  EXPECT_TRUE(holds(check_summary(*backend, Trial(shapes[0]))));
  EXPECT_TRUE(holds(check_trajectories(*trajectories, TrajectoryTrial({}))));
  int current = -1;
  cudaGetDevice(&current);
  EXPECT_EQ(current, 0);
}

TEST_F(EmulatedCard, ALongRolloutIsCutIntoLaunchesThatChangeNoBit) {
  const auto launches_for = [](const Trial& trial, const GpuLimits& limits, std::vector<float>& recorded) {
    const auto backend = make_cuda_backend(trial.setup, limits);
    backend->load_models(trial.theta);
    recorded.resize(trial.shocks.size());
    const emulator::Counts before = emulator::counts();
    backend->rollout(trial.recurrence(), recorded);
    return emulator::counts_since(before).launches;
  };
  // A processor takes two blocks, so five models are three waves.
  const Trial trial({.hidden = {4}, .rows = 3, .models = 5, .horizon = 7});
  std::vector<float> whole, cut;
  EXPECT_EQ(launches_for(trial, {.processors = 1}, whole), 1);
  for (const auto& [steps, launches] : {std::pair{1, 3 * 7}, {3, 3 * 3}, {14, 2}}) {
    EXPECT_EQ(launches_for(trial, {.processors = 1, .launch_work = steps * std::size_t{69'000}}, cut),
              launches);
    EXPECT_EQ(cut, whole);
  }
  EXPECT_EQ(launches_for(Trial({.hidden = {}, .rows = 1, .models = 1, .horizon = 5000}), {}, cut), 2);
}

TEST_F(EmulatedCard, AForkedChildIsToldWhyItHasNoGpu) {
  const Trial trial({});
  const auto backend = make_cuda_backend(trial.setup);
  const auto in_child = [&] {
    if (cuda_status().usable) std::_Exit(1);
    try {
      backend->write_rows(0, trial.inputs, trial.targets);
    } catch (const Error& error) {
      std::fputs(error.what(), stderr);
    }
    std::_Exit(0);
  };
  EXPECT_EXIT(in_child(), ::testing::ExitedWithCode(0), "forked after CUDA had started");
}

TEST_F(EmulatedCard, TheDoctorsCheckReachesEveryKernelOnAnH100) {
  // Those of gather.cu and adjoint.cu (1 each), evaluate.cu without TF32 (3), scores.cu (3), sums.cu (4), and
  // predict.cu, units.cu, outer.cu, tangent.cu and trajectories.cu (2 each).
  constexpr std::size_t kKernels = 22;
  emulator::card().processors = 132;
  emulator::take_distinct_kernels();
  const emulator::Counts before = emulator::counts();
  EXPECT_TRUE(holds(check_trajectories(*make_cuda_trajectories({}))));
  EXPECT_TRUE(holds(check_backend([](const BackendSetup& setup) { return make_cuda_backend(setup); })));
  EXPECT_EQ(emulator::take_distinct_kernels(), kKernels);
  const emulator::Counts used = emulator::counts_since(before);
  EXPECT_GT(used.graph_launches, used.instantiations);
}

TEST_F(EmulatedCard, RowsThatArriveOneByOneSeldomMove) {
  const auto backend = make_cuda_backend(Trial({.inputs = 1, .outputs = 1}).setup);
  const std::size_t before = emulator::counts().allocations;
  const float value[] = {1};
  for (std::size_t row = 0; row < 10000; ++row) backend->write_rows(row, value, value);
  EXPECT_LT(emulator::counts().allocations - before, 60);
}

TEST_F(EmulatedCard, WorkMemoryIsBoundedAndReturned) {
  const Trial trial({.hidden = {60}, .components = 1, .particles = 32, .rows = 128, .extras = false});
  const std::size_t before = emulator::counts().device_bytes;
  const auto bytes_with = [&](const GpuLimits& limits) {
    const auto backend = make_cuda_backend(trial.setup, limits);
    backend->write_rows(0, trial.inputs, trial.targets);
    gradient_of(*backend, trial, Estimator::per_unit);
    return emulator::counts().device_bytes - before;
  };
  constexpr std::size_t kLimit = 512 << 10;
  EXPECT_GT(bytes_with({}), 4 * kLimit);
  EXPECT_LT(bytes_with({.work_bytes = kLimit}), kLimit * 5 / 4);
  EXPECT_EQ(emulator::counts().device_bytes, before);
}

TEST_F(EmulatedCard, RunningOutOfMemoryIsAnErrorThatLosesNothing) {
  emulator::card().memory = 1 << 20;
  const Trial trial({.extras = false});
  const auto backend = make_cuda_backend(trial.setup);
  backend->write_rows(0, trial.inputs, trial.targets);
  const std::size_t rows = 100000;
  EXPECT_THAT(
      [&] {
        backend->write_rows(0, std::vector<float>(rows * trial.shape.inputs),
                            std::vector<float>(rows * trial.shape.outputs));
      },
      ::testing::ThrowsMessage<Error>(::testing::HasSubstr("out of GPU memory")));
  EXPECT_TRUE(holds(check_log_likelihood(*backend, trial, true)));
}

TEST_F(EmulatedCard, TuringRunsAllButTf32) {
  emulator::card() = {.architecture = 75, .shared_per_block = 64 << 10};
  const Trial trial({.hidden = {64, 64}, .components = 1, .particles = 4, .rows = 128});
  const auto backend = make_cuda_backend(trial.setup);
  backend->write_rows(0, trial.inputs, trial.targets);
  EXPECT_TRUE(holds(check_log_likelihood(*backend, trial, true)));
  EXPECT_REFUSED(make_cuda_backend(Trial({.tf32 = true}).setup), "sm_80 or later");
}

TEST_F(EmulatedCard, ACardThatCannotBeUsedIsRefusedWithTheReason) {
  const Trial trial({});
  emulator::card().driver_version = 0;
  EXPECT_REFUSED(make_cuda_backend(trial.setup), "no NVIDIA driver");
  EXPECT_REFUSED(cuda_peak_flops(), "no NVIDIA driver");
  emulator::card() = {.architecture = 70};
  EXPECT_REFUSED(make_cuda_backend(trial.setup), "load this build's kernels");
}

TEST_F(EmulatedCard, ThePeakKernelRuns) { EXPECT_GT(cuda_peak_flops(), 0); }

TEST_F(EmulatedCard, FewParticlesAndManyBothFillAnH100) {
  emulator::card().processors = 132;
  const gpu::Device device;
  const Network network =
      Trial({.inputs = 23, .hidden = {64, 64}, .outputs = 18, .noise = Noise::constant}).setup.network;
  const gpu::TilePlan few = gpu::plan_tiles(device, network, 8, 128, gpu::Variant::drawn).value();
  EXPECT_GE(8 * 128 / few.rows, 128);
  const gpu::TilePlan many = gpu::plan_tiles(device, network, 16384, 256, gpu::Variant::drawn).value();
  EXPECT_EQ(many.rows, 256);
  EXPECT_LE(2 * (many.shared_bytes + 1024), device.shared_per_processor);
}

}  // namespace
}  // namespace credence::test
