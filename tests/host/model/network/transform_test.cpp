#include <array>
#include <numbers>

#include "host/model/network/linear_fit.hpp"
#include "host/model/network/model.hpp"
#include "host/model/network/standardise.hpp"
#include "kernels/common/random.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/samples.hpp"

namespace credence::detail {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::Pointwise;

EncodedRows encode_all(const ReplayBuffer& data, const ModelOptions& options, Scaling scaling) {
  Transform transform(data.columns(), options);
  standardise(transform, data, scaling);
  EncodedRows rows;
  std::vector<double> work;
  for (std::size_t row = 0; row < data.size(); ++row) transform.encode(data, row, rows, work);
  return rows;
}

void expect_same_rows(const EncodedRows& a, const EncodedRows& b, float tolerance) {
  EXPECT_THAT(a.inputs, Pointwise(FloatNear(tolerance), b.inputs));
  EXPECT_THAT(a.targets, Pointwise(FloatNear(tolerance), b.targets));
}

TEST(Transform, LaysOutAnglesChoicesHistoryAndRates) {
  ReplayBuffer data({.obs = {"q", "v"}, .action = {"a"}, .reward = "r", .action_choices = 2, .time = "t"});
  const double pi = std::numbers::pi;
  data.append({std::array{0.0, 5.0}, std::array{0.0}, std::array{pi / 2, 6.0}, 7, 0.5});
  data.append({std::array{pi / 2, 6.0}, std::array{1.0}, std::array{pi / 2 + 0.1 - 2 * pi, 8.0}, 9, 0.25});
  const EncodedRows rows = encode_all(data, {.angles = {"q"}, .history = 1}, Scaling::none);
  EXPECT_THAT(std::vector(rows.inputs.begin() + 10, rows.inputs.end()),
              Pointwise(FloatNear(1e-6F), std::vector<float>{1, 0, 6, 0, 1, 5, 0, 1, 1, 0}));
  EXPECT_THAT(std::vector(rows.targets.begin() + 3, rows.targets.end()),
              Pointwise(FloatNear(1e-6F), std::vector<float>{0.4, 8, 9}));
}

TEST(Transform, ALargeOffsetCostsNoPrecision) {
  const ReplayBuffer data = test::swing({});
  const ReplayBuffer moved = test::with_observations(data, [](std::vector<double>& obs) { obs[0] += 1.7e9; });
  expect_same_rows(encode_all(data, {}, Scaling::columns), encode_all(moved, {}, Scaling::columns), 1e-5F);
}

TEST(Transform, AWrappedLogGivesTheSameRows) {
  const ReplayBuffer data = test::swing({});
  const ReplayBuffer wrapped = test::with_observations(data, [](std::vector<double>& obs) {
    obs[0] = std::fmod(obs[0] + 20 * std::numbers::pi, 2 * std::numbers::pi);
  });
  const ModelOptions options{.angles = {"angle"}, .history = 1};
  expect_same_rows(encode_all(data, options, Scaling::decorrelate),
                   encode_all(wrapped, options, Scaling::decorrelate), 1e-5F);
}

TEST(Transform, DecorrelatingBringsOutASmallDifference) {
  Random random({1, Purpose::simulation});
  ReplayBuffer data(Columns::regression(2, 1));
  for (int row = 0; row < 2000; ++row) {
    const double x = random.normal();
    data.append(std::array{x, x + 0.002 * random.normal()}, std::array{0.0});
  }
  const EncodedRows rows = encode_all(data, {}, Scaling::decorrelate);
  double variance = 0;  // along (1, −1) / √2
  for (std::size_t at = 0; at < rows.inputs.size(); at += 2)
    variance += std::pow(rows.inputs[at] - rows.inputs[at + 1], 2) / 4000;
  EXPECT_NEAR(variance, 0.05, 1e-3);
}

TEST(LinearFit, FindsTheLineAndItsResiduals) {
  const EncodedRows rows{{-1, -1, 1, 1}, {0, 2, 4, 6}};
  const LinearFit fit = fit_linear(rows, 1, 1);
  EXPECT_THAT(fit.weights, ElementsAre(DoubleNear(2, 1e-6), DoubleNear(3, 1e-6)));
  EXPECT_NEAR(fit.residual_sd[0], std::sqrt(2), 1e-6);
  EXPECT_THAT(fit_linear(rows, 1, 1, std::array{4.0}).weights,
              ElementsAre(DoubleNear(1, 1e-6), DoubleNear(1.5, 1e-6)));
}

TEST(Model, RefusesOptionsThatCannotBe) {
  const Columns columns = Columns::transitions(2, 1);
  EXPECT_REFUSED(NetworkModel(columns, {.angles = {"action0"}}), "not one of the obs columns");
  EXPECT_REFUSED(NetworkModel(columns, {.hidden = {0}}), "width");
  EXPECT_REFUSED(NetworkModel(columns, {.hidden = std::vector(9, 4)}), "hidden layers is 9");
  EXPECT_REFUSED(NetworkModel(columns, {.noise = Noise::constant, .noise_scale = 1}), "both or neither");
  EXPECT_REFUSED(NetworkModel(Columns::regression(2, 1), {.history = 1}), "regression");
  EXPECT_REFUSED(NetworkModel(Columns::transitions(100, 1), {.history = 64}), "network inputs");
}

}  // namespace
}  // namespace credence::detail
