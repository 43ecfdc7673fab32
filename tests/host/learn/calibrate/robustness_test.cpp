#include <credence/error.hpp>

#include <gmock/gmock.h>

#include <future>
#include <stdexcept>

#include "tests/host/learn/calibrate/spring.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/thread_rank.hpp"

namespace credence::test {
namespace {

TEST(Calibrate, GivesOneResultOnAnyThreadsAndRanksAndInBatches) {
  const Log log = spring_log({}, 80);
  const auto draws_with = [&](const SimulatorSpec& simulator, int threads, Cluster* cluster) {
    CalibrateOptions options = kQuick;
    options.compute = {.threads = threads, .cluster = cluster};
    return calibrate(simulator, kSpringParameters, log, options).parameters[0].draws;
  };
  const std::vector<double> alone = draws_with({run_spring}, 1, nullptr);
  const auto batch = [](std::span<SimulatorRun> runs) { std::ranges::for_each(runs, run_spring); };
  ThreadRank::Shared shared;
  ThreadRank first(shared, 0), second(shared, 1);
  auto other =
      std::async(std::launch::async, [&] { return draws_with({.simulate_batch = batch}, 1, &second); });
  EXPECT_EQ(draws_with({run_spring}, 3, &first), alone);
  EXPECT_EQ(other.get(), alone);
}

TEST(Calibrate, FailuresCostOnlyTheirParticles) {
  int calls = 0;
  const auto fragile = [&](SimulatorRun& run) {
    if (run.parameters[0] > 2) throw std::runtime_error("too heavy");
    if (run.parameters[1] > 20 || ++calls % 17 == 0) return;
    run_spring(run);
  };
  const Log log = spring_log();
  const Calibration whole = calibrate({run_spring}, kSpringParameters, log, kQuick);
  const Calibration found = calibrate({fragile}, kSpringParameters, log, kQuick);
  EXPECT_EQ(whole.failures, 0U);
  EXPECT_GT(found.failures, 20U);
  EXPECT_TRUE(found.converged);
  EXPECT_NE(warning_of(found, "failures"), nullptr);
  for (std::size_t i = 0; i < whole.parameters.size(); ++i) {
    EXPECT_NEAR(found.parameters[i].mean, whole.parameters[i].mean, 0.4 * whole.parameters[i].sd);
    EXPECT_NEAR(found.parameters[i].sd, whole.parameters[i].sd, 0.3 * whole.parameters[i].sd);
  }
}

TEST(Calibrate, GivesTheSimulatorsOwnErrorWhenAllFail) {
  const SimulatorSpec broken{[](SimulatorRun&) { throw std::runtime_error("no licence"); }};
  EXPECT_THAT([&] { (void)calibrate(broken, kSpringParameters, spring_log(), kQuick); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("no licence")));
}

TEST(Calibrate, RefusesWhatItCannotUse) {
  const Log log = spring_log();
  EXPECT_REFUSED(calibrate({}, kSpringParameters, log), "one of simulate and simulate_batch");
  EXPECT_REFUSED(calibrate({run_spring}, {positive("mass")}, log), "finite bounds");
  EXPECT_REFUSED(calibrate({run_spring}, kSpringParameters, log, {.angles = {"y"}}),
                 "not one of the observations");
  Log empty = log;
  std::ranges::fill(empty.obs[1], NAN);
  EXPECT_REFUSED(calibrate({run_spring}, kSpringParameters, empty), "'v' has no value");
  empty.obs[1].pop_back();
  EXPECT_REFUSED(calibrate({run_spring}, kSpringParameters, empty), "'v' has 199 rows");
  EXPECT_REFUSED(Calibration().simulate(log), "this model is empty");
}

}  // namespace
}  // namespace credence::test
