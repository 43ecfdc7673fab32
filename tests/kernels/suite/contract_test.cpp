// What kernels/backend.hpp promises beyond the formulas.
#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/common/density.hpp"
#include "tests/kernels/suite/subjects.hpp"

namespace credence::test {
namespace {

using namespace detail;

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

void write_range(Backend& backend, const Trial& trial, std::size_t first, std::size_t count) {
  const std::size_t inputs = trial.shape.inputs;
  const std::size_t outputs = trial.shape.outputs;
  backend.write_rows(first, std::span(trial.inputs).subspan(first * inputs, count * inputs),
                     std::span(trial.targets).subspan(first * outputs, count * outputs));
}

TEST_P(OnEachBackend, AgreesRowByRow) {
  const Trial whole({.hidden = {33}, .components = 1, .particles = 2, .rows = 129, .extras = false});
  const auto backend = loaded(whole);
  Trial one = whole;
  one.weights.assign(whole.rows.size() * whole.shape.outputs, 0);
  for (const int row : {0, 1, 31, 32, 63, 64, 127, 128}) {
    std::ranges::fill(one.weights, 0);
    std::fill_n(one.weights.begin() + row * whole.shape.outputs, whole.shape.outputs, 1);
    EXPECT_TRUE(holds(check_log_likelihood(*backend, one, true))) << "row " << row;
  }
}

TEST_P(OnEachBackend, TakesOnePairForTangent) {
  for (const int rows : {1, 33, 128, 200}) {
    const Trial trial({.particles = 2, .rows = rows});
    EXPECT_TRUE(holds(check_gradient(*loaded(trial), trial, Estimator::tangent))) << rows << " rows";
  }
}

TEST_P(OnEachBackend, KeepsRowsThatGrowAndAreOverwritten) {
  const Trial trial({.rows = 200, .extras = false});
  const Trial stale({.rows = 200, .extras = false, .seed = 2});
  const std::size_t stored = trial.targets.size() / trial.shape.outputs;
  const auto backend = GetParam().make(trial.setup);
  for (std::size_t row = 0; row < 20; ++row) write_range(*backend, trial, row, 1);
  write_range(*backend, stale, 20, 50);
  write_range(*backend, trial, 20, 30);
  write_range(*backend, trial, 50, 0);
  write_range(*backend, trial, 50, stored - 50);  // over the end
  EXPECT_TRUE(holds(check_log_likelihood(*backend, trial, true)));
}

TEST_P(OnEachBackend, ServesCallsOfChangingSizes) {
  const auto backend = GetParam().make(Trial({}).setup);
  const TrialShape shapes[] = {
      {.components = 1, .particles = 4, .rows = 3, .models = 1},
      {.components = 3, .particles = 8, .rows = 70, .models = 4, .extras = false, .seed = 2},
      {.components = 2, .particles = 4, .rows = 9, .models = 2, .seed = 3}};
  for (const TrialShape& shape : shapes) EXPECT_TRUE(holds(check_trial(*backend, Trial(shape))));
}

TEST_P(OnEachBackend, NormalizesQuaternionsInARollout) {
  Trial trial({.inputs = 30, .hidden = {4}, .outputs = 10, .models = 1});
  ASSERT_EQ(trial.quaternions.size(), 8U);
  const auto backend = loaded(trial);
  EXPECT_TRUE(holds(check_models(*backend, trial)));

  // With no change predicted, the first step records the quaternion itself: w is observation 3.
  std::ranges::fill(trial.output_scale, 0);
  std::ranges::fill(trial.output_shift, 0);
  const float start[] = {1, -2, 2, -4}, expected[] = {-0.2F, 0.4F, -0.4F, 0.8F};
  const int rows = trial.shape.rows;
  for (int j = 0; j < 4; ++j) trial.start[j * rows] = start[j], trial.start[j * rows + 1] = 0;
  std::vector<float> recorded(trial.shape.horizon * trial.shape.outputs * rows);
  backend->rollout(trial.recurrence(), recorded);
  for (int j = 0; j < 4; ++j) {
    EXPECT_NEAR(recorded[j * rows], expected[j], 1e-6);
    EXPECT_EQ(recorded[j * rows + 1], 0);
  }
}

TEST_P(OnEachBackend, SummarisesRolloutsOfChangingSizes) {
  const auto backend = GetParam().make(Trial({.hidden = {4}}).setup);
  for (const auto& [models, rows, horizon] : {std::tuple{3, 9, 4}, {1, 9, 4}, {2, 1, 2}, {25, 2, 2}}) {
    EXPECT_TRUE(holds(
        check_summary(*backend, Trial({.hidden = {4}, .rows = rows, .models = models, .horizon = horizon}))));
  }
}

TEST_P(OnEachBackend, BoundsTheLogScale) {
  Trial trial({.noise = Noise::constant, .components = 1, .models = 1, .horizon = 1});
  const int bias = trial.setup.network.scale_layer().bias();
  trial.mean[bias] = trial.theta[bias] = kLogScaleBound + 30;
  trial.mean[bias + 1] = trial.theta[bias + 1] = -kLogScaleBound - 30;
  EXPECT_TRUE(holds(check_trial(*GetParam().make(trial.setup), trial)));
}

TEST_P(OnEachBackend, KeepsItsAccuracyWhenParticlesAreClose) {
  Trial trial({});
  for (float& sd : trial.sd) sd *= 1e-2F;
  EXPECT_TRUE(holds(check_trial(*GetParam().make(trial.setup), trial)));
}

TEST_P(OnEachBackend, CarriesNaNThroughAndKeepsItToItsOwnComponent) {
  for (const Activation activation : {Activation::relu, Activation::silu, Activation::tanh}) {
    Trial trial({.activation = activation, .rows = 5});
    trial.mean[1] = trial.theta[1] = kNaN;
    const auto backend = loaded(trial);
    EXPECT_TRUE(holds(check_log_likelihood(*backend, trial, true)));
    EXPECT_TRUE(holds(check_models(*backend, trial)));
    const std::ptrdiff_t weights = trial.setup.network.weights;
    const auto is_nan = [](float value) { return std::isnan(value); };
    for (const Estimator estimator : kEstimators) {
      const std::vector<float> all = gradient_of(*backend, trial, estimator);
      EXPECT_TRUE(std::any_of(all.begin(), all.begin() + weights, is_nan));
      EXPECT_TRUE(std::none_of(all.begin() + weights, all.begin() + 2 * weights, is_nan));
      EXPECT_TRUE(is_nan(all[4 * weights]));
      EXPECT_FALSE(is_nan(all[4 * weights + 1]));
    }
  }
}

TEST_P(OnEachBackend, GivesTheSameBitsOnAnyThreadCountAndEveryTime) {
  Trial trial({.hidden = {20}, .particles = 12, .rows = 150});
  const auto one = loaded(trial);
  trial.setup.threads = 2;
  const auto two = loaded(trial);
  for (const Estimator estimator : kEstimators) {
    const std::vector<float> first = gradient_of(*one, trial, estimator);
    EXPECT_EQ(gradient_of(*two, trial, estimator), first);
    EXPECT_EQ(gradient_of(*one, trial, estimator), first);
  }
}

// The words are Philox4x32-10's known answer for a zero counter and key, from Random123's kat_vectors.
TEST_P(OnEachBackend, DrawsEpsilonFromPhilox) {
  double expected[4] = {};
  box_muller(0x6627e8d5, 0xe169c58d, expected[0], expected[1]);
  box_muller(0xbc57ac4c, 0x9b00dbd8, expected[2], expected[3]);

  // With θ = ε as four biases, targets of 0 and unit noise, one particle's ∇μ is w ε.
  const auto backend = GetParam().make(
      {make_network({.inputs = 0, .outputs = 4, .noise = Noise::known}), std::vector<float>(4, 0)});
  const std::vector<float> zeros(4, 0);
  const std::vector<float> ones(4, 1);
  const std::uint32_t row[] = {0};
  backend->write_rows(0, {}, zeros);
  std::vector<float> mean(4);
  std::vector<float> log_sd(4);
  double w[1] = {};
  backend->gradient(Estimator::plain, {zeros, ones, 1, 1, false, {}}, {1, row}, {}, {mean, log_sd, w});
  for (int k = 0; k < 4; ++k) EXPECT_NEAR(mean[k] / w[0], expected[k], 1e-5);
}

}  // namespace
}  // namespace credence::test
