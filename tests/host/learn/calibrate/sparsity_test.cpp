// Probes that share roll-outs, on a machine of several springs.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <array>

#include "host/learn/calibrate/descent.hpp"
#include "tests/host/learn/calibrate/spring.hpp"

namespace credence::test {
namespace {

using calibration::Index;
using calibration::Matrix;
using calibration::Vector;

constexpr std::size_t kLimbs = 4, kLimbRows = 120;

/// Each limb has a mass and a stiffness, and they have one damping, which is last. If the first is lighter
/// than `touching_mass`, it pushes the second.
SimulatorSpec limbs(double touching_mass = 0) {
  return {[touching_mass](SimulatorRun& run) {
    const std::span<const double> p = run.parameters;
    std::array<double, 2 * kLimbs> state{};
    std::ranges::copy(run.state, state.begin());
    for (std::size_t row = 0; row < run.rows(); ++row) {
      std::ranges::copy(state, &run.outputs[row * state.size()]);
      const double push = 20 * std::max(touching_mass - p[0], 0.0) * state[0];
      for (std::size_t i = 0; i < kLimbs; ++i) {
        double &x = state[2 * i], &v = state[2 * i + 1];
        const double force = run.actions[row * kLimbs + i] + (i == 1 ? push : 0);
        v += kDt * (force - p[2 * i + 1] * x - p.back() * v) / p[2 * i];
        x += kDt * v;
      }
    }
  }};
}

const std::vector<double> kLimbTruth{1, 9, 1.3, 7, 1.6, 12, 0.8, 5, 0.7};

std::vector<Parameter> limb_parameters() {
  std::vector<Parameter> parameters;
  for (std::size_t i = 0; i < kLimbs; ++i) {
    parameters.push_back(bounded(fmt::format("mass{}", i), 0.2, 5, 2));
    parameters.push_back(bounded(fmt::format("stiffness{}", i), 0, 40, 10));
  }
  parameters.push_back(bounded("damping", 0, 5, 1));
  return parameters;
}

Log limb_log(const SimulatorSpec& simulator) {
  Log log;
  log.episodes = {{0, kLimbRows}};
  std::vector<double> actions(kLimbRows * kLimbs), outputs(2 * actions.size());
  for (std::size_t i = 0; i < kLimbs; ++i) {
    log.columns.action.push_back(fmt::format("u{}", i));
    log.action.push_back(correlated(i, kLimbRows, 0.8, 3));
    for (std::size_t row = 0; row < kLimbRows; ++row) actions[row * kLimbs + i] = log.action[i][row];
  }
  const std::vector<double> rest(2 * kLimbs), time(kLimbRows);
  SimulatorRun run{kLimbTruth, rest, actions, time, outputs};
  simulator.simulate(run);
  for (std::size_t j = 0; j < 2 * kLimbs; ++j) {
    log.columns.obs.push_back(fmt::format("y{}", j));
    log.obs.push_back(correlated(kLimbs + j, kLimbRows, 0, kNoise));
    for (std::size_t row = 0; row < kLimbRows; ++row) log.obs[j][row] += outputs[row * 2 * kLimbs + j];
  }
  return log;
}

struct LimbFits {
  explicit LimbFits(double touching_mass) : simulator(limbs(touching_mass)) {}

  calibration::Fit at(const Vector& u) {
    calibration::Fit fit(rollouts, record, calibration::cut(record, kLimbRows / 2, true), u);
    EXPECT_TRUE(fit.start());
    return fit;
  }

  /// The roll-outs that a Jacobian takes, and how far it is from one whose probes share none.
  std::pair<std::uint64_t, double> compare_jacobians(calibration::Fit& fit) {
    const Matrix precision = 1e4 * (Matrix::Identity(9, 9) + Matrix::Ones(9, 9));
    calibration::Fit plain = fit;
    calibration::Sparsity dense = fit.sparsity();
    for (const std::vector<Index>& set : dense.to_test()) dense.add(set, Vector::Ones(record.obs.rows()));
    plain.assume(dense);
    plain.linearise(precision);
    const std::uint64_t before = rollouts.count();
    fit.linearise(precision);
    return {rollouts.count() - before, (fit.jacobian() - plain.jacobian()).norm() / plain.jacobian().norm()};
  }

  SimulatorSpec simulator;
  calibration::Record record = calibration::make_record(limb_log(simulator), kQuick);
  calibration::JournaledRollouts rollouts{simulator, limb_parameters(), record, kQuick};
  Vector guess = rollouts.particle(Vector{{2, 10, 2, 10, 2, 10, 2, 10, 1}});
};

TEST(Sparsity, LimbsThatDoNotInteractShareProbes) {
  LimbFits fits(0);
  calibration::Fit fit = fits.at(fits.guess);
  fit.test_sparsity();
  const auto [rollouts, difference] = fits.compare_jacobians(fit);
  // A test of each limb, its two states, and then its two parameters and the damping to either side.
  EXPECT_EQ(rollouts, kLimbs + 2 + std::size_t{2} * (2 + 1));
  EXPECT_LT(difference, 1e-3);  // the differences' own error, since their directions differ
}

TEST(Sparsity, AnInteractionThatBeginsOnTheWayIsFound) {
  LimbFits fits(1.2);
  calibration::Fit fit = fits.at(fits.guess);
  fit.test_sparsity();
  ASSERT_EQ(fit.sparsity().outputs_of(Index{0}).sum(), 2);
  EXPECT_TRUE(calibration::descend(fit, 60, 0.1, [&] { fit.use_tempered_noise(); }));
  EXPECT_EQ(fit.sparsity().outputs_of(Index{0}).sum(), 4);
  EXPECT_EQ(fit.sparsity().outputs_of(Index{2}).sum(), 2) << "the second limb does not push back";
  EXPECT_LT(fits.compare_jacobians(fit).second, 1e-2);
}

TEST(Sparsity, TheCalibrationFindsEveryLimb) {
  for (const double touching_mass : {0.0, 1.2}) {
    const SimulatorSpec simulator = limbs(touching_mass);
    const Calibration found = calibrate(simulator, limb_parameters(), limb_log(simulator), kQuick);
    EXPECT_TRUE(found.converged && found.explained);
    for (std::size_t i = 0; i < kLimbTruth.size(); ++i) {
      EXPECT_NEAR(found.parameters[i].mean, kLimbTruth[i], 3.5 * found.parameters[i].sd) << i;
      EXPECT_LT(found.parameters[i].sd, 0.02 * kLimbTruth[i]) << i;
    }
  }
}

TEST(Sparsity, ADescentDoesNotRepeatTheTestOfItsFirstPoint) {
  LimbFits fits(0);
  calibration::Fit fit = fits.at(fits.guess);
  fit.test_sparsity();
  calibration::Fit by_hand = fit;
  const std::uint64_t first = fits.rollouts.count();
  by_hand.settle_states();
  by_hand.step();
  const std::uint64_t second = fits.rollouts.count();
  calibration::descend(fit, 1, 0.1, [] {});
  EXPECT_EQ(fits.rollouts.count() - second, second - first);
}

TEST(Sparsity, CombinationsStayWithinTheirOwnOutputs) {
  const auto two_sums = [](SimulatorRun& run) {
    for (std::size_t cell = 0; cell < run.outputs.size(); ++cell)
      run.outputs[cell] = (run.parameters[cell % 2] + run.parameters[2 + cell % 2]) * run.actions[cell / 2] +
                          1e-4 * run.parameters[4];  // an offset that links both, and is too small to find
  };
  Log log{{.obs = {"y", "z"}, .action = {"u"}},
          {correlated(1, 100, 0, 0.05), correlated(2, 100, 0, 0.05)},
          {correlated(3, 100, 0, 1)}};
  log.episodes = {{0, 100}};
  for (std::size_t row = 0; row < 100; ++row) {
    log.obs[1][row] += 2 * log.action[0][row] + log.obs[0][row];  // so that their noise is correlated
    log.obs[0][row] += 2 * log.action[0][row];
  }
  const Calibration found = calibrate({.simulate = two_sums, .states = std::vector<SimulatorState>()},
                                      {bounded("a", 0, 2), bounded("b", 0, 2), bounded("c", 0, 2),
                                       bounded("d", 0, 2), bounded("offset", 0, 1)},
                                      log, kQuick);
  EXPECT_THAT(found.combinations, ::testing::ElementsAre(::testing::Field(&Combination::name, "a + c"),
                                                         ::testing::Field(&Combination::name, "b + d")));
}

}  // namespace
}  // namespace credence::test
