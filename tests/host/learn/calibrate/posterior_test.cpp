#include <gmock/gmock.h>

#include <array>

#include "tests/host/learn/calibrate/spring.hpp"

namespace credence::test {
namespace {

using ::testing::HasSubstr;

/// Within 3.5 standard deviations, of a posterior that is narrow enough for that to mean something.
void expect_found(const Estimate& estimate, double truth, double share = 0.05) {
  EXPECT_NEAR(estimate.mean, truth, 3.5 * estimate.sd) << estimate.name;
  EXPECT_LT(estimate.sd, share * std::abs(truth)) << estimate.name;
}

void expect_spring_found(const Calibration& calibration, double share = 0.05) {
  EXPECT_TRUE(calibration.converged);
  EXPECT_TRUE(calibration.explained);
  expect_found(calibration.parameter("mass"), Spring().mass, share);
  expect_found(calibration.parameter("stiffness"), Spring().stiffness, share);
  expect_found(calibration.parameter("damping"), Spring().damping, share);
}

/// y = f(parameters) · u, with no state.
SimulatorSpec gain_of(double (*gain)(std::span<const double>)) {
  return {.simulate =
              [gain](SimulatorRun& run) {
                const double factor = gain(run.parameters);
                for (std::size_t row = 0; row < run.rows(); ++row)
                  run.outputs[row] = factor * run.actions[row];
              },
          .states = std::vector<SimulatorState>()};
}

Log gain_log(double gain, std::size_t rows, double correlation) {
  Log log{{.obs = {"y"}, .action = {"u"}},
          {correlated(4, rows, correlation, 0.05)},
          {correlated(5, rows, 0.95, 1)}};
  for (std::size_t row = 0; row < rows; ++row) log.obs[0][row] += gain * log.action[0][row];
  log.episodes = {{0, rows}};
  return log;
}

TEST(Calibrate, MatchesGeneralisedLeastSquares) {
  constexpr double kCorrelation = 0.8;
  const Log log = gain_log(2, 3000, kCorrelation);
  double uu = 0, uy = 0, plain = 0;
  for (std::size_t row = 1; row < log.rows(); ++row) {
    const double u = log.action[0][row] - kCorrelation * log.action[0][row - 1];
    uu += u * u;
    uy += u * (log.obs[0][row] - kCorrelation * log.obs[0][row - 1]);
    plain += log.action[0][row] * log.action[0][row];
  }
  const double sd = 0.05 * std::sqrt((1 - kCorrelation * kCorrelation) / uu);
  ASSERT_GT(sd, 1.5 * 0.05 / std::sqrt(plain)) << "independent residuals must give a very different answer";

  const Calibration found =
      calibrate(gain_of([](auto p) { return p[0]; }), {bounded("gain", 0, 5)}, log, kQuick);
  // The correlation is estimated to 0.011, which is 5% of the sd, and 200 draws add as much.
  EXPECT_NEAR(found.parameters[0].sd, sd, 0.2 * sd);
  EXPECT_NEAR(found.parameters[0].mean, uy / uu, 0.3 * sd);
  EXPECT_NEAR(found.noise[0].correlation, kCorrelation, 0.035);
  EXPECT_NEAR(found.noise[0].sd, 0.05, 0.005);
  EXPECT_THAT(found.warnings, ::testing::IsEmpty());
}

TEST(Calibrate, FollowsTheRidgeOfAProductAndNamesIt) {
  CalibrateOptions options = kQuick;
  options.draws = 1000;
  const Calibration found =
      calibrate(gain_of([](auto p) { return p[0] * p[1]; }), {bounded("a", 0.1, 10), bounded("b", 0.1, 10)},
                gain_log(2, 100, 0), options);
  ASSERT_EQ(found.combinations.size(), 1U);
  EXPECT_EQ(found.combinations[0].name, "a * b");
  expect_found(found.combinations[0], 2, 0.01);
  EXPECT_NEAR(found.parameters[0].value * found.parameters[1].value, 2, 0.05);
  for (const CalibratedParameter& parameter : found.parameters) {
    EXPECT_FALSE(parameter.identified);
    // Its density is 1/a from 0.2 to 10: the sd is 2.6, and there are over 300 effective draws.
    EXPECT_NEAR(parameter.mean, 9.8 / std::log(50), 0.45);
    EXPECT_NEAR(std::log(parameter.q05), std::log(0.2) + 0.05 * std::log(50), 0.2);
  }
  ASSERT_NE(warning_of(found, "unidentified"), nullptr);
  EXPECT_THAT(warning_of(found, "unidentified")->message, HasSubstr("the product a * b"));
}

TEST(Calibrate, MatchesQuadratureAtABoundAndOnBroadRidges) {
  using Gain = double (*)(std::span<const double>);
  constexpr int kGrid = 400;
  constexpr double kLow = 0.5, kHigh = 3;
  CalibrateOptions options = kQuick;
  options.draws = 4000;
  // The first is pressed against two bounds, the second widens along its ridge, and the third bends.
  for (const auto& [gain, truth] : {std::pair<Gain, double>([](auto p) { return p[0] + 2 * p[1]; }, 1.5),
                                    std::pair<Gain, double>([](auto p) { return p[0] / p[1]; }, 0.4),
                                    std::pair<Gain, double>([](auto p) { return p[0] * p[1]; }, 2)}) {
    constexpr std::size_t kRows = 3000;
    Log log{{.obs = {"y"}, .action = {"u"}}, {correlated(4, kRows, 0, 4)}, {correlated(5, kRows, 0, 1)}};
    log.episodes = {{0, kRows}};
    double uu = 0, uy = 0;
    for (std::size_t row = 0; row < kRows; ++row) {
      log.obs[0][row] += truth * log.action[0][row];
      uu += log.action[0][row] * log.action[0][row];
      uy += log.action[0][row] * log.obs[0][row];
    }
    double mass = 0, sum = 0, squares = 0;
    for (int cell = 0; cell < kGrid * kGrid; ++cell) {
      const int row = cell / kGrid, column = cell % kGrid;
      const std::array point{std::lerp(kLow, kHigh, (row + 0.5) / kGrid),
                             std::lerp(kLow, kHigh, (column + 0.5) / kGrid)};
      const double density = std::exp(-uu * std::pow((gain(point) - uy / uu) / 4, 2) / 2);
      mass += density, sum += density * point[0], squares += density * point[0] * point[0];
    }
    const double mean = sum / mass, sd = std::sqrt(squares / mass - mean * mean);
    const Calibration found =
        calibrate(gain_of(gain), {bounded("a", kLow, kHigh), bounded("b", kLow, kHigh)}, log, options);
    // 3.5 standard errors of 1,500 effective draws, and of an exponential's sd; the noise is known to 1.3%.
    EXPECT_NEAR(found.parameters[0].mean, mean, 0.1 * sd) << truth;
    EXPECT_NEAR(found.parameters[0].sd, sd, 0.13 * sd) << truth;
    EXPECT_EQ(warning_of(found, "sampling"), nullptr) << truth;
  }
}

TEST(Calibrate, NamesSumsAndPowersAndWhatHasNoEffect) {
  const std::vector<Parameter> three{bounded("a", 0.5, 3), bounded("b", 0.5, 3), bounded("idle", 0, 1)};
  const Log log = gain_log(2, 100, 0);
  const Calibration sum = calibrate(gain_of([](auto p) { return p[0] - p[1] + 1.5; }), three, log, kQuick);
  ASSERT_EQ(sum.combinations.size(), 1U);
  EXPECT_EQ(sum.combinations[0].name, "a - b");
  EXPECT_FALSE(sum.parameter("idle").identified);
  EXPECT_THAT(sum.warnings.back().message, HasSubstr("does not determine 'idle'"));
  const Calibration ratio = calibrate(gain_of([](auto p) { return p[0] * p[0] / p[1]; }), three, log, kQuick);
  ASSERT_EQ(ratio.combinations.size(), 1U);
  EXPECT_EQ(ratio.combinations[0].name, "a^2 / b");
}

TEST(Calibrate, WarnsOfASecondModeAndOfABoundInTheWay) {
  const Log log = gain_log(2, 100, 0);
  CalibrateOptions options = kQuick;
  options.starts = 8;
  const Calibration mirrored =
      calibrate(gain_of([](auto p) { return p[0] * p[0]; }), {bounded("a", -3, 3)}, log, options);
  EXPECT_NE(warning_of(mirrored, "modes"), nullptr);
  EXPECT_FALSE(mirrored.parameters[0].identified);
  const Calibration pressed =
      calibrate(gain_of([](auto p) { return p[0]; }), {bounded("a", 0, 1.95)}, log, kQuick);
  EXPECT_NE(warning_of(pressed, "bound"), nullptr);
}

TEST(Calibrate, FindsAnUnmeasuredStateAndADelayThroughMissingCells) {
  Log log = spring_log({}, 300, 3);
  log.obs.pop_back();
  log.columns.obs.pop_back();
  for (std::size_t row = 0; row < log.rows(); row += 3) log.obs[0][row] = NAN;
  CalibrateOptions options = kQuick;
  options.max_delay = 8 * kDt;
  const SimulatorSpec simulator{.simulate = run_spring, .states = {{{"x", "x"}, {.name = "v", .spread = 2}}}};
  const Calibration found = calibrate(simulator, kSpringParameters, log, options);
  expect_spring_found(found);
  expect_found(found.parameter("delay"), 3 * kDt);
  EXPECT_NEAR(found.initial_states[0].mean, kFirstPosition, 3.5 * found.initial_states[0].sd);
}

TEST(Calibrate, EstimatesEachEpisodesStateAndSimulatesOtherLogs) {
  Log log = spring_log();
  log.episodes = {{0, 120}, {120, 200}};
  const SimulatorSpec simulator{run_spring};
  const Calibration found = calibrate(simulator, kSpringParameters, log, kQuick);
  expect_spring_found(found);
  ASSERT_EQ(found.initial_states.size(), 4U);
  EXPECT_NEAR(found.initial_states[1].mean, kFirstSpeed, 3.5 * found.initial_states[1].sd);
  EXPECT_LT(found.initial_states[1].sd, kNoise);

  const Log other = spring_log({}, 400);
  Log hidden = other;
  for (Signal& signal : hidden.obs) std::fill(signal.begin() + 10, signal.end(), 99);
  const std::vector<double> run = found.simulate(hidden, {.warm_up = 10}).median;
  double squares = 0;
  for (std::size_t row = 10; row < other.rows(); ++row)
    squares += std::pow(run[2 * row] - other.obs[0][row], 2);
  EXPECT_LT(std::sqrt(squares / (other.rows() - 10)), 1.3 * kNoise);
}

TEST(Calibrate, RestartsAChaoticSystemAndWrapsItsAngle) {
  // A driven pendulum, in the chaotic regime of Baker and Gollub (1990).
  const auto rotor = [](SimulatorRun& run) {
    double angle = run.state[0], speed = run.state[1];
    for (std::size_t row = 0; row < run.rows(); ++row) {
      run.outputs[2 * row] = angle, run.outputs[2 * row + 1] = speed;
      for (int step = 0; step < 2; ++step) {
        speed += 0.1 * (run.actions[row] - run.parameters[0] * std::sin(angle) - run.parameters[1] * speed);
        angle += 0.1 * speed;
      }
    }
  };
  constexpr std::size_t kRows = 600;
  std::vector<double> drive(kRows), outputs(2 * kRows);
  for (std::size_t row = 0; row < kRows; ++row) drive[row] = 1.5 * std::cos(0.2 * row * 2 / 3);
  const std::vector<double> truth{1, 0.5}, state{0.2, 0};
  SimulatorRun run{truth, state, drive, drive, outputs};
  rotor(run);
  Log log{{.obs = {"angle", "speed"}, .action = {"drive"}},
          {correlated(6, kRows, 0, kNoise), correlated(7, kRows, 0, kNoise)},
          {Signal(drive.begin(), drive.end())}};
  for (std::size_t cell = 0; cell < outputs.size(); ++cell) log.obs[cell % 2][cell / 2] += outputs[cell];
  for (double& angle : log.obs[0]) angle = std::remainder(angle, 2 * M_PI);
  log.episodes = {{0, kRows}};
  CalibrateOptions options = kQuick;
  options.angles = {"angle"};
  const Calibration found =
      calibrate({rotor}, {bounded("gravity", 0, 4), bounded("damping", 0, 2)}, log, options);
  EXPECT_LT(found.segment, kRows / 2);
  EXPECT_TRUE(found.explained);
  expect_found(found.parameters[0], truth[0], 0.01);
  expect_found(found.parameters[1], truth[1], 0.01);
}

TEST(Calibrate, NeverRestartsASimulatorThatIgnoresItsState) {
  const Calibration found = calibrate({run_spring_from_the_start}, kSpringParameters, spring_log(), kQuick);
  EXPECT_EQ(found.segment, 200U);
  expect_spring_found(found);
}

TEST(Calibrate, SaysWhatTheSimulatorLacks) {
  const Calibration found =
      calibrate({run_spring}, kSpringParameters, spring_log({.friction = 0.6}, 400), kQuick);
  EXPECT_FALSE(found.explained);
  ASSERT_NE(warning_of(found, "misfit"), nullptr);
  EXPECT_THAT(warning_of(found, "misfit")->message,
              ::testing::ContainsRegex("a force beside 'force' that follows the sign"));
}

TEST(Calibrate, SaysWhatTheLastOfManyJointsLacks) {
  constexpr std::size_t kJoints = 6, kRows = 400;
  const auto joints = [](SimulatorRun& run) {
    std::vector<double> force(run.rows()), outputs(2 * run.rows());
    for (std::size_t i = 0; i < kJoints; ++i) {
      for (std::size_t row = 0; row < run.rows(); ++row) force[row] = run.actions[row * kJoints + i];
      SimulatorRun joint{run.parameters, run.state.subspan(2 * i, 2), force, run.time, outputs};
      run_spring(joint);
      for (std::size_t cell = 0; cell < outputs.size(); ++cell)
        run.outputs[2 * (cell / 2 * kJoints + i) + cell % 2] = outputs[cell];
    }
  };
  Log log;
  log.episodes = {{0, kRows}};
  for (std::size_t i = 0; i < kJoints; ++i) {
    const Log own = spring_log({.friction = i + 1 < kJoints ? 0 : 0.2}, kRows, 0, 1 + i);
    for (const char* name : {"x", "v"}) log.columns.obs.push_back(name + std::to_string(i));
    log.columns.action.push_back("force" + std::to_string(i));
    log.obs.insert(log.obs.end(), own.obs.begin(), own.obs.end());
    log.action.push_back(own.action[0]);
  }
  const Calibration found = calibrate({joints}, kSpringParameters, log, kQuick);
  ASSERT_NE(warning_of(found, "misfit"), nullptr);
  EXPECT_THAT(warning_of(found, "misfit")->message,
              HasSubstr("a force beside 'force5' that follows the sign"));
}

constexpr double kCartMass = 1.3, kCartDrag = 0.7;

/// Its parameters are the mass and the drag, and its outputs the position and the speed.
void run_cart(SimulatorRun& run) {
  constexpr double kStep = 0.01;
  double x = run.state[0], v = run.state[1];
  for (std::size_t row = 0; row < run.rows(); ++row) {
    run.outputs[2 * row] = x;
    run.outputs[2 * row + 1] = v;
    v += kStep * (run.actions[row] - run.parameters[1] * v) / run.parameters[0];
    x += kStep * v;
  }
}

/// The force moves in steps, and acts `late` rows after it is logged.
Log cart_log(std::size_t late) {
  constexpr std::size_t kRows = 300, kHold = 10;
  const Signal levels = correlated(1, kRows, 0, 2);
  std::vector<double> acting(kRows + late), outputs(2 * kRows);
  for (std::size_t row = 0; row < acting.size(); ++row) acting[row] = levels[row / kHold];
  const std::vector<double> truth{kCartMass, kCartDrag}, rest(2), time(kRows);
  SimulatorRun run{truth, rest, acting, time, outputs};
  run_cart(run);
  Log log{{.obs = {"x", "v"}, .action = {"force"}},
          {correlated(2, kRows, 0, kNoise), correlated(3, kRows, 0, kNoise)},
          {Signal(acting.begin() + late, acting.end())}};
  for (std::size_t cell = 0; cell < outputs.size(); ++cell) log.obs[cell % 2][cell / 2] += outputs[cell];
  log.episodes = {{0, kRows}};
  return log;
}

TEST(Calibrate, NoticesADelayOfManyRows) {
  const Calibration found =
      calibrate({run_cart}, {bounded("mass", 0.1, 5), bounded("drag", 0, 2)}, cart_log(9), kQuick);
  EXPECT_FALSE(found.explained);
  ASSERT_NE(warning_of(found, "misfit"), nullptr);
  EXPECT_THAT(warning_of(found, "misfit")->message, ::testing::HasSubstr("a delay of 'force'"));
}

TEST(Calibrate, LeavesThePlateauOfWideBounds) {
  const Log log = cart_log(0);
  CalibrateOptions options = kQuick;
  for (options.seed = 1; options.seed <= 6; ++options.seed) {
    const Calibration found =
        calibrate({run_cart}, {bounded("mass", 0.001, 1000), bounded("drag", 0, 1000)}, log, options);
    EXPECT_TRUE(found.explained) << options.seed;
    expect_found(found.parameter("mass"), kCartMass);
  }
}

TEST(RankInputs, GivesTheInformationOfALinearModel) {
  const SimulatorSpec simulator = gain_of([](auto p) { return p[0]; });
  const Log log = gain_log(2, 400, 0);
  const Calibration found = calibrate(simulator, {bounded("gain", 0, 5)}, log, kQuick);
  std::vector<std::vector<double>> candidates(3, {log.action[0].begin(), log.action[0].end()});
  for (double& action : candidates[0]) action = 0;
  for (double& action : candidates[2]) action *= 3;
  const std::vector<InputRank> ranks = rank_inputs(found, simulator, candidates);
  // The same input again doubles the precision, and three times that input adds nine times as much.
  ASSERT_EQ(ranks.size(), 3U);
  EXPECT_EQ(ranks[0].candidate, 2U);
  EXPECT_NEAR(ranks[0].information, std::log(10) / 2, 1e-3);
  EXPECT_NEAR(ranks[1].information, std::log(2) / 2, 1e-3);
  EXPECT_NEAR(ranks[1].sd[0], found.parameters[0].sd / std::sqrt(2), 1e-5);
  EXPECT_NEAR(ranks[2].information, 0, 1e-9);
}

}  // namespace
}  // namespace credence::test
