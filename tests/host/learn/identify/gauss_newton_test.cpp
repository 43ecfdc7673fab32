#include "host/learn/identify/gauss_newton.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <numeric>

namespace credence::detail {
namespace {

/// Of two parameters.
class PlainResiduals final : public Residuals {
 public:
  using Function = std::function<std::vector<double>(double, double)>;
  explicit PlainResiduals(Function function) : function_(std::move(function)) {}

  std::vector<double> squares(std::span<const double> particles) override {
    std::vector<double> sums;
    for (const std::vector<double>& r : of_each(particles)) sums.push_back(dot(r, r));
    return sums;
  }

  std::vector<double> gram(std::span<const double> particles) override {
    std::vector<std::vector<double>> columns = of_each(particles);
    for (std::size_t k = 1; k < columns.size(); ++k)
      std::ranges::transform(columns[k], columns[0], columns[k].begin(), std::minus{});
    std::vector<double> sums;
    for (const auto& a : columns) {
      for (const auto& b : columns) sums.push_back(dot(a, b));
    }
    return sums;
  }

 private:
  static double dot(const std::vector<double>& a, const std::vector<double>& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  }
  [[nodiscard]] std::vector<std::vector<double>> of_each(std::span<const double> particles) const {
    std::vector<std::vector<double>> all;
    for (std::size_t k = 0; k < particles.size(); k += 2)
      all.push_back(function_(particles[k], particles[k + 1]));
    return all;
  }

  Function function_;
};

constexpr double kProbe = 0.01;

GaussNewton descended(const PlainResiduals::Function& function, std::vector<double> start, double precision,
                      int steps) {
  PlainResiduals residuals(function);
  GaussNewton optimiser(std::move(start));
  const std::vector<double> mean(2), precisions(2, precision);
  for (int step = 0; step < steps; ++step) optimiser.step(residuals, {mean, precisions, precisions}, kProbe);
  return optimiser;
}

// The precision is [[201, 100], [100, 101]], and Jᵀy is (400, 300).
TEST(GaussNewton, GivesALinearModelsExactPosterior) {
  const GaussNewton optimiser = descended(
      [](double a, double b) {
        return std::vector{10 * (a - 1), 10 * (a + b - 3)};
      },
      {0, 0}, 1, 8);
  constexpr double kDeterminant = 201 * 101 - 100 * 100;
  EXPECT_NEAR(optimiser.theta()[0], (101 * 400 - 100 * 300) / kDeterminant, 1e-6);
  EXPECT_NEAR(optimiser.theta()[1], (201 * 300 - 100 * 400) / kDeterminant, 1e-6);
  const std::vector<double> particles = optimiser.particles();
  const double covariance[2][2] = {{101, -100}, {-100, 201}};
  for (int i = 0; i < 4; ++i) {
    double sum = 0;
    for (int k = 1; k <= 2; ++k)
      sum += (particles[2 * k + i / 2] - particles[i / 2]) * (particles[2 * k + i % 2] - particles[i % 2]);
    // The trust region adds 1 to precisions above 100.
    EXPECT_NEAR(sum / (kProbe * kProbe) * kDeterminant / covariance[i / 2][i % 2], 1, 0.04);
  }
}

TEST(GaussNewton, FollowsRosenbrocksValley) {
  const GaussNewton optimiser = descended(
      [](double a, double b) {
        return std::vector{1e4 * (b - a * a), 1e3 * (1 - a)};
      },
      {-1.2, 1}, 1, 30);
  EXPECT_NEAR(optimiser.theta()[0], 1, 1e-3);
  EXPECT_NEAR(optimiser.theta()[1], 1, 1e-3);
}

TEST(GaussNewton, StepsAroundParticlesThatCannotBeSimulated) {
  // From a = 9, a full step would go below 0.
  const GaussNewton optimiser = descended(
      [](double a, double b) {
        return std::vector{1e3 * std::log(a), 1e3 * b};
      },
      {9, 1}, 1, 30);
  EXPECT_NEAR(optimiser.theta()[0], 1, 1e-3);
}

}  // namespace
}  // namespace credence::detail
