#include <array>
#include <cmath>

#include "host/base/file/whole_file.hpp"
#include "host/model/dynamics.hpp"
#include "host/model/equations/equations.hpp"
#include "tests/allocations/counter.hpp"
#include "tests/host/act/control/machine.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace credence::test {
namespace {

const ControllerOptions kWide{.low = {-2}, .high = {2}};
const std::vector<double> kHalf{0.5}, kZero{0.0};

/// Integral action holds the mean of 200 measurements on the target, so the truth is off by their mean noise.
const double kNoOffset = 4 * kSensorSd / std::sqrt(200);

TEST(Controller, MakesTheFirstMoveThatMinimisesItsStatedCost) {
  // Under the actions u and v, the outputs are 0.2 u and 0.16 u + 0.2 v, and the moves are u and v − u.
  const Matrix outputs{{0.2, 0}, {0.16, 0.2}}, moves{{1, 0}, {-1, 1}};
  const Vector best = detail::solve(3 * detail::gram_of(outputs) + 0.5 * detail::gram_of(moves),
                                    3 * detail::column_products(outputs, Vector::Constant(2, 0.5)));
  Controller controller(lag().model(),
                        {.low = {-2}, .high = {2}, .horizon = 2, .weights = {{"y0", 3}, {"u0", 0.5}}});
  EXPECT_NEAR(controller.step(kZero, kHalf)[0], best[0], 1e-6);
  EXPECT_DOUBLE_EQ(controller.options().weights.at("u0"), 0.5);
}

TEST(Controller, LeavesNoOffsetUnderALoadAndAWrongGain) {
  const Matrix position{{1, 0}};
  for (Machine machine : {lag(), lag(12), lag(0, 1), lag(2, 1.08),
                          Machine{Matrix{{1, 0.1}, {0, 1}}, Matrix{{0.005}, {0.1}}, position},
                          Machine{Matrix{{0.9, 0}, {0, 0.6}}, Matrix{{0.1}, {0.4}}, Matrix{{2, -1}}}}) {
    SCOPED_TRACE(testing::Message() << machine.a << " delayed by " << machine.delays[0]);
    Controller controller(machine.model(), kWide);
    machine.gain = 1.15, machine.load = -0.2;
    EXPECT_NEAR(machine.run(controller, kHalf, 400), 0.5, kNoOffset);
    EXPECT_EQ(controller.status(), ControlStatus::ok);
  }
}

TEST(Controller, MovesACartWhileItBalancesAPole) {
  Machine cart{Matrix{{1, 0, 0.02, 0}, {0, 1, 0, 0.02}, {0, 0, 1, 0}, {0, 0.4, 0, 1}},
               Matrix{{0}, {0}, {0.2}, {-0.4}}, Matrix{{1, 0, 0, 0}, {0, 10, 0, 0}}};
  Controller controller(cart.model(), kWide);
  cart.load = 0.05;
  EXPECT_NEAR(cart.run(controller, {0.5, NAN}, 1000), 0.5, 4 * kSensorSd);
  EXPECT_EQ(controller.closed_loop().stable_share, 1);
}

TEST(Controller, TracksTwoOutputsThroughUnequalDelays) {
  Machine machine{
      Matrix{{0.9, 0}, {0, 0.8}}, Matrix{{0.1, 0.06}, {-0.1, 0.2}}, Matrix::Identity(2, 2), {1, 6}};
  Controller controller(machine.model(), {.low = {-2, -2}, .high = {2, 2}});
  machine.load = 0.2;
  EXPECT_NEAR(machine.run(controller, {0.5, -0.3}, 400), 0.5, kNoOffset);
  EXPECT_NEAR(machine.output(1), -0.3, 4 * kSensorSd);
}

TEST(Controller, KeepsItsBoundsAndRateWhateverItIsGiven) {
  const ControllerOptions options{
      .low = {-0.3}, .high = {0.7}, .rate = {0.05}, .limits = {{"y0", -0.4, 0.4}}};
  const std::array<double, 7> wild{NAN, HUGE_VAL, -HUGE_VAL, 1e300, -1e5, 40, 0};
  for (Machine machine : {lag(3), lag(0, 1.05)}) {
    Controller controller(machine.model(), options);
    controller.set_action(kZero);
    std::array obs{0.0}, target{0.0};
    double last = 0;
    for (int row = 0; row < 600; ++row) {
      obs[0] = machine.random.below(4) == 0 ? wild[machine.random.below(wild.size())] : machine.measure()[0];
      if (row % 30 == 0) target[0] = std::pow(10, machine.random.uniform(-2, 12)) * machine.random.normal();
      double action = NAN;
      ASSERT_EQ(allocations_in([&] { action = controller.step(obs, target)[0]; }), 0);
      ASSERT_TRUE(action >= -0.3 && action <= 0.7 && std::abs(action - last) <= 0.05)
          << action << " after " << last;
      ASSERT_FALSE(std::abs(obs[0]) > 0.4 && controller.meets_limits());
      machine.move(std::array{last = action});
    }
  }
}

TEST(Controller, RidesOutMissingAndWildMeasurements) {
  Machine machine = lag();
  Controller controller(machine.model(), kWide);
  machine.load = 0.3;
  machine.run(controller, kHalf, 100);
  for (const double value : std::array<double, 4>{NAN, HUGE_VAL, 1e300, NAN}) {
    machine.move(controller.step(std::array{value}, kHalf));
    EXPECT_EQ(controller.status(), ControlStatus::missing);
  }
  machine.move(controller.step(std::array{500.0}, kHalf));
  EXPECT_TRUE(controller.surprised());
  for (int row = 0; row < 20; ++row) EXPECT_NEAR(machine.run(controller, kHalf, 2), 0.5, 8 * kSensorSd);

  controller.reset();
  controller.set_action(std::array{0.2});
  EXPECT_EQ(controller.step(std::array<double, 1>{NAN}, kZero)[0], 0.2);
  EXPECT_EQ(controller.status(), ControlStatus::missing);
}

TEST(Controller, BelievesTheFirstMeasurementAfterAGap) {
  Machine tank = lag(0, 1);
  Controller controller(tank.model(), kWide);
  tank.run(controller, kZero, 60);
  tank.load = 0.1;
  for (int row = 0; row < 30; ++row) tank.move(controller.step(std::array<double, 1>{NAN}, kZero));
  const double drifted = tank.output();
  ASSERT_GT(drifted, 40 * kSensorSd);
  // The gap leaves the level and the load in doubt, so one measurement tells of both.
  for (int row = 0; row < 30; ++row) {
    tank.move(controller.step(tank.measure(0), kZero));
    ASSERT_FALSE(controller.surprised()) << row;
    ASSERT_TRUE(tank.output() < 0.8 * drifted && tank.output() > -0.2 * drifted) << row;
  }
}

TEST(Controller, DoesNotCallAPreviewThatItFollowsOutOfReach) {
  for (const double middle : {0.0, 4.0}) {
    Machine machine = lag(0, 0.9);
    Controller controller(machine.model(), {.low = {-1}, .high = {1}});
    std::vector<double> targets(200);
    for (std::size_t row = 0; row < targets.size(); ++row) targets[row] = middle + 0.6 * std::sin(row / 8.0);
    int out_of_reach = 0;
    for (std::size_t row = 0; row < 140; ++row) {
      machine.move(controller.step(machine.measure(0), std::span(targets).subspan(row)));
      out_of_reach += row >= 40 && controller.status() == ControlStatus::out_of_reach ? 1 : 0;
    }
    EXPECT_EQ(std::abs(machine.output() - targets[140]) < kSensorSd, middle < 2);  // its gain is 2
    EXPECT_EQ(out_of_reach, middle < 2 ? 0 : 100);
  }
}

TEST(Controller, LooksNoFurtherAheadForASpeedThatCreeps) {
  const auto horizon = [](double spring) {
    const Machine servo{Matrix{{1, 0.05}, {spring, 0.9}}, Matrix{{0}, {0.3}}, Matrix::Identity(2, 2)};
    return Controller(servo.model(), {.low = {-1}, .high = {1}}).options().horizon.value();
  };
  // A learned model always has some such spring. Its time constant is 4,000 rows.
  for (const double spring : {-5e-4, 5e-4}) EXPECT_LE(horizon(spring), 2 * horizon(0));
}

TEST(Controller, SaysWhenATargetIsOutOfReachAndDoesNotWindUp) {
  Machine machine = lag();
  Controller controller(machine.model(), {.low = {-1}, .high = {1}});
  EXPECT_NEAR(machine.run(controller, {3}, 200), 1, 1e-3);
  EXPECT_EQ(controller.status(), ControlStatus::out_of_reach);
  EXPECT_LT(controller.step(machine.measure(), kZero)[0], 0.5);
  EXPECT_EQ(controller.status(), ControlStatus::ok);
}

TEST(Controller, StartsWithoutABump) {
  Machine machine = lag(4);
  Controller controller(machine.model(), kWide);
  const std::vector<double> level{0.7};
  for (int row = 0; row < 10; ++row)
    EXPECT_NEAR(controller.step(level, level)[0], 0.7, 1e-4);  // its gain is 1
  controller.reset();
  controller.set_action(std::array{-0.4});  // so there is a load
  for (int row = 0; row < 10; ++row) EXPECT_NEAR(controller.step(level, level)[0], -0.4, 1e-4);
}

TEST(Controller, FollowsManualControlAndTakesOverFromThere) {
  Machine machine = lag(2);
  Controller controller(machine.model(), kWide);
  for (int row = 0; row < 80; ++row) {
    controller.step(machine.measure(0), kZero);
    controller.set_action(kHalf);
    machine.move(kHalf);
  }
  EXPECT_NEAR(controller.step(machine.measure(0), kHalf)[0], 0.5, 1e-3);
}

TEST(Controller, ActsOnAPreviewBeforeItsDelay) {
  const auto error = [](bool previews) {
    Machine machine = lag(10);
    Controller controller(machine.model(), kWide);
    std::vector<double> targets(100, 0.5);
    std::fill_n(targets.begin(), 30, 0);
    double sum = 0;
    for (std::size_t row = 0; row < 60; ++row) {
      sum += std::abs(machine.output() - targets[row]);
      machine.move(controller.step(machine.measure(0), std::span(targets).subspan(row, previews ? 40 : 1)));
    }
    return sum;
  };
  EXPECT_GT(error(false), 11 * 0.5);
  EXPECT_LT(error(true), 2 * 0.5);
}

TEST(Controller, CancelsAnInputThatItMeasures) {
  const auto worst = [](bool is_told) {
    Machine machine{Matrix{{0.9}}, Matrix{{0.1, 0.1}}, Matrix{{1}}, {6, 4}};
    Controller controller(machine.model(), {.low = {-2}, .high = {2}, .measured = {"u0"}});
    double most = 0;
    for (int row = 0; row < 60; ++row) {
      const double weather = row < 10 ? 0 : 1;
      machine.move(std::array{
          weather, controller.step(machine.measure(0), kZero, std::array{is_told ? weather : 0})[0]});
      most = std::max(most, std::abs(machine.output()));
    }
    return most;
  };
  EXPECT_GT(worst(false), 1 - std::pow(0.9, 5));  // it cannot answer for five rows
  EXPECT_LT(worst(true), 0.05);
}

TEST(Controller, HoldsALimitWithItsProbability) {
  constexpr int kRows = 3000;
  for (const double probability : {0.6, 0.95}) {
    Machine machine = lag(2);
    Controller controller(
        machine.model(),
        {.low = {-2}, .high = {2}, .limits = {{.obs = "y0", .high = 0.4}}, .probability = probability});
    machine.gain = 1.1;
    double over = 0, sum = 0, claims = 0;
    for (int row = 0; row < kRows; ++row) {
      const std::vector<double> obs = machine.measure();
      machine.move(controller.step(obs, kHalf));
      over += obs[0] > 0.4 ? 1 : 0, sum += obs[0], claims += controller.meets_limits() ? 1 : 0;
    }
    EXPECT_LT(over / kRows, 1 - probability);
    EXPECT_GT(sum / kRows, 0.4 - (probability > 0.9 ? 6 : 3) * kSensorSd);
    EXPECT_GT(claims / kRows, probability);
  }
}

TEST(Controller, HoldsALimitOnAnOutputWithoutATarget) {
  Machine cart{Matrix{{1, 0.1}, {0, 0.9}}, Matrix{{0}, {0.2}}, Matrix::Identity(2, 2)};
  Controller controller(cart.model(), {.low = {-2}, .high = {2}, .limits = {{"y1", -0.5, 0.5}}});
  double fastest = 0;
  for (int row = 0; row < 150; ++row) {
    cart.move(controller.step(cart.measure(), std::array<double, 2>{3, NAN}));
    fastest = std::max(fastest, cart.output(1));
  }
  EXPECT_THAT(fastest, testing::AllOf(testing::Gt(0.4), testing::Lt(0.5)));
  EXPECT_NEAR(cart.output(), 3, 4 * kSensorSd);
}

TEST(Controller, IsSurprisedByALoadAndKeepsFurtherFromTheLimit) {
  Machine machine = lag();
  Controller controller(machine.model(), {.low = {-2}, .high = {2}, .limits = {{.obs = "y0", .high = 0.4}}});
  const double calm = machine.run(controller, kHalf, 200);
  EXPECT_FALSE(controller.surprised());
  machine.load = 1;
  machine.run(controller, kHalf, 2);
  EXPECT_TRUE(controller.surprised());
  EXPECT_FALSE(controller.meets_limits());
  EXPECT_LT(machine.run(controller, kHalf, 30), calm - 2 * kSensorSd);
  EXPECT_NEAR(machine.run(controller, kHalf, 600), calm, kSensorSd);
}

TEST(Controller, TakesARenewedModelWithoutABump) {
  Machine machine = lag(3), stronger = lag(3);
  Controller controller(machine.model(), kWide);
  machine.gain = 1.3, stronger.b *= 1.3, machine.load = 0.1;
  for (int row = 0; row < 300; ++row) machine.move(controller.step(machine.measure(0), kHalf));
  controller.renew(stronger.model());
  for (int row = 0; row < 20; ++row) {
    const std::span<const double> action = controller.step(machine.measure(0), kHalf);
    EXPECT_NEAR(action[0], 0.4 / 1.3, 1e-3);
    machine.move(action);
  }
}

TEST(Controller, KeepsItsActionAndItsVerdictWhenRenewed) {
  const Model model = lag().model();
  Controller controller(model,
                        {.low = {-2}, .high = {2}, .rate = {0.05}, .limits = {{.obs = "y0", .high = 0.4}}});
  controller.set_action(std::array{-1.0});
  controller.renew(model);
  EXPECT_NEAR(controller.step(kHalf, kZero)[0], -1, 0.05);
  controller.renew(model);
  EXPECT_EQ(controller.risk(), 1);
}

TEST(Controller, KeepsWhatWrapsWithinItsLimitsOnAnyTurn) {
  Machine wheel = lag(0, 1);
  Controller controller(wheel.model({.counters = {{"y0", 10}}}),
                        {.low = {-1}, .high = {1}, .limits = {{"y0", 1, 9}}});
  wheel.x[0] = 8;  // the model's own middle is 0, and the short way to 2 is through the limits
  for (int row = 0; row < 150; ++row) {
    wheel.move(controller.step(std::array{std::fmod(wheel.measure()[0] + 10, 10)},
                               std::array{row < 30 ? 8.0 : 2.0}));
    ASSERT_TRUE(wheel.output() > 1 && wheel.output() < 9 && controller.meets_limits()) << row;
  }
  EXPECT_NEAR(wheel.output(), 2, 4 * kSensorSd);
}

TEST(Controller, KeepsItsCountOfTurnsWhenRenewed) {
  Machine wheel = lag(0, 1);
  const Model model = wheel.model({.counters = {{"y0", 10}}});
  Controller controller(model, {.low = {-1}, .high = {1}, .limits = {{.obs = "y0", .high = 25}}});
  for (int row = 0; row < 600; ++row) {
    if (row == 400) controller.renew(model);
    const double count = std::fmod(wheel.measure()[0] + 10, 10);
    wheel.move(controller.step(std::array{count}, std::array{count + 2}));
    ASSERT_LT(wheel.output(), 25) << row;
  }
  EXPECT_GT(wheel.output(), 24.8);
}

TEST(Controller, StartsOnAClippedSensorAndHoldsALimitThatItCannotSee) {
  Machine machine = lag();
  Controller controller(machine.model({.clipped_above = {{"y0", 0.6}}}),
                        {.low = {-2}, .high = {2}, .limits = {{.obs = "y0", .high = 0.9}}});
  controller.set_action(std::array{machine.x[0] = 1});
  for (int row = 0; row < 200; ++row) {
    machine.load = row < 100 ? 0 : 0.5;
    const double obs = std::min(machine.measure()[0], 0.6);
    machine.move(controller.step(std::array{obs}, std::array{0.8}));
    ASSERT_FALSE(obs == 0.6 && controller.meets_limits());
  }
  EXPECT_THAT(machine.output(), testing::AllOf(testing::Gt(0.5), testing::Lt(0.6)));
}

TEST(Controller, RecoversFromAnInstrumentsErrorCodes) {
  Machine machine{Matrix{{1}}, Matrix{{0.1, 0.1}}, Matrix{{1}}};
  Controller controller(
      machine.model(),
      {.low = {-1}, .high = {1}, .rate = {0.1}, .measured = {"u0"}, .limits = {{.obs = "y0", .high = 0.3}}});
  for (int row = 0; row < 200; ++row) {
    const double obs = row == 0 || row == 100 || row == 101 ? -9999 : machine.measure()[0];
    machine.move(
        std::array{0.0, controller.step(std::array{obs}, kZero, std::array{row == 50 ? 9.9e37 : 0})[0]});
    ASSERT_NEAR(machine.output(), 0, 6 * kSensorSd) << row;
  }
}

TEST(Controller, ReachesATargetNearALimitUnderAHeavyCostOfMoves) {
  Machine machine = lag();
  Controller controller(
      machine.model(),
      {.low = {-2}, .high = {2}, .limits = {{.obs = "y0", .high = 0.6}}, .weights = {{"u0", 100}}});
  machine.load = 0.2;
  EXPECT_NEAR(machine.run(controller, kHalf, 400), 0.5, kNoOffset);
}

TEST(Controller, ComesBackWithinALimitThoughItFirstGoesTheWrongWay) {
  Machine boiler{Matrix{{0.92, 0}, {0, 0.7}}, Matrix{{0.08}, {0.3}}, Matrix{{2, -1}}};
  Controller controller(boiler.model(),
                        {.low = {-1}, .high = {1}, .rate = {0.05}, .limits = {{.obs = "y0", .high = 0.3}}});
  boiler.x.setConstant(0.6);
  controller.set_action(std::array{0.6});
  int unconverged = 0;
  for (int row = 0; row < 400; ++row) {
    boiler.move(controller.step(boiler.measure(), kHalf));
    unconverged += controller.status() == ControlStatus::unconverged ? 1 : 0;
    ASSERT_TRUE(row < 60 || boiler.output() < 0.3) << row;
  }
  EXPECT_EQ(unconverged, 0);
}

TEST(Controller, RunsAtAnotherPeriodThanItsLog) {
  Machine fine = lag(6, 0.95);
  fine.usual_dt = 0.1;
  Controller controller(fine.model(), {.low = {-2}, .high = {2}, .dt = 0.3});
  for (int row = 0; row < 60; ++row) {
    const std::span<const double> action = controller.step(fine.measure(0), kHalf);
    for (int part = 0; part < 3; ++part) fine.move(action);
    ASSERT_FALSE(controller.surprised());
  }
  EXPECT_NEAR(fine.output(), 0.5, 1e-4);
}

TEST(Controller, ShowsWhetherItsLoopIsStable) {
  const ClosedLoop held = Controller(lag(0, 1.1).model(), kWide).closed_loop();
  EXPECT_EQ(held.stable_share, 1);
  ASSERT_EQ(held.responses.size(), 2);
  EXPECT_NEAR(held.responses[0].obs[0].median.back(), held.responses[0].size, 1e-3);
  EXPECT_NEAR(held.responses[1].actions[0].median.back(), -held.responses[1].size, 1e-3);
  // A rate so low cannot catch the plant.
  const ClosedLoop lost =
      Controller(lag(3, 1.2).model(), {.low = {-2}, .high = {2}, .rate = {0.001}, .horizon = 30})
          .closed_loop();
  EXPECT_EQ(lost.stable_share, 0);
  EXPECT_EQ(lost.warnings.at(0).kind, "unstable");
}

TEST(Controller, ReplacesAModelsExportTogetherWithItsHeader) {
  const Scratch scratch;
  const Model model = lag().model();
  const Controller controller(model, kWide);
  const detail::CSource old =
      detail::dynamics_of(model).equations({.c = detail::c_names_for("pump.h", "")}).c;
  const std::filesystem::path source = scratch.write("pump.c", old.source);
  const std::filesystem::path header = scratch.write("pump.h", old.header + "int mine;");
  EXPECT_REFUSED(controller.export_c(source), "pump.h would be replaced");
  EXPECT_EQ(detail::read_file(source), old.source);

  scratch.write("pump.h", old.header);
  controller.export_c(source);
  EXPECT_FALSE(exists(header));

  scratch.write("pump.h", "int mine;");  // a controller does not include it
  controller.export_c(source);
  EXPECT_EQ(detail::read_file(header), "int mine;");
}

TEST(Controller, RefusesWhatItCannotUse) {
  const Model model = lag(12).model();
  const auto with = [&](const auto& change) {
    ControllerOptions options = kWide;
    change(options);
    return Controller(model, options);
  };
  EXPECT_REFUSED(Controller(model, {}), "one value for each of u0");
  EXPECT_REFUSED(with([](auto& o) { o.low = {3}; }), "low below high");
  EXPECT_REFUSED(with([](auto& o) { o.rate = {0}; }), "rate of 'u0'");
  EXPECT_REFUSED(with([](auto& o) { o.horizon = 10; }), "only begins to show after 13");
  EXPECT_REFUSED(with([](auto& o) { o.limits = {{"z", 0, 1}}; }), "limit on 'z'");
  EXPECT_REFUSED(with([](auto& o) { o.probability = 1; }), "probability");
  EXPECT_REFUSED(with([](auto& o) { o.measured = {"u0"}; }), "no action left");
  EXPECT_REFUSED(with([](auto& o) { o.weights["z"] = 1; }), "weight for 'z'");
  EXPECT_REFUSED(with([](auto& o) { o.dt = 1; }), "clock");
  // Two steps show only the wrong way that this one first goes.
  const Machine boiler{Matrix{{0.92, 0}, {0, 0.7}}, Matrix{{0.08}, {0.3}}, Matrix{{2, -1}}};
  EXPECT_REFUSED(Controller(boiler.model(), {.low = {-2}, .high = {2}, .horizon = 2, .weights = {{"u0", 1}}}),
                 "longer horizon");
  Controller controller(model, kWide);
  EXPECT_REFUSED(controller.step({}, kZero), "obs has 0 values");
  EXPECT_REFUSED(controller.step(kZero, std::array{HUGE_VAL}), "infinite");
  EXPECT_REFUSED(controller.step(kZero, kZero, kZero), "inputs");
  EXPECT_REFUSED(controller.export_c("pump.onnx"), "must end in .c");
}

}  // namespace
}  // namespace credence::test
