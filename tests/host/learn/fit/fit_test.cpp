// What `fit` promises about a run: its bits, its stops and its errors.
#include <algorithm>
#include <array>

#include "host/learn/checkpoint/checkpoint.hpp"
#include "host/learn/fit/folds.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"
#include "tests/support/samples.hpp"

namespace credence {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(Fit, GivesOneFileOnOneThreadAndOnTwo) {
  const ReplayBuffer data = test::swing({});
  FitOptions options = test::brief_fit({16, 16}, 150);
  options.training.components = 3;
  options.training.batch = 128;
  const std::string alone = test::saved(fit(data, options));
  options.compute.threads = 2;
  EXPECT_TRUE(alone == test::saved(fit(data, options)));
  options.seed = 2;
  EXPECT_FALSE(alone == test::saved(fit(data, options)));
}

TEST(Fit, ResumesThroughAFileToTheSameBitsFromAnyStage) {
  const ReplayBuffer data = test::swing({.steps = 20});
  FitOptions options = test::brief_fit({4}, 1200);
  options.training = {
      .particles = 4, .batch = 8, .steps = 1200, .components = 2, .prior = Prior::max_entropy};
  const test::Scratch scratch;
  int calls = 0, stops = 0;
  const ProgressCallback stop_often = [&](const Progress&) { return ++calls % 250 != 0; };
  Posterior posterior = fit(data, options, stop_often);
  for (; !posterior.summary().finished; ++stops) {
    posterior.save(scratch.path("model"));
    posterior = resume(Posterior::load(scratch.path("model")), data, options.compute, stop_often);
  }
  EXPECT_EQ(stops, 9);
  EXPECT_TRUE(test::saved(posterior) == test::saved(fit(data, options)));
}

TEST(Fit, ResumesOnlyAStoppedFitOnItsOwnData) {
  const FitOptions options = test::brief_fit({4}, 10);
  const ReplayBuffer data = test::wave(50, 0.1, 1);
  const Posterior stopped = fit(data, options, [](const Progress&) { return false; });
  EXPECT_REFUSED(resume(stopped, test::wave(50, 0.1, 2)), "same data");
  EXPECT_REFUSED(resume(fit(data, options), data), "nothing to resume");
}

TEST(Fit, ObeysWhatIsStatedAndReportsItsProgress) {
  FitOptions options = test::brief_fit({8}, 300);
  options.training.temperature = 0.5;
  std::vector<Progress> seen;
  const Summary summary = fit(test::wave(100, 0.1, 1), options, [&](const Progress& progress) {
                            seen.push_back(progress);
                            return true;
                          }).summary();
  ASSERT_EQ(seen.size(), 300);
  EXPECT_EQ(summary.steps, 300);
  EXPECT_EQ(summary.rows, 100);
  EXPECT_EQ(summary.evaluations, 2 * 300 * 2 * 32);  // the network and the linear baseline
  EXPECT_EQ(seen.back().temperature, 0.5);
  EXPECT_EQ(seen.back().fraction, 1);
  EXPECT_GT(seen.back().elbo, seen.front().elbo);
  EXPECT_EQ(summary.curve.back().elbo, seen.back().elbo);
}

TEST(Fit, ReportsTheVarianceThatSeparatesTheEstimators) {
  const auto variance = [](Estimator estimator) {
    FitOptions options = test::brief_fit({8}, 200);
    options.training.estimator = estimator;
    double last = 0;
    (void)fit(test::wave(100, 0.1, 1), options,
              [&](const Progress& progress) { return (last = progress.gradient_variance) >= 0; });
    return last;
  };
  const double per_unit = variance(Estimator::per_unit);
  EXPECT_GT(per_unit, 0);
  EXPECT_GT(variance(Estimator::plain), 100 * per_unit);
}

TEST(Fit, SaysWhenItDiverges) {
  for (const double rate : {5.0, 1e6}) {
    FitOptions options = test::brief_fit({8, 8}, 300);
    options.training.learning_rate = rate;
    EXPECT_THAT([&] { (void)fit(test::wave(100, 0.1, 1), options); },
                ThrowsMessage<Error>(HasSubstr("diverged")));
  }
}

TEST(Fit, RefusesOptionsThatConflict) {
  const ReplayBuffer data = test::wave(10, 0.1, 1);
  EXPECT_REFUSED(fit(data, {.training = {.particles = 5}}), "even count of at least 2");
  EXPECT_REFUSED(fit(data, {.training = {.estimator = Estimator::per_unit, .particles = 2}}),
                 "even count of at least 4");
  EXPECT_REFUSED(fit(data, {.training = {.family = Family::mean_field, .components = 2}}), "one component");
  EXPECT_REFUSED(fit(data, {.training = {.prior = Prior::uniform, .prior_sd = 1}}), "has no sd");
  EXPECT_REFUSED(fit(data, {{.noise = Noise::constant}, {.prior = Prior::max_entropy}}), "per-input noise");
  EXPECT_REFUSED(fit(data, {.training = {.temperature = 0}}), "temperature");
  EXPECT_REFUSED(fit(ReplayBuffer(data.columns())), "no rows");
  EXPECT_REFUSED(fit({fit(data, test::brief_fit({4}, 1))}, data, {.components = 3}), "has 1 components");
}

TEST(Fit, AdvisesPathwiseForAWideNetwork) {
  const ReplayBuffer data = test::wave(10, 0.1, 1);
  const auto warnings = [&](int width, Estimator estimator) {
    FitOptions options = test::brief_fit({width, width}, 1);
    options.training.estimator = estimator;
    return fit(data, options).summary().warnings;
  };
  EXPECT_THAT(warnings(200, Estimator::per_unit), Contains(HasSubstr("pathwise")));
  EXPECT_TRUE(warnings(64, Estimator::per_unit).empty());
  EXPECT_TRUE(warnings(200, Estimator::tangent).empty());
}

TEST(Fit, GoingOnKeepsTheStandardiserAndTheOptimiser) {
  const FitOptions options = test::brief_fit({8}, 100);
  ReplayBuffer data = test::wave(100, 0.1, 1);
  const Posterior first = fit(data, options);
  data.append(test::wave(100, 0.1, 2, 50, 60));
  TrainingOptions gently = options.training;
  gently.learning_rate = 1e-9;
  const Posterior second = fit({first}, data, gently, 1, options.compute);
  const std::array x{0.5};
  EXPECT_NEAR(second.predict({.action = x}, test::kCpuDraws).mean[0],
              first.predict({.action = x}, test::kCpuDraws).mean[0], 1e-5);
  EXPECT_EQ(detail::checkpoint_of(second).training[0].step, 200);
  EXPECT_THAT(second.summary().warnings, Contains(HasSubstr("100 of 200 rows")));
}

TEST(Fit, GoingOnKeepsTheTemperatureAndTheScheduleUnlessToldOtherwise) {
  const ReplayBuffer data = test::wave(100, 0.1, 1);
  FitOptions options = test::brief_fit({4}, 10);
  options.training.temperature = 0.37;
  options.training.schedule = Schedule::power(0.7);
  const Posterior first = fit(data, options);
  const auto after = [&](const Start& start, const Schedule& schedule) {
    return fit(start, data, {.steps = 10, .schedule = schedule}, 1, options.compute).summary();
  };
  const TrainingOptions kept = after({first}, {}).training;
  EXPECT_EQ(std::tuple(kept.temperature, kept.schedule.kind, kept.schedule.parameter),
            std::tuple(0.37, Schedule::Kind::power, 0.7));
  const TrainingOptions changed = after({first, false, true}, Schedule::bayes()).training;
  EXPECT_NE(changed.temperature, 0.37);
  EXPECT_EQ(changed.schedule.kind, Schedule::Kind::bayes);

  options.training.schedule = Schedule::custom([](const SchedulePoint&) { return 2.0; });
  EXPECT_THAT(after({fit(data, options)}, {}).warnings, Contains(HasSubstr("not carried over")));
}

TEST(Fit, GoingOnWithAnotherEstimatorTakesThatOnesDefaults) {
  const ReplayBuffer data = test::wave(100, 0.1, 1);
  const auto after = [&](const Posterior& start, Estimator estimator) {
    return fit({start}, data, {.estimator = estimator, .steps = 10}, 1, test::kOneCpuThread);
  };
  const auto settings = [](const Posterior& posterior) {
    const TrainingOptions training = posterior.summary().training;
    return std::tuple(*training.particles, *training.optimizer, *training.learning_rate);
  };
  FitOptions options = test::brief_fit({4}, 10);
  const Posterior first = fit(data, options), second = after(first, Estimator::per_unit);
  EXPECT_EQ(settings(second), std::tuple(8, Optimizer::adam, 0.01));
  EXPECT_EQ(settings(after(second, Estimator::tangent)), settings(first));
  options.training.particles = 6;
  options.training.learning_rate = 0.003;
  EXPECT_EQ(settings(after(fit(data, options), Estimator::per_unit)), std::tuple(6, Optimizer::adam, 0.003));
}

TEST(Folds, HoldOutWholeEpisodesOrElseBlocks) {
  for (const int episodes : {1, 3, 10}) {
    const ReplayBuffer data = test::swing({.episodes = episodes, .steps = 50});
    std::vector<int> times_held_out(data.size());
    for (const detail::Fold& fold : detail::make_folds(data)) {
      EXPECT_EQ(fold.training.size() + fold.held_out.size(), data.size());
      EXPECT_EQ(fold.held_out.size(), episodes == 3 ? 50 : data.size() / 5);
      const std::size_t piece = episodes == 1 ? 5 : 50;
      for (std::size_t i = 0; i < fold.held_out.size(); ++i) {
        EXPECT_EQ(fold.held_out[i] % piece, i % piece);
        ++times_held_out[fold.held_out[i]];
      }
    }
    EXPECT_EQ(std::ranges::max(times_held_out), 1);
  }
}

}  // namespace
}  // namespace credence
