#include "host/act/sparse_network.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "host/compute/select.hpp"
#include "kernels/common/random.hpp"

namespace credence::detail {
namespace {

/// Two models on three rows, through a SparseNetwork and through a back end with all 20 inputs.
class SparseAndDense : public ::testing::TestWithParam<std::vector<int>> {
 protected:
  static constexpr int kInputs = 20, kOutputs = 2, kRows = 3, kModels = 2;

  SparseAndDense() {
    Random random({1});
    for (float& weight : theta_) weight = static_cast<float>(random.normal());
    // An earlier, wider selection must leave no trace.
    const SparseRow full = sparse_row(std::vector<double>(kInputs, 1));
    sparse_.select(std::vector{&full});
    sparse_.predict(theta_);

    const SparseRow first = {{17, 1}, {2, -0.5}}, second = {{2, 2}, {9, 1}}, third = {};
    const std::vector rows = {&first, &second, &third};
    for (int row = 0; row < kRows; ++row) {
      for (const auto [input, value] : *rows[row]) inputs_[row * kInputs + input] = value;
    }
    sparse_.select(rows);
  }

  SparseNetwork sparse_{kInputs, GetParam(), kOutputs, 1, {}};
  std::unique_ptr<Backend> dense_ = make_backend(sparse_.network(), {0, 0}, {});
  std::vector<float> theta_ =
      std::vector<float>(static_cast<std::size_t>(kModels) * sparse_.network().weights);
  std::vector<float> inputs_ = std::vector<float>(std::size_t{kRows} * kInputs);
};

TEST_P(SparseAndDense, PredictTheSame) {
  std::vector<float> units(std::size_t{2} * kModels * kOutputs * kRows);
  dense_->load_models(theta_);
  dense_->predict(kRows, inputs_, units);
  sparse_.predict(theta_);
  for (int model = 0; model < kModels; ++model) {
    for (int at = 0; at < kOutputs * kRows; ++at) {
      EXPECT_NEAR(sparse_.output(model, at % kRows, at / kRows), units[model * 2 * kOutputs * kRows + at],
                  1e-4);
    }
  }
}

// The two draw different particles, so σ is too small to matter, and the estimator is the one that allows
// that.
TEST_P(SparseAndDense, GiveTheSameGradient) {
  const std::vector<float> sd(theta_.size(), 1e-6F), targets = {1, 2, 3, 4, 5, 6, -1, -2, -3, -4, -5, -6};
  const std::vector<std::uint32_t> rows = {0, 1, 2, 0, 1, 2};
  const auto gradient_from = [&](GradientSource& source) {
    std::vector<float> by_mean(theta_.size(), NAN), by_log_sd(theta_.size());
    std::vector<double> log_likelihood(kModels);
    source.gradient(Estimator::pathwise, {theta_, sd, kModels, 2},
                    {.size = kRows, .rows = rows, .targets = targets}, {},
                    {by_mean, by_log_sd, log_likelihood});
    return by_mean;
  };
  dense_->write_rows(0, inputs_, std::span(targets).first(std::size_t{kRows} * kOutputs));
  const std::vector<float> expected = gradient_from(*dense_), found = gradient_from(sparse_);
  for (std::size_t k = 0; k < expected.size(); ++k) {
    EXPECT_NEAR(found[k], expected[k], 1e-4 * (1 + std::abs(expected[k]))) << "weight " << k;
  }
}

INSTANTIATE_TEST_SUITE_P(Hidden, SparseAndDense,
                         ::testing::Values(std::vector<int>{}, std::vector<int>{5, 3}));

}  // namespace
}  // namespace credence::detail
