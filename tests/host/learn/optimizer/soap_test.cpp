// The update rules, on quadratics whose optimum and curvature are known.
#include <gtest/gtest.h>
#include <Eigen/Dense>

#include "host/learn/optimizer/optimizers.hpp"
#include "kernels/common/random.hpp"
#include "tests/allocations/counter.hpp"

namespace credence::detail {
namespace {

using Weights = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Weights normals(int rows, int columns, Random& random) {
  return Weights::NullaryExpr(rows, columns, [&] { return static_cast<float>(random.normal()); });
}

/// A rule for one matrix, with its state.
struct Stepper {
  Stepper(Optimizer optimizer, MatrixShape shape)
      : rule(entry_of(optimizer).make({&shape, 1})), step_scale(shape.rows * shape.columns, 1) {
    for (const Slot& slot : rule->slots()) slots.emplace_back(slot.size);
    state.assign(slots.begin(), slots.end());
  }

  void direction(Weights& gradient) {
    rule->direction(state, steps++, step_scale, {gradient.data(), step_scale.size()});
  }

  std::unique_ptr<UpdateRule> rule;
  std::vector<float> step_scale;
  std::vector<std::vector<float>> slots;
  std::vector<std::span<float>> state;
  std::size_t steps = 0;
};

/// The distance left to the least-squares weights, as a share, where the inputs are strongly correlated.
double distance_left(Optimizer optimizer) {
  constexpr int kRows = 12, kColumns = 5, kBatch = 64, kSteps = 800;
  Random random({1, Purpose::simulation});
  const Weights axes = normals(kRows, kRows, random).householderQr().householderQ();
  const Eigen::VectorXf input_sds = Eigen::pow(10.0F, Eigen::ArrayXf::LinSpaced(kRows, -1.5, 0));
  const Weights start = normals(kRows, kColumns, random);
  Weights weights = start;
  Stepper stepper(optimizer, {kRows, kColumns});
  for (int step = 0; step < kSteps; ++step) {
    const Weights inputs = axes * input_sds.asDiagonal() * normals(kRows, kBatch, random);
    Weights gradient = -inputs * inputs.transpose() * weights;
    stepper.direction(gradient);
    weights += 0.02F * (1 - static_cast<float>(step) / kSteps) * gradient;
  }
  return weights.norm() / start.norm();
}

TEST(Soap, FollowsAValleyThatLiesAcrossTheAxes) {
  EXPECT_LT(distance_left(Optimizer::soap), distance_left(Optimizer::adam) / 4);
}

TEST(Soap, ItsBasesAreTheEigenvectorsAndGiveTheVariances) {
  constexpr int kRows = 4, kColumns = 3;
  Random random({2, Purpose::simulation});
  const Weights axes = normals(kRows, kRows, random).householderQr().householderQ();
  const Weights mixing = axes * Eigen::Vector4f(27, 9, 3, 1).asDiagonal();
  Stepper stepper(Optimizer::soap, {kRows, kColumns});
  stepper.step_scale.assign(kRows * kColumns, 0.5F);
  for (int step = 0; step < 1000; ++step) {
    Weights gradient = mixing * normals(kRows, kColumns, random);
    stepper.direction(gradient);
  }
  // The averages span about 200 steps of 3 columns, so an eigenvector is off by about (1/3) / √600 radians.
  const Weights overlaps = Weights::Map(stepper.slots[3].data(), kRows, kRows) * axes;
  EXPECT_GT(overlaps.diagonal().cwiseAbs().minCoeff(), 0.995);

  Weights variance(kRows, kColumns);
  const std::vector<std::span<const float>> state(stepper.slots.begin(), stepper.slots.end());
  stepper.rule->variances(state, stepper.steps, stepper.step_scale, {variance.data(), kRows * kColumns});
  // The standard error of a row's mean is √(2 / 600), and the first moment's scatter takes about 5%.
  for (int row = 0; row < kRows; ++row)
    EXPECT_NEAR(variance.row(row).mean() / mixing.row(row).squaredNorm(), 0.95, 4 * 0.058);
}

TEST(UpdateRules, TakeAnyShapeAndGradientsOfZeroWithoutAllocating) {
  for (const Optimizer optimizer : {Optimizer::adam, Optimizer::soap}) {
    for (const MatrixShape shape : {MatrixShape{1, 1}, {1, 7}, {7, 1}, {400, 3}}) {
      Stepper stepper(optimizer, shape);
      Weights gradient = Weights::Zero(shape.rows, shape.columns);
      stepper.direction(gradient);
      EXPECT_TRUE(gradient.isZero());
      const std::size_t before = test::allocation_count();
      for (int step = 0; step < 45; ++step) {
        gradient.setConstant(3);
        stepper.direction(gradient);
      }
      EXPECT_EQ(test::allocation_count(), before);
      EXPECT_TRUE(gradient.allFinite());
      EXPECT_GT(gradient.sum(), 0);
    }
  }
}

}  // namespace
}  // namespace credence::detail
