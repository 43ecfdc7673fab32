#include "host/model/flow/flow.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "kernels/common/random.hpp"

namespace credence::detail {
namespace {

using Point = std::array<double, 3>;

Flow bent_flow() {
  Flow flow = Flow::identity(3, 1);
  Random random({2});
  for (float& weight : flow.phi) weight += static_cast<float>(0.05 * random.normal());
  return flow;
}

struct Image {
  Point z;
  double log_q;  ///< without the normal's constant
};

Image image_of(const Flow& flow, Point point) {
  std::array log_q{-(point[0] * point[0] + point[1] * point[1] + point[2] * point[2]) / 2};
  flow.apply(point, log_q);
  return {point, log_q[0]};
}

/// Rows are ∂z/∂ε_j, by central differences.
std::array<Point, 3> jacobian_of(const Flow& flow, const Point& epsilon) {
  std::array<Point, 3> rows{};
  for (int j = 0; j < 3; ++j) {
    Point up = epsilon, down = epsilon;
    up[j] += 1e-5, down[j] -= 1e-5;
    for (int k = 0; k < 3; ++k) rows[j][k] = (image_of(flow, up).z[k] - image_of(flow, down).z[k]) / 2e-5;
  }
  return rows;
}

double determinant(const std::array<Point, 3>& m) {
  double sum = 0;
  for (int j = 0; j < 3; ++j) {
    sum += m[0][j] * (m[1][(j + 1) % 3] * m[2][(j + 2) % 3] - m[1][(j + 2) % 3] * m[2][(j + 1) % 3]);
  }
  return sum;
}

/// log q(z), with ε found from a near guess by Newton's method and Cramer's rule.
double log_density_at(const Flow& flow, const Point& z, Point epsilon, const std::array<Point, 3>& jacobian) {
  for (int iteration = 0; iteration < 4; ++iteration) {
    Point miss = image_of(flow, epsilon).z;
    for (int k = 0; k < 3; ++k) miss[k] = z[k] - miss[k];
    for (int j = 0; j < 3; ++j) {
      std::array<Point, 3> replaced = jacobian;
      replaced[j] = miss;
      epsilon[j] += determinant(replaced) / determinant(jacobian);
    }
  }
  return image_of(flow, epsilon).log_q;
}

constexpr Point kEpsilon = {0.3, -1.2, 0.8};

TEST(Flow, StartsAsTheIdentity) {
  for (const int dim : {1, 2, 7}) {
    std::vector<double> points(300 * dim, 0.5), log_q(300, -1);
    Flow::identity(dim, 1).apply(points, log_q);
    EXPECT_EQ(points, std::vector(300 * dim, 0.5));
    EXPECT_EQ(log_q, std::vector(300, -1.0));
  }
}

TEST(Flow, ChangesTheDensityByItsJacobian) {
  const Flow flow = bent_flow();
  const double change = image_of(flow, kEpsilon).log_q - image_of(Flow::identity(3, 1), kEpsilon).log_q;
  EXPECT_GT(std::abs(change), 0.01);
  EXPECT_NEAR(change, -std::log(determinant(jacobian_of(flow, kEpsilon))), 1e-7);
}

TEST(Flow, ScoreIsTheGradientOfTheDensityAtAFixedPoint) {
  const Flow flow = bent_flow();
  const std::array<Point, 3> jacobian = jacobian_of(flow, kEpsilon);
  Point z = kEpsilon;
  std::array log_q{0.0};
  FlowPass pass;
  pass.forward(flow, z, log_q);
  std::vector<float> score(flow.phi.size());
  pass.score(flow, std::array{2.0}, score);

  for (std::size_t k = 0; k < flow.phi.size(); ++k) {
    Flow up = flow, down = flow;
    up.phi[k] += 1e-4F, down.phi[k] -= 1e-4F;
    const double rise =
        log_density_at(up, z, kEpsilon, jacobian) - log_density_at(down, z, kEpsilon, jacobian);
    ASSERT_NEAR(score[k], 2 * rise / (double{up.phi[k]} - down.phi[k]), 1e-4) << "weight " << k;
  }
}

}  // namespace
}  // namespace credence::detail
