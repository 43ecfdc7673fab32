#include "host/learn/infer/pareto.hpp"

#include <credence/error.hpp>

#include <gtest/gtest.h>

#include <array>
#include <cmath>

namespace credence::detail {
namespace {

TEST(ImportanceWeights, DoNotUnderflow) {
  const std::vector<double> weights = importance_weights(std::array{-1000.0, -1001.0}).weights;
  EXPECT_NEAR(weights[0], 0.731, 5e-4);
  EXPECT_NEAR(weights[1], 0.269, 5e-4);
}

TEST(ImportanceWeights, FailuresWeighNothingAndAllFailingIsAnError) {
  EXPECT_EQ(importance_weights(std::array{-HUGE_VAL, 3.0, std::nan("")}).weights,
            (std::vector{0.0, 1.0, 0.0}));
  EXPECT_THROW(importance_weights(std::array{-HUGE_VAL, -HUGE_VAL}), Error);
}

TEST(ImportanceWeights, FindTheShapeOfAParetoTail) {
  for (const double shape : {0.2, 0.5, 0.9}) {
    std::vector<double> log_weights(10000);
    for (std::size_t i = 0; i < log_weights.size(); ++i)
      log_weights[i] = -shape * std::log((i + 0.5) / 10000);
    EXPECT_NEAR(importance_weights(log_weights).pareto_k, shape, 0.03);
  }
}

// The values are those that Vehtari and colleagues (2024) tabulate.
TEST(ImportanceWeights, FewerDrawsBearALighterTail) {
  EXPECT_DOUBLE_EQ(largest_pareto_k(100), 0.5);
  EXPECT_NEAR(largest_pareto_k(320), 0.6, 1e-3);
  EXPECT_NEAR(largest_pareto_k(1000), 0.67, 5e-3);
  EXPECT_DOUBLE_EQ(largest_pareto_k(2200), 0.7);
  EXPECT_DOUBLE_EQ(largest_pareto_k(1'000'000), 0.7);
}

}  // namespace
}  // namespace credence::detail
