// Bayesian linear regression with known noise, where the posterior is known exactly.
#include <gtest/gtest.h>

#include <array>

#include "host/model/network/state.hpp"
#include "kernels/common/random.hpp"
#include "tests/support/samples.hpp"

namespace credence {
namespace {

constexpr double kNoise = 0.5, kPriorSd = 0.3;

FitOptions conjugate_fit(double noise, double prior_sd, int batch, std::size_t steps) {
  return {.model = {.hidden = {}, .noise_scale = noise, .standardize = false},
          .training = {.batch = batch, .steps = steps, .prior_sd = prior_sd, .temperature = 1},
          .seed = 1,
          .compute = test::kOneCpuThread};
}

/// Two inputs, orthogonal to each other and to the bias unless `lean` tilts the second towards the first.
ReplayBuffer design(int rows, double slope, double lean = 0) {
  detail::Random random({static_cast<std::uint64_t>(rows), detail::Purpose::simulation});
  ReplayBuffer data(Columns::regression(2, 1));
  for (int row = 0; row < rows; ++row) {
    const double first = row % 2 == 0 ? 1 : -1, second = (row % 4 < 2 ? 2 : -2) + lean * first;
    data.append(std::array{first, second},
                std::array{slope * first - second + 0.5 + kNoise * random.normal()});
  }
  return data;
}

struct Exact {
  std::array<double, 3> mean{}, sd{};
};

/// The mean of prior × likelihood^(1/β), by Gauss-Seidel, and the best mean-field sds: exact for orthogonal
/// inputs.
Exact exact_posterior(const ReplayBuffer& data, double temperature, double prior_sd = kPriorSd) {
  std::array<std::array<double, 3>, 3> precision{};
  std::array<double, 3> pull{};
  for (std::size_t row = 0; row < data.size(); ++row) {
    const std::array x{data[row].action[0], data[row].action[1], 1.0};
    for (int k = 0; k < 3; ++k) {
      pull[k] += x[k] * data[row].targets[0] / (temperature * kNoise * kNoise);
      for (int l = 0; l < 3; ++l) precision[k][l] += x[k] * x[l] / (temperature * kNoise * kNoise);
    }
  }
  Exact exact;
  for (int sweep = 0; sweep < 300; ++sweep) {
    const int k = sweep % 3, a = (k + 1) % 3, b = (k + 2) % 3;
    const double diagonal = precision[k][k] + 1 / (prior_sd * prior_sd);
    exact.mean[k] = (pull[k] - precision[k][a] * exact.mean[a] - precision[k][b] * exact.mean[b]) / diagonal;
    exact.sd[k] = 1 / std::sqrt(diagonal);
  }
  return exact;
}

void expect_posterior(const Posterior& posterior, const Exact& exact) {
  const detail::MeanField& q = detail::state_of(posterior).groups[0].q;
  for (std::size_t k = 0; k < q.mean.size(); ++k) {
    EXPECT_NEAR(q.mean[k], exact.mean[k], 0.25 * exact.sd[k]) << "weight " << k;
    EXPECT_NEAR(std::exp(q.log_sd[k]) / exact.sd[k], 1, 0.15) << "weight " << k;
  }
}

TEST(ClosedForm, TheMinibatchScaleIsAppliedOnce) {
  ReplayBuffer data(Columns::regression(0, 1));
  for (int row = 0; row < 100; ++row) data.append({}, std::array{1.0});
  for (const int batch : {1, 10, 100}) {
    SCOPED_TRACE(batch);
    expect_posterior(fit(data, conjugate_fit(1, 1, batch, 4000)), {{100.0 / 101}, {std::sqrt(1.0 / 101)}});
  }
}

TEST(ClosedForm, IsReachedWhateverTheBatchSize_Long) {
  const ReplayBuffer data = design(64, 2);
  for (const int batch : {1, 8, 64, 1000}) {
    SCOPED_TRACE(batch);
    expect_posterior(fit(data, conjugate_fit(kNoise, kPriorSd, batch, batch == 1 ? 40000 : 8000)),
                     exact_posterior(data, 1));
  }
}

// A fit starts at the exact mean, so here each estimator has to travel there from the posterior of other
// data.
TEST(ClosedForm, IsReachedFromElsewhereByEachEstimator_Long) {
  FitOptions options = conjugate_fit(kNoise, kPriorSd, 32, 500);
  const Posterior elsewhere = fit(design(32, -1), options);
  const ReplayBuffer data = design(32, 2, 1.5);
  options.training.steps = 12000;
  for (const auto estimator :
       {Estimator::baseline, Estimator::antithetic, Estimator::per_unit, Estimator::pathwise}) {
    SCOPED_TRACE(static_cast<int>(estimator));
    options.training.estimator = estimator;
    expect_posterior(fit({elsewhere}, data, options.training, 1, options.compute), exact_posterior(data, 1));
  }
}

TEST(ClosedForm, EachScheduleGivesItsTemperedPosterior) {
  const ReplayBuffer data = design(64, 2);
  const auto by_rows = [](const SchedulePoint& point) { return static_cast<double>(point.rows) / 16; };
  const std::vector<std::pair<Schedule, double>> cases{{Schedule::bayes(), 1},
                                                       {Schedule::power(0.5), 8},
                                                       {Schedule::anneal(50), 1},
                                                       {Schedule::custom(by_rows), 4}};
  for (const auto& [schedule, factor] : cases) {
    SCOPED_TRACE(static_cast<int>(schedule.kind));
    FitOptions options = conjugate_fit(kNoise, kPriorSd, 32, 6000);
    options.training.temperature = 2;
    options.training.schedule = schedule;
    expect_posterior(fit(data, options), exact_posterior(data, 2 * factor));
  }
}

TEST(ClosedForm, AnnealingPassesThroughItsHotPosterior_Long) {
  const ReplayBuffer data = design(64, 2);
  FitOptions options = conjugate_fit(kNoise, kPriorSd, 64, 1'000'000);
  options.training.schedule = Schedule::anneal(20);
  options.training.particles = 256;
  options.training.learning_rate = 0.004;
  expect_posterior(fit(data, options, [](const Progress& progress) { return progress.step < 4000; }),
                   exact_posterior(data, 20));
}

TEST(ClosedForm, AUniformPriorGivesLeastSquares) {
  const ReplayBuffer data = design(64, 2);
  FitOptions options = conjugate_fit(kNoise, 1, 32, 4000);
  options.training.prior = Prior::uniform;
  options.training.prior_sd.reset();
  expect_posterior(fit(data, options), exact_posterior(data, 1, 1e9));
}

TEST(ClosedForm, APosteriorAsThePriorEqualsOneFitOnAllTheData) {
  const FitOptions options = conjugate_fit(kNoise, kPriorSd, 32, 6000);
  ReplayBuffer all = design(32, 2);
  const Posterior first = fit(all, options);
  const ReplayBuffer later = design(64, 1.7);
  all.append(later);
  expect_posterior(fit({first, true}, later, options.training, 1, options.compute), exact_posterior(all, 1));
}

TEST(ClosedForm, ALearnerFollowsItsDataAsItGrowsAndForgets) {
  ReplayBuffer first(Columns::regression(2, 1), 96);
  first.append(design(32, 2));
  Learner learner(first, conjugate_fit(kNoise, kPriorSd, 32, 1));
  for (const ReplayBuffer& more : {design(64, 1.5), design(80, -1)}) {
    first.append(more);
    learner.append(more);
    learner.train(8000);
    EXPECT_EQ(learner.rows(), 96);
    expect_posterior(learner.posterior(), exact_posterior(first, 1));
  }
}

TEST(ClosedForm, PredictionsHaveTheExactMeanAndSpread) {
  const ReplayBuffer data = design(64, 2);
  const Exact exact = exact_posterior(data, 1);
  const Prediction at = fit(data, conjugate_fit(kNoise, kPriorSd, 64, 4000))
                            .predict({.action = std::array{3.0, -1.0}}, test::kCpuDraws);
  const double sd = std::hypot(3 * exact.sd[0], exact.sd[1], exact.sd[2]);
  EXPECT_NEAR(at.mean[0], 3 * exact.mean[0] - exact.mean[1] + exact.mean[2], 0.25 * sd);
  EXPECT_NEAR(at.model_sd[0] / sd, 1, 0.15);
  EXPECT_NEAR(at.noise_sd[0], kNoise, 1e-6);
}

}  // namespace
}  // namespace credence
