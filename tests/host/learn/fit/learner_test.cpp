#include <array>
#include <cmath>
#include <thread>

#include "kernels/common/random.hpp"
#include "tests/allocations/counter.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/samples.hpp"

namespace credence {
namespace {

TEST(Learner, RowsAppendedOneByOneTrainAsRowsGivenAtOnce) {
  const ReplayBuffer data = test::swing({.steps = 20, .timed = true});
  FitOptions options = test::brief_fit({8}, 1);
  options.model.history = 2;
  Learner given(data, options), appended(ReplayBuffer(data.columns()), options);
  EXPECT_REFUSED(appended.posterior(), "no posterior yet");
  for (std::size_t index = 0; index < data.size(); ++index) {
    const Row row = data[index];
    if (row.position == 0) appended.end_episode();
    appended.append({row.obs, row.action, row.next_obs, row.targets[0], row.dt});
  }
  given.train(50);
  appended.train(50);
  EXPECT_TRUE(test::saved(given.posterior()) == test::saved(appended.posterior()));
}

// The other thread is joined in the middle of a run, so this would hang if it had to wait for the run to end.
TEST(Learner, OtherThreadsAppendAndPredictDuringARun) {
  Learner learner(test::wave(50, 0.1, 1), test::brief_fit({8}, 1));
  const Posterior before = learner.posterior();
  const std::string bytes = test::saved(before);
  learner.train(20, [&](const Progress& progress) {
    std::jthread([&] {
      learner.append(std::array{0.5}, std::array{0.8});
      EXPECT_TRUE(
          std::isfinite(learner.posterior().predict({.action = std::array{0.5}}, test::kCpuDraws).mean[0]));
    }).join();
    EXPECT_EQ(progress.posterior().summary().rows, 49 + progress.step);
    return true;
  });
  EXPECT_EQ(learner.rows(), 70);
  EXPECT_TRUE(test::saved(before) == bytes);
  EXPECT_FALSE(test::saved(learner.posterior()) == bytes);
}

TEST(Learner, AShortRunDoesNotUndoALongOne) {
  const ReplayBuffer data = test::swing({.noise_sd = 1e-4});
  FitOptions options{
      .model = {.hidden = {16}}, .training = {.temperature = 0.1}, .compute = test::kOneCpuThread};
  options.training.components = 1;
  Learner learner(data, options);
  learner.train(1000);
  const auto score = [&](const Posterior& model) {
    return evaluate(model, data, test::kCpuDraws).log_likelihood;
  };
  const double settled = score(learner.posterior());
  constexpr double kJolt = 0.5;  // nats a row; the full rate costs more than ten times this
  EXPECT_GT(score(fit({learner.posterior()}, data, {.steps = 5}, 0, test::kOneCpuThread)), settled - kJolt);
  for (int run = 0; run < 3; ++run) {
    learner.train(5);
    EXPECT_GT(score(learner.posterior()), settled - kJolt);
  }
}

TEST(Learner, RefusesABadRowAndGoesOn) {
  Learner learner(test::wave(50, 0.1, 1), test::brief_fit({8}, 1));
  EXPECT_REFUSED(learner.append(std::array{std::nan("")}, std::array{0.0}), "nan in column 'x0'");
  learner.train(5);
  EXPECT_EQ(learner.posterior().summary().rows, 50);
}

TEST(Learner, AWholeStepAllocatesNothing) {
  FitOptions options = test::brief_fit({8}, 1);
  options.training.prior = Prior::max_entropy;
  Learner learner(test::swing({}), options);
  std::array<std::size_t, 2> counts{};
  learner.train(300, [&](const Progress& progress) {
    if (progress.step == 10 || progress.step == 300)
      counts.at(progress.step / 300) = test::allocation_count();
    return true;
  });
  EXPECT_EQ(counts[0], counts[1]);
}

/// y = slope · x, with little noise.
ReplayBuffer line(int rows, double slope) {
  detail::Random random({1, detail::Purpose::simulation});
  ReplayBuffer data(Columns::regression(1, 1));
  for (int row = 0; row < rows; ++row) {
    const double x = random.normal();
    data.append(std::array{x}, std::array{slope * x + 1e-3 * random.normal()});
  }
  return data;
}

double at_one(const Posterior& posterior) {
  return posterior.predict({.action = std::array{1.0}}, test::kCpuDraws).mean[0];
}

TEST(Learner, AStartKeepsItsSettingsAndItsLinearComponent) {
  FitOptions options = test::brief_fit({8}, 200);
  options.training.prior = Prior::max_entropy;
  options.training.temperature = 0.3;
  const Posterior start = fit(line(100, 2), options);
  const Posterior begun = Learner({start}, line(1, 0), {.particles = 4}, 0, test::kOneCpuThread).posterior();
  const TrainingOptions training = begun.summary().training;
  EXPECT_EQ(std::tuple(training.prior, training.temperature, training.batch, training.particles),
            std::tuple(Prior::max_entropy, 0.3, 32, 4));
  EXPECT_EQ(at_one(begun.linear_baseline()), at_one(start.linear_baseline()));

  const Learner as_prior({start, true}, line(1, 0), {}, 0, test::kOneCpuThread);
  EXPECT_EQ(as_prior.posterior().summary().training.prior, Prior::gaussian);
}

TEST(Learner, SaysWhichOptionsItCannotObey) {
  FitOptions options = test::brief_fit({8}, 70);
  EXPECT_THAT(Learner(test::swing({}), options).posterior().summary().warnings,
              ::testing::ElementsAre(::testing::HasSubstr("steps (70)")));
  options.training = {};
  EXPECT_THAT(Learner(test::swing({}), options).posterior().summary().warnings, ::testing::IsEmpty());
}

TEST(Learner, ALinearModelFollowsAChangeFarLargerThanItsFirstNoise) {
  FitOptions options = test::brief_fit({}, 1000);
  options.model.likelihood = Likelihood::gaussian;
  ReplayBuffer window(Columns::regression(1, 1), 100);
  window.append(line(100, 2));
  Learner learner(window, options);
  learner.train(300);
  const Posterior before = learner.posterior();
  learner.append(line(100, 3));
  learner.train(1000);
  EXPECT_NEAR(at_one(learner.posterior()), 3, 0.05);
  EXPECT_NEAR(at_one(fit({before}, line(100, 3), options.training, 0, options.compute)), 3, 0.05);
}

TEST(Learner, NoiseMayGrowPastTheRangeOfTheFirstTargets) {
  ReplayBuffer window(Columns::regression(1, 1), 400);
  window.append(test::wave(100, 0.1, 1));
  Learner learner(window, test::brief_fit({8}, 1));
  learner.append(test::wave(400, 20, 2));
  learner.train(3000);
  EXPECT_NEAR(learner.posterior().predict({.action = std::array{0.0}}, test::kCpuDraws).noise_sd[0], 20, 6);
}

}  // namespace
}  // namespace credence
