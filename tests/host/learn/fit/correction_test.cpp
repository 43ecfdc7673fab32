// The last stage of a fit, which corrects the drift of rollouts.
#include <cmath>

#include "host/model/network/state.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"
#include "tests/support/samples.hpp"

namespace credence {
namespace {

using test::noisy_lag;
using ::testing::Contains;
using ::testing::HasSubstr;

FitOptions corrected(std::vector<int> hidden, std::size_t steps, int horizon) {
  FitOptions options = test::brief_fit(std::move(hidden), steps);
  options.training.correction_horizon = horizon;
  return options;
}

TEST(Correction, RemovesMostOfTheDriftOfAOneStepFit) {
  const ReplayBuffer training = noisy_lag(2000, 1), held_out = noisy_lag(1000, 2);
  const auto error = [&](int horizon) {
    const Posterior posterior = fit(training, corrected({}, 1000, horizon));
    return evaluate_horizon(posterior, held_out, 40, {.count = 64, .compute = test::kOneCpuThread}).rmse[0];
  };
  // The true system is off by the sensor's noise at the end, and by what is left of that at the start.
  const double best = test::kLagSensorSd * std::hypot(1, std::pow(0.98, 40));
  const double excess = error(0) - best;
  EXPECT_GT(excess, best);
  // Some drift stays, since the score one step ahead counts too.
  EXPECT_LT(error(32) - best, excess / 2);
}

TEST(Correction, MovesAllComponentsAlikeAndKeepsTheirSpread) {
  const ReplayBuffer data = noisy_lag(300, 1);
  FitOptions options = corrected({4}, 200, 16);
  options.training.components = 2;
  const Posterior after = fit(data, options);
  options.training.correction_horizon = 0;
  const Posterior before = fit(data, options);
  const auto &from = detail::state_of(before).groups[0].q, &to = detail::state_of(after).groups[0].q;
  EXPECT_EQ(from.log_sd, to.log_sd);
  int moved = 0;
  for (std::size_t k = 0, other = from.weights(); other < from.mean.size(); ++k, ++other) {
    EXPECT_NEAR(to.mean[k] - from.mean[k], to.mean[other] - from.mean[other], 1e-5);
    moved += to.mean[k] != from.mean[k] ? 1 : 0;
  }
  EXPECT_EQ(moved, 3);  // the path's weights from the level and the inflow, and its bias
}

TEST(Correction, ResumesToTheSameBitsOnAnotherThreadCount) {
  const ReplayBuffer data = test::swing({.steps = 20, .timed = true});
  FitOptions options = corrected({4}, 20, 8);
  options.model.history = 1;
  options.model.angles = {"angle"};
  const test::Scratch scratch;
  const ProgressCallback stop = [](const Progress& progress) { return progress.stage != "correct"; };
  Posterior posterior = fit(data, options, stop);
  int stops = 0;
  for (; !posterior.summary().finished; ++stops) {
    posterior.save(scratch.path("model"));
    posterior = resume(Posterior::load(scratch.path("model")), data, {BackendKind::cpu, 2}, stop);
  }
  EXPECT_EQ(stops, 6);
  EXPECT_TRUE(test::saved(posterior) == test::saved(fit(data, options)));
}

TEST(Correction, FollowsAFlowAndEndsTheProgress) {
  FitOptions options = corrected({2}, 10, 8);
  options.training.family = Family::flow;
  options.training.particles = 8;
  std::vector<std::string> stages;
  double fraction = 0;
  (void)fit(noisy_lag(60, 1), options, [&](const Progress& progress) {
    if (progress.step == 1) stages.emplace_back(progress.stage);
    EXPECT_GT(progress.fraction, fraction);
    fraction = progress.fraction;
    return true;
  });
  EXPECT_THAT(stages, ::testing::ElementsAre("train", "flow", "correct"));
  EXPECT_EQ(fraction, 1);
}

TEST(Correction, IsMadeOnlyOnRequest) {
  FitOptions options = test::brief_fit({4}, 1);
  options.model.history = 1;
  options.training.temperature.reset();
  EXPECT_EQ(fit(noisy_lag(40, 1), options).summary().training.correction_horizon, 0);
}

TEST(Correction, SaysWhenThereAreTooFewRows) {
  const Summary summary = fit(noisy_lag(3, 1), corrected({4}, 5, 8)).summary();
  EXPECT_TRUE(summary.finished);
  EXPECT_THAT(summary.warnings, Contains(HasSubstr("rollouts are not corrected")));
}

TEST(Correction, CopesWithEpisodesOfOneRowAndAnObservationAtRest) {
  const ReplayBuffer data =
      test::with_observations(test::swing({.episodes = 40, .steps = 1}), [](auto& obs) { obs[0] = 7; });
  const Evaluation scores = evaluate(fit(data, corrected({4}, 100, 64)), data, test::kCpuDraws);
  const Evaluation plain = evaluate(fit(data, corrected({4}, 100, 0)), data, test::kCpuDraws);
  EXPECT_GT(scores.log_likelihood, plain.log_likelihood - 0.1);
}

TEST(Correction, RefusesWhatItCannotDo) {
  EXPECT_REFUSED(fit(test::wave(50, 0.1, 1), corrected({4}, 1, 8)), "needs transitions");
  EXPECT_REFUSED(fit(noisy_lag(50, 1), corrected({4}, 1, -1)), "correction horizon");
  EXPECT_REFUSED(fit(noisy_lag(50, 1), corrected({4}, 1, limits::kCorrectionHorizon + 1)), "1024");
  Columns wide;
  for (int j = 0; j < 46; ++j) wide.obs.push_back("x" + std::to_string(j));
  ReplayBuffer data(wide);
  const std::vector<double> obs(46);
  data.append({obs, {}, obs});
  EXPECT_REFUSED(fit(data, corrected({4}, 1, 8)), "this has 2162");
}

}  // namespace
}  // namespace credence
