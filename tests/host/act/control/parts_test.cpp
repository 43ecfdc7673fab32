#include <credence/learner.hpp>

#include <gmock/gmock.h>

#include <array>
#include <cmath>

#include "host/act/control/linear_loop.hpp"
#include "host/act/control/loop.hpp"
#include "host/act/control/plant.hpp"
#include "host/act/control/tuning.hpp"
#include "host/log/episodes.hpp"
#include "tests/host/act/control/machine.hpp"
#include "tests/host/learn/identify/made_models.hpp"
#include "tests/host/learn/identify/plants.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/samples.hpp"

namespace credence::detail::control {
namespace {

using std::isfinite;

#define MATH(name, x) std::name(x)
#include "host/act/control/c/memory.h"
#include "host/act/control/c/programme.h"
#undef MATH

/// By trying every set of constraints as equalities. `rows` x <= `room`.
Vector by_enumeration(const Matrix& hessian, const Vector& gradient, const Matrix& rows, const Vector& room) {
  const Eigen::Index size = gradient.size();
  for (unsigned set = 0; set < 1U << room.size(); ++set) {
    std::vector<int> bound;
    for (int k = 0; k < room.size(); ++k) {
      if ((set >> k & 1U) != 0) bound.push_back(k);
    }
    const Eigen::Index count = std::ssize(bound);
    if (count > size) continue;
    Matrix conditions = Matrix::Zero(size + count, size + count);
    Vector sides(size + count);
    conditions.topLeftCorner(size, size) = hessian, sides.head(size) = -gradient;
    for (Eigen::Index k = 0; k < count; ++k) {
      conditions.row(size + k).head(size) = rows.row(bound[k]), sides[size + k] = room[bound[k]];
      conditions.col(size + k).head(size) = rows.row(bound[k]).transpose();
    }
    const Vector solution = solve(conditions, sides);
    if ((solution.tail(count).array() >= 0).all() &&
        (multiply(rows, solution.head(size)) - room).maxCoeff() < 1e-9)
      return solution.head(size);
  }
  return {};
}

TEST(Programme, FindsWhatTryingEverySetOfConstraintsDoes) {
  constexpr int kMoves = 4, kCount = 7;
  const design sizes{.actions = 1, .knots = kMoves, .constraints = kCount};
  std::vector<xyz_constraint> constraints(kCount);
  work w{.design = &sizes, .constraint = constraints.data()};
  std::vector<double> block(lay_out(&w, nullptr, 0));
  lay_out(&w, block.data(), 1);
  Random random({5});
  for (int trial = 0; trial < 100; ++trial) {
    const Matrix hessian =
        gram_of(standard_normals(random, 2 * kMoves, kMoves)) * std::pow(10, random.uniform(-4, 0));
    const Matrix rows = standard_normals(random, kCount, kMoves);
    const Vector gradient = standard_normals(random, kMoves, 1);
    // Some point is inside, and it need not be 0.
    const Vector room =
        multiply(rows, standard_normals(random, kMoves, 1)) + standard_normals(random, kCount, 1).cwiseAbs();
    RowMatrix::Map(w.hessian, kMoves, kMoves) = hessian, RowMatrix::Map(w.rows, kCount, kMoves) = rows;
    Vector::Map(w.gradient, kMoves) = gradient;
    for (int k = 0; k < kCount; ++k) constraints[k] = {0, kMoves, room[k], 1e8};
    ASSERT_TRUE(solve_programme(&w, kMoves, kCount)) << trial;
    const Vector expected = by_enumeration(hessian, gradient, rows, room);
    ASSERT_LT((Vector::Map(w.solution, kMoves) - expected).norm(), 1e-4 * (1 + expected.norm())) << trial;
  }
  // x >= 1 at a price of 10, against x <= 0 at a price of 20.
  RowMatrix::Map(w.hessian, kMoves, kMoves).setIdentity();
  fill(w.gradient, kMoves, 0);
  w.rows[0] = -1, w.rows[kMoves] = 1;
  constraints[0] = {0, 1, -1, 10}, constraints[1] = {0, 1, 0, 20};
  ASSERT_TRUE(solve_programme(&w, kMoves, 2));
  EXPECT_EQ(within(w.solution[0], -1e-5, 1e-5), w.solution[0]);
}

TEST(Riccati, GivesTheVarianceOfARandomWalkSeenThroughNoise) {
  const double drift = 0.01, noise = 4;
  EXPECT_NEAR(riccati(Matrix{{1}}, Matrix{{1 / noise}}, Matrix{{drift}})(0, 0),
              (drift + std::sqrt(drift * drift + 4 * drift * noise)) / 2, 1e-9);
}

/// The first outputs after an impulse in each action, which do not depend on the state's units.
Matrix impulses(const RowMatrix& slopes, int states) {
  const Eigen::Index inputs = slopes.cols() - states, outputs = slopes.rows() - states;
  Matrix all(outputs, 5 * inputs), state = slopes.topRightCorner(states, inputs);
  all.leftCols(inputs) = slopes.bottomRightCorner(outputs, inputs);
  for (int row = 1; row < 5; ++row, state += multiply(slopes.topLeftCorner(states, states), state))
    all.middleCols(row * inputs, inputs) = multiply(slopes.bottomLeftCorner(outputs, states), state);
  return all;
}

TEST(Circuit, HasTheSlopesThatTheLibraryFindsByDifferences) {
  const Model fitted =
      fit(to_transitions(test::lag_log(300)), {.model = {.hidden = {5, 4}, .angles = {"y"}, .history = 2},
                                               .training = {.steps = 30, .temperature = 1},
                                               .compute = test::kOneCpuThread});
  for (const Model& model : {Model(test::made_model({.inputs = 1, .angles = 1, .components = 1})), fitted}) {
    const Plant plant(model, {.low = {-1}, .high = {2}});
    const RowMatrix slopes = Loop(std::make_shared<const Design>(plant.design)).slopes();
    // A fit's circuit is the mean of as many draws.
    LocalMap map =
        dynamics_of(model).state({.count = 8})->local_map(plant.usual_action, 0, std::nullopt).value();
    std::ranges::copy(plant.usual_state({.count = 0}).vector(), map.state.begin());
    LocalModel library(map, plant.design);
    const Matrix expected = impulses(library.linearized().slopes(), plant.design.states);
    EXPECT_GT(expected.norm(), 0.01);
    EXPECT_LT((impulses(slopes, plant.design.states) - expected).norm(), 1e-4 * expected.norm());
  }
}

Design design_for(const test::Machine& machine) {
  const ControllerOptions options{.low = std::vector(machine.b.cols(), -2.0),
                                  .high = std::vector(machine.b.cols(), 2.0)};
  return tune(Plant(machine.model(), options), options).design;
}

TEST(Loop, GivesAQuaternionItsSignThoughAPartIsMissing) {
  Design quaternion =
      design_for({0.8 * Matrix::Identity(4, 4), Matrix::Constant(4, 1, 0.2), Matrix::Identity(4, 4)});
  for (output& part : quaternion.outputs) part.quaternion = 0;
  const std::array<double, 4> targets{0.5, NAN, NAN, NAN}, seen{0.5, 0.5, 0.5, 0.5},
      turned{-0.5, -0.5, NAN, -0.5};
  Loop loop(std::make_shared<const Design>(quaternion));
  loop.step(seen.data(), {targets.data(), 1});
  EXPECT_NEAR(loop.step(turned.data(), {targets.data(), 1})[0], 0.5, 1e-3);
  EXPECT_EQ(loop.now().surprised, 0);
}

TEST(Loop, KeepsAnActionWhoseDelayOutlastsItsRun) {
  Design sensitive = design_for(
      {0.8 * Matrix::Identity(2, 2), 0.2 * Matrix::Identity(2, 2), Matrix::Identity(2, 2), {0, 8}});
  sensitive.most_sensitive = 0;
  const std::array levels{0.7, 0.7};
  Loop loop(std::make_shared<const Design>(sensitive));
  loop.set_action(levels.data());
  EXPECT_NEAR(loop.step(levels.data(), {levels.data(), 1})[1], 0.7, 1e-9);
}

TEST(Plant, StandsAtTheMeansOfTheActionsOfAModelWithoutFaces) {
  const auto learned = [](double swing, bool standardize) {
    ReplayBuffer data(Columns::transitions(1, 2));
    Random random({1});
    for (int row = 0; row < 100; ++row) {
      const double sign = row % 2 == 0 ? 1 : -1;
      const std::array x{random.normal()};
      const std::array actions{3 + swing * sign, 20 + (row % 4 < 2 ? 1.0 : -1.0)};
      data.append({x, actions, std::array{0.8 * x[0] + 0.1 * (actions[0] + actions[1] - 23)}});
    }
    Learner learner(data,
                    {.model = {.hidden = {}, .standardize = standardize}, .compute = test::kOneCpuThread});
    learner.train(1);
    return learner.posterior();
  };
  const ControllerOptions options{.low = {0}, .high = {100}, .measured = {"action1"}};
  EXPECT_THAT(Plant(learned(1, true), options).usual_action,
              testing::Pointwise(testing::DoubleNear(1e-9), {3.0, 20.0}));
  EXPECT_EQ(Plant(learned(1, false), options).usual_action[0], 50);  // it keeps no means
  EXPECT_REFUSED(Plant(learned(0, true), options), "'action0' never moved");
}

}  // namespace
}  // namespace credence::detail::control
