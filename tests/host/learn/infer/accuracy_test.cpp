#include <numbers>

#include "bench/posteriordb/posteriors.hpp"
#include "kernels/common/random.hpp"
#include "tests/host/learn/infer/targets.hpp"
#include "tests/support/files.hpp"

namespace credence::test {
namespace {

const InferOptions kSerial{.seed = 1, .compute = {.threads = 1}};

InferOptions serial(Family family) {
  InferOptions options = kSerial;
  options.family = family;
  return options;
}

TEST(Infer, AddsTheJacobianOfEachConstraint) {
  // N(2, 0.5²), Gamma(3, rate 2), 1 + 4 Beta(2, 5), and 1 − Exponential(1).
  const Inference fit = infer(
      {real("offset"), positive("mass"), bounded("share", 1, 5), bounded("debt", -HUGE_VAL, 1)},
      [](Theta t) {
        return -2 * square(t[0] - 2) + 2 * std::log(t[1]) - 2 * t[1] + std::log(t[2] - 1) +
               4 * std::log(5 - t[2]) + t[3];
      },
      kSerial);
  expect_moments(fit, {2, 1.5, 1 + 8.0 / 7, 0}, {0.5, std::sqrt(0.75), 4 * std::sqrt(10.0 / 392), 1});
  EXPECT_NEAR(fit.quantile("debt", 0.5), 1 - std::log(2), 0.08);
}

TEST(Infer, IsExactOnAGaussian) {
  const Inference fit = infer(reals(2), Chain{{1, -2}, {2, 3}, 0.6}, kSerial);
  EXPECT_NEAR(fit.elbo(), std::log(2 * std::numbers::pi * 2 * 3 * 0.8), 1e-9);
  EXPECT_NEAR(fit.mean("1"), -2, 1e-9);
  EXPECT_NEAR(fit.correlation("0", "1"), 0.6, 0.06);
  EXPECT_NEAR(fit.quantile("0", 0.95), 1 + 2 * 1.645, 0.25);
  EXPECT_EQ(fit.draws("0").size(), 4000);
  EXPECT_EQ(fit.failures(), 0);
  EXPECT_THAT(fit.warnings(), ::testing::IsEmpty());
}

TEST(Infer, NeedsNoTuningForScalesOrCorrelations) {
  for (const Chain& target :
       {Chain{{5, -3, 40}, {1e-3, 1, 1e3}, 0}, Chain{{5, -3, 4, 1}, {1, 1, 1, 1}, 0.999},
        Chain{{1000, 1e6, -7, 0.1}, {1e-3, 1e3, 1, 1e-3}, -0.999},
        Chain{{1e5, -1e5, 1e5}, {1e-6, 1e6, 1}, 0.9999}}) {
    const Inference fit = infer(reals(target.mean.size()), target, kSerial);
    expect_moments(fit, target.mean, target.sd);
    EXPECT_NEAR(fit.correlation("0", "1"), target.correlation, 0.1 * (1 - square(target.correlation)));
    EXPECT_LE(fit.evaluations(), 50'000);
  }
}

TEST(Infer, ScalesPastTheRegression_Long) {
  Chain target{.correlation = 0.95};
  for (int j = 0; j < 40; ++j) target.mean.push_back(j - 20), target.sd.push_back(std::pow(10, j % 5 - 2));
  expect_moments(infer(reals(40), target, kSerial), target.mean, target.sd);
}

TEST(Infer, MeanFieldHasTheConditionalSds) {
  const Inference fit = infer(reals(2), Chain{{1, 2}, {1, 1}, 0.6}, serial(Family::mean_field));
  EXPECT_NEAR(fit.elbo(), std::log(2 * std::numbers::pi * 0.8 * 0.8), 0.06);
}

TEST(Infer, CorrectsHeavyTailsFromAFarStart) {
  const Inference fit = infer(
      reals(1), [](Theta t) { return -4 * std::log1p(square(t[0] - 1e4) / 7); }, kSerial);
  EXPECT_TRUE(fit.weighted());
  expect_moments(fit, {1e4}, {std::sqrt(7.0 / 5)});
}

TEST(Infer, AveragesOutANoisySimulator) {
  const Chain target{{3, -1}, {0.1, 2}, 0.8};
  const Inference fit = infer(
      reals(2),
      [&](Theta t, const Call& call) { return target(t) + 4 * detail::Random({call.seed}).normal(); },
      kSerial);
  EXPECT_FALSE(fit.weighted());
  expect_moments(fit, target.mean, target.sd);
}

TEST(Infer, StaysInsideWallsThatWereNotDeclared) {
  const double variance = 1 - 2 / std::numbers::pi;
  expect_moments(infer(
                     reals(1), [](Theta t) { return t[0] > 0 ? -square(t[0]) / 2 : -HUGE_VAL; }, kSerial),
                 {std::sqrt(1 - variance)}, {std::sqrt(variance)});
  expect_moments(infer(
                     reals(1), [](Theta t) { return std::abs(t[0] - 0.3) < 1 ? 0 : NAN; }, kSerial),
                 {0.3}, {std::sqrt(1.0 / 3)});
  expect_moments(infer(
                     reals(1), [](Theta t) { return t[0] > 50 ? -square(t[0] - 60) / 2 : NAN; }, kSerial),
                 {60}, {1});
}

double two_modes(Theta t) {
  return std::log(0.3 * std::exp(-square(t[0] + 5) / 2) + 0.7 * std::exp(-square(t[0] - 5) / 2));
}

TEST(Infer, TakesTheHigherModeAndWarns) {
  const Inference fit = infer(reals(1), two_modes, kSerial);
  expect_moments(fit, {5}, {1});
  EXPECT_THAT(fit.warnings(), warns_of("the starts disagree"));
}

TEST(Infer, AMixtureCoversBothModes) {
  expect_moments(infer(reals(1), two_modes, serial(Family::mixture)), {2}, {std::sqrt(22.0)});
}

TEST(Infer, AGuessChoosesTheMode) {
  expect_moments(infer({real("x", -4)}, two_modes, {.starts = 1}), {-5}, {1});
}

TEST(Infer, AFlowHasUnderAFifthOfTheGaussiansDivergenceOnABanana_Long) {
  // x ~ N(0, 1) and y ~ N(x², 0.5²), normalised, so that KL = −ELBO. The best Gaussian has var(y) = 0.25 and
  // var(x) = v with 16 v² + v = 1, and its KL is (v − 1 − log v) / 2 + 4 v².
  const auto banana = [](Theta t) {
    return -square(t[0]) / 2 - 2 * square(t[1] - square(t[0])) - std::log(std::numbers::pi);
  };
  const double v = (std::sqrt(65.0) - 1) / 32, best = (v - 1 - std::log(v)) / 2 + 4 * v * v;
  EXPECT_NEAR(-infer(reals(2), banana, kSerial).elbo(), best, 0.1);
  const Inference flow = infer(reals(2), banana, serial(Family::flow));
  EXPECT_TRUE(flow.converged());
  EXPECT_NEAR(-flow.elbo(), 0, best / 5);
  std::printf("KL: the best Gaussian %.4f, the flow %.4f\n", best, -flow.elbo());
}

TEST(Infer, WarnsOfTailsThatQMisses) {
  const Inference fit = infer(
      reals(1), [](Theta t) { return -std::log1p(square(t[0])); }, kSerial);
  EXPECT_GT(fit.pareto_k(), 0.7);
  EXPECT_THAT(fit.warnings(), warns_of("Pareto k"));
}

TEST(Infer, TemperatureWidensThePosteriorAndAnnealingEndsAtIt) {
  const Chain target{{3}, {1}};
  expect_moments(infer(reals(1), target, {.temperature = 4}), {3}, {2});
  expect_moments(infer(reals(1), target, {.schedule = Schedule::anneal(100)}), {3}, {1});
}

TEST(Infer, MinibatchesGiveThePosteriorOfAllTheRows) {
  ReplayBuffer data(Columns::regression(1, 1));
  detail::Random random({4});
  double xx = 25, xy = 0;  // the prior is N(0, 0.2²)
  for (int i = 0; i < 100; ++i) {
    const std::array x{random.normal()}, y{2 * x[0] + random.normal()};
    data.append(x, y);
    xx += x[0] * x[0], xy += x[0] * y[0];
  }
  for (const int batch : {1, 30, 100}) {
    const Inference fit = infer(
        reals(1), data,
        [](Theta t, const Row& row, const Call&) {
          return -square(row.targets[0] - t[0] * row.action[0]) / 2;
        },
        [](Theta t) { return -square(t[0] / 0.2) / 2; }, {.batch = batch, .compute = {.threads = 1}});
    expect_moments(fit, {xy / xx}, {1 / std::sqrt(xx)});
    EXPECT_EQ(fit.pareto_k(), 0) << "q itself should be exact, without the help of weights";
  }
}

TEST(Infer, MinibatchesConvergeWithSeveralParameters) {
  constexpr int kDim = 6, kEach = 50;
  ReplayBuffer data(Columns::regression(1, 1));
  detail::Random random({5});
  std::vector<double> means(kDim);
  for (int i = 0; i < kDim * kEach; ++i) {
    const double y = i % kDim + random.normal();
    data.append(std::array{1.0 * (i % kDim)}, std::array{y});
    means[i % kDim] += y / kEach;
  }
  const auto log_likelihood = [](Theta t, const Row& row, const Call&) {
    return -square(row.targets[0] - t[static_cast<int>(row.action[0])]) / 2;
  };
  const Inference fit =
      infer(reals(kDim), data, log_likelihood, {}, {.batch = 32, .compute = {.threads = 1}});
  EXPECT_TRUE(fit.converged()) << fit.reason();
  expect_moments(fit, means, std::vector<double>(kDim, 1 / std::sqrt(kEach)));
}

class Posteriordb : public ::testing::TestWithParam<const char*> {};

TEST_P(Posteriordb, MatchesTheReferenceDraws) {
  SKIP_WITHOUT_DATA("posteriordb");
  const bench::ReferencePosterior posterior = bench::load_posterior(data_path("posteriordb"), GetParam());
  const Inference fit = infer(posterior.parameters, posterior.log_density, kSerial);
  const bench::Accuracy accuracy = bench::accuracy_of(fit, posterior);
  EXPECT_TRUE(fit.converged());
  EXPECT_TRUE(accuracy.passes()) << accuracy.mean_error << " sd on a mean, " << accuracy.sd_error
                                 << " on an sd";
  EXPECT_LE(fit.evaluations(), 50'000);
}

INSTANTIATE_TEST_SUITE_P(Infer, Posteriordb,
                         ::testing::Values("kidiq", "arma11", "garch11", "eight_schools", "lotka_volterra"));

}  // namespace
}  // namespace credence::test
