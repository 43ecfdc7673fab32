#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "tests/host/log/read/plant.hpp"

namespace credence::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using Checks = Checking;

/// The standard error of the plant's gain, from 1,000 rows, is 0.0002.
constexpr double kGainTolerance = 0.001;

/// As a sensor that is new every `rows` rows, on average, would log the values.
void hold_values(std::vector<double>& values, double rows, double phase = 0) {
  for (std::size_t row = 1; row < values.size(); ++row) {
    const double at = static_cast<double>(row) + phase;
    if (std::floor(at / rows) == std::floor((at - 1) / rows)) values[row] = values[row - 1];
  }
}

// Eight kinds of honest log that come close to a rule, by 20 seeds.
TEST_F(Checks, CleanLogsRaiseNoWarning) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    std::mt19937_64 engine(seed);
    std::map<std::string, PlantLog> logs{
        {"held inputs", Plant{.seed = seed}.run()},
        {"white inputs", Plant{.hold = 1, .seed = seed}.run()},
        {"a sweep",
         Plant{.seed = seed, .control = [](int row, double) { return std::sin(2e-4 * row * row); }}.run()},
        {"one kick", Plant{.seed = seed,
                           .control =
                               [&](int row, double) {
                                 return row == 300 ? 50 : std::normal_distribution(0.0, 0.01)(engine);
                               }}
                         .run()}};
    logs["rare pulses"] = Plant{
        .seed = seed, .control = [&](int row, double) {
          return row % 97 == 5 ? std::normal_distribution<double>()(engine) : 0;
        }}.run();
    PlantLog& coarse = logs["a coarse sensor"] = Plant{.hold = 40, .seed = seed}.run();
    for (double& v : coarse["v"]) v = std::round(10 * v) / 10;
    PlantLog& clipped = logs["a sensor that saturates"] = Plant{.seed = seed}.run();
    for (double& v : clipped["v"]) v = std::min(v, 0.2);
    PlantLog& noisy = logs["heavy tails"] = Plant{.seed = seed}.run();
    for (double& v : noisy["v"]) v += 0.02 * std::student_t_distribution<double>(4)(engine);
    for (const auto& [name, log] : logs)
      EXPECT_THAT(kinds_of(check(log)), IsEmpty()) << name << ", seed " << seed;
  }
}

TEST_F(Checks, HeldValuesCountAsMissing) {
  for (const double hold : {1.5, 2.0, 4.0, 7.3}) {
    for (const char* time : {"t", ""}) {
      SCOPED_TRACE(fmt::format("{} rows, clock '{}'", hold, time));
      columns.time = time;
      PlantLog log = Plant{}.run();
      hold_values(log["v"], hold);
      const io::Dataset data = check(log);
      ASSERT_THAT(kinds_of(data), ElementsAre("held v"));
      EXPECT_THAT(data.findings[0].message, AllOf(HasSubstr("lines "), HasSubstr("--keep held")));
      EXPECT_NEAR(data.buffer.size(), 1000 / hold, 2);
      // Over several rows the state has begun to follow, which lowers the mean gain by a known share.
      const double gain = Plant::kGain * (1 - std::pow(Plant::kPole, hold)) / (hold * (1 - Plant::kPole));
      EXPECT_NEAR(fitted_gain(data.buffer), gain, kGainTolerance);
      EXPECT_EQ(check(log, {.keep = {"held"}}).buffer.size(), 999);
    }
  }
}

TEST_F(Checks, ALogKeepsItsRowsWhereASensorIsHeld) {
  const PlantLog clean = Plant{}.run();
  PlantLog log = clean;
  hold_values(log["v"], 4);
  const std::filesystem::path path = scratch.write("log.csv", log.csv());
  const Log rows = io::read_log({&path, 1}, {columns}).log;
  ASSERT_EQ(rows.rows(), 1000);
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    EXPECT_THAT(rows.obs[0][row], testing::NanSensitiveDoubleEq(row % 4 == 0 ? clean.at("v")[row] : NAN));
    EXPECT_EQ(rows.action[0][row], clean.at("u")[row]);
  }
}

TEST_F(Checks, TwoHeldSensorsNeedNotBeNewTogether) {
  PlantLog log = Plant{}.run();
  log["w"] = Plant{.seed = 2}.run()["v"];
  hold_values(log["v"], 4);
  hold_values(log["w"], 4, 1);
  columns.obs = {"v", "w"};
  const io::Dataset data = check(log);
  EXPECT_THAT(kinds_of(data), testing::UnorderedElementsAre("held v", "held w"));
  EXPECT_NEAR(data.buffer.size(), 250, 3);
}

TEST_F(Checks, AnErrorCodeIsNamedAndLeftOut) {
  const PlantLog clean = Plant{}.run();
  for (const double code : {9.9e37, -127.0, 65535.0, 8.5}) {
    for (const std::size_t row : {500, 0, 999}) {
      if (code == 8.5 && row != 500) continue;  // so near a code only shows by the jump there and back
      PlantLog log = clean;
      log["v"][row] = code;
      const io::Dataset data = check(log);
      ASSERT_THAT(kinds_of(data), ElementsAre("outlier v")) << code << " in row " << row;
      EXPECT_THAT(data.findings[0].message,
                  AllOf(HasSubstr(fmt::format("line {},", row + 2)), HasSubstr("--keep outlier")));
      log["v"][row] = NAN;
      EXPECT_EQ(rows_of(data), rows_of(check(log)));
    }
  }
  PlantLog log = clean;
  std::fill_n(&log["v"][300], 30, -127);
  log["v"][700] = log["u"][700] = log["u"][800] = -999;
  EXPECT_THAT(kinds_of(check(log)), ElementsAre("outlier v", "outlier u"));
  EXPECT_EQ(check(log).buffer.size(), 999 - 31 - 2 - 1);
  EXPECT_EQ(check(log, {.keep = {"outlier"}}).buffer.size(), 999);
  columns = {.inputs = {"u"}, .targets = {"v"}};
  EXPECT_EQ(check(log).buffer.size(), 1000 - 32);
}

TEST_F(Checks, ASpikeThatLeavesAnotherObservationChangedIsABlow) {
  PlantLog log = Plant{}.run();
  log["w"] = Plant{.seed = 2}.run()["v"];
  log["v"][500] = 8.5;
  columns.obs = {"v", "w"};
  EXPECT_THAT(kinds_of(check(log)), ElementsAre("outlier v"));
  for (int row = 501; row < 1000; ++row) log["w"][row] += 3 * std::pow(Plant::kPole, row - 501);
  EXPECT_THAT(kinds_of(check(log)), IsEmpty());
}

TEST_F(Checks, AScoreKeepsWhatTrainingWouldRepair) {
  PlantLog log = Plant{}.run();
  for (int row = 50; row < 1000; row += 100) log["v"][row] += 40;
  const io::CheckOptions scoring{.use = io::Use::scoring};
  io::Dataset scored = check(log, scoring);
  EXPECT_THAT(kinds_of(scored), ElementsAre("outlier v"));
  EXPECT_EQ(rows_of(scored), rows_of(check(log, {.keep = {"outlier"}})));
  EXPECT_DOUBLE_EQ(scored.buffer.suspects.share, 0.01);
  EXPECT_EQ(rows_of({*scored.buffer.suspects.repaired}), rows_of(check(log)));

  log = Plant{}.run();
  log["v"][500] = 9.9e37;
  scored = check(log, scoring);
  EXPECT_EQ(scored.buffer.size(), 997) << "an overload code is no value";
  EXPECT_EQ(scored.buffer.suspects.repaired, nullptr);

  log = Plant{}.run();
  hold_values(log["v"], 4);
  scored = check(log, scoring);
  EXPECT_EQ(scored.buffer.size(), 999);
  EXPECT_DOUBLE_EQ(scored.buffer.suspects.share, 0.75);
  EXPECT_EQ(scored.buffer.suspects.repaired->size(), 249);
}

/// The plant turns something, by about a hundredth of `turn` a row.
PlantLog turning(double turn, std::uint64_t seed = 1) {
  PlantLog log = Plant{.seed = seed}.run();
  double angle = 0;
  for (double& v : log["v"]) v = angle += turn * (v + 1) / 100;
  return log;
}

/// Into the period that begins at `start`.
PlantLog wrapped(PlantLog log, double period, double start) {
  for (double& v : log["v"]) v -= period * std::floor((v - start) / period);
  return log;
}

TEST_F(Checks, AnAngleThatWrapsIsDeclaredForANewModelAndRefusedForAnOldOne) {
  using Names = std::vector<std::string>;
  for (const auto& [turn, kind] : {std::pair{2 * std::numbers::pi, "angle"}, {360, "degrees"}}) {
    for (const double start : {0.0, -turn / 2}) {
      const PlantLog log = wrapped(turning(turn), turn, start);
      const io::Dataset data = check(log);
      EXPECT_THAT(kinds_of(data), ElementsAre(std::string(kind) + " v"));
      EXPECT_EQ(data.buffer.columns().angles, turn < 360 ? Names{"v"} : Names{});
      EXPECT_EQ(data.buffer.columns().degrees, turn < 360 ? Names{} : Names{"v"});
      EXPECT_REFUSED(check(log, {.use = io::Use::more_training}), turn < 360 ? "--angles" : "--degrees");
      for (const io::CheckOptions& plain : {io::CheckOptions{.keep = {kind}}, {.use = io::Use::scoring}}) {
        const Columns found = check(log, plain).buffer.columns();
        EXPECT_EQ(found.angles.size() + found.degrees.size(), 0);
      }
    }
  }
}

TEST_F(Checks, AnAngleInAnotherUnitThanDeclaredIsRefused) {
  const double turn = 2 * std::numbers::pi;
  const io::CheckOptions radians{.angles = {"v"}}, degrees{.degrees = {"v"}};
  EXPECT_THAT(kinds_of(check(wrapped(turning(360), 360, 0), degrees)), IsEmpty());
  EXPECT_THAT(kinds_of(check(wrapped(turning(turn), turn, 0), radians)), IsEmpty());
  EXPECT_THAT(kinds_of(check(turning(turn), radians)), IsEmpty());
  EXPECT_REFUSED(check(wrapped(turning(360), 360, 0), radians), "--degrees in place of");
  EXPECT_REFUSED(check(wrapped(turning(turn), turn, 0), degrees), "--angles in place of");
  EXPECT_THAT(kinds_of(check(turning(360), radians)), ElementsAre("degrees v"));
}

TEST_F(Checks, AHeadingThatTouchesItsWrapHasNoOutlier) {
  PlantLog log = Plant{}.run();
  const double least = std::ranges::min(log["v"]);
  for (double& v : log["v"]) v -= least + 0.2;
  const io::Dataset data = check(wrapped(log, 360, 0));
  EXPECT_THAT(kinds_of(data), ElementsAre("degrees v"));
  EXPECT_EQ(data.buffer.size(), 999);
}

TEST_F(Checks, ACounterRunsOnFromItsFirstValue) {
  for (const double modulus : {1024.0, 4000.0, 65536.0, 1e6, 4294967296.0}) {
    for (const double start : {0.0, -modulus / 2}) {
      SCOPED_TRACE(fmt::format("{} from {}", modulus, start));
      PlantLog truth = turning(modulus);
      for (double& v : truth["v"]) v = std::floor(v);
      const PlantLog log = wrapped(truth, modulus, start);
      const io::Dataset data = check(log);
      EXPECT_THAT(kinds_of(data), ElementsAre("counter v"));
      EXPECT_THAT(data.buffer.columns().counters, ElementsAre(testing::Pair("v", modulus)));
      EXPECT_EQ(rows_of(data), rows_of(check(truth)));
      EXPECT_NE(rows_of(check(log, {.keep = {"counter"}})), rows_of(data));
    }
  }
  // In metres, its modulus has to be stated.
  columns.counters = {{"v", 65.536}};
  const PlantLog truth = turning(65.536);
  const ReplayBuffer stated = check(wrapped(truth, 65.536, 0)).buffer;
  EXPECT_NEAR(stated[998].next_obs[0], truth.at("v")[999], 1e-9);
  columns.counters = {{"u", 256}};
  EXPECT_REFUSED(check(truth), "no observation");
}

TEST_F(Checks, AJumpThatIsNoWrapIsLeftAlone) {
  std::mt19937_64 engine(1);
  const std::map<std::string, std::function<double(int)>> signals{
      {"a switch", [](int row) { return row / 7 % 2 * 255; }},
      {"a step's index", [](int row) { return row % 300; }},
      {"a square wave", [&](int row) { return 0.2 + row / 50 % 2 * 5.6 + 1e-4 * (engine() % 100); }},
      {"a bucket that tips", [&](int row) { return row % 120 * 0.05 + 1e-5 * (engine() % 100); }},
      {"random bytes", [&](int) { return engine() % 256; }}};
  columns.action.clear();
  for (const auto& [name, signal] : signals) {
    PlantLog log = Plant{}.run();
    for (int row = 0; row < 1000; ++row) log["v"][row] = signal(row);
    EXPECT_THAT(kinds_of(check(log, {.keep = {"held"}})), IsEmpty()) << name;
  }
}

TEST_F(Checks, AQuaternionThatFlipsGetsOneSign) {
  PlantLog log, truth;
  for (int row = 0; row < 200; ++row) {
    const double half = 0.05 * row, sign = std::cos(half) < 0 ? -1 : 1;
    truth["w"].push_back(std::cos(half));
    for (const auto& [name, share] : std::map<std::string, double>{{"x", 2}, {"y", 3}, {"z", 6}})
      truth[name].push_back(std::sin(half) * share / 7);
    for (const char* name : {"w", "x", "y", "z"}) log[name].push_back(sign * truth[name].back());
    log["a"].push_back(row);
  }
  columns = {.obs = {"x", "y", "z", "w"}};
  const io::Dataset data = check(log);
  EXPECT_THAT(kinds_of(data), ElementsAre("quaternion w"));
  EXPECT_THAT(data.buffer.columns().quaternion, ElementsAre("w", "x", "y", "z"));
  EXPECT_EQ(rows_of(data), rows_of(check(truth)));
  EXPECT_NE(rows_of(data), rows_of(check(log, {.keep = {"quaternion"}})));
  EXPECT_THAT(kinds_of(check(log, {.quaternion = {"w", "x", "y", "z"}})), IsEmpty());
  columns.obs.emplace_back("a");
  EXPECT_REFUSED(check(log, {.quaternion = {"w", "x", "y", "a"}}), "length of 1");
  EXPECT_REFUSED(check(log, {.quaternion = {"w", "x"}}), "takes four");
}

TEST_F(Checks, SuccessorsThatAreTheObservationsAreRefused) {
  PlantLog log = Plant{}.run();
  log["next"] = log["v"];
  columns.next_obs = {"next"};
  EXPECT_REFUSED(check(log), "in place");
}

TEST_F(Checks, ClocksInDifferentUnitsAreRefused) {
  PlantLog log = Plant{}.run();
  const std::filesystem::path seconds = scratch.write("seconds.csv", log.csv());
  for (const double unit : {1e9, 1e3}) {
    PlantLog other = log;
    for (double& t : other["t"]) t *= unit;
    const std::vector paths{scratch.write("other.csv", other.csv()), seconds};
    for (const char* name : {"seconds.csv", "other.csv"}) EXPECT_REFUSED(io::read(paths, {columns}), name);
    EXPECT_EQ(io::read(paths, {.columns = columns, .checks = {.keep = {"clock"}}}).buffer.size(), 2 * 999);
    EXPECT_REFUSED(check(other, {.usual_step = Plant::kStep}), "in the model");
  }
}

TEST_F(Checks, StampsOfArrivalAreEvenedOut) {
  std::mt19937_64 engine(1);
  std::uniform_real_distribution<double> uniform;
  double latest = 0;
  const std::map<std::string, std::function<double(int)>> stamps{
      {"bursts of 5", [](int row) { return (row - row % 5 + 4) * Plant::kStep + row % 5 * 1e-4; }},
      {"bursts of 10 with one stamp", [](int row) { return (row - row % 10) * Plant::kStep; }},
      {"a clock of whole seconds", [](int row) { return std::floor(row * Plant::kStep); }},
      {"random delays", [&](int row) {
         return latest = std::max(latest + 1e-5, (row + 4 * uniform(engine)) * Plant::kStep);
       }}};
  for (const auto& [name, stamp] : stamps) {
    PlantLog log = Plant{}.run();
    for (int row = 0; row < 1000; ++row) log["t"][row] = stamp(row);
    const io::Dataset data = check(log);
    ASSERT_THAT(kinds_of(data), ElementsAre("clock t")) << name;
    EXPECT_THAT(data.findings[0].message, HasSubstr("--keep clock"));
    EXPECT_EQ(data.buffer.size(), 999) << name;
    EXPECT_NEAR(fitted_gain(data.buffer), Plant::kGain, kGainTolerance) << name;
  }
}

TEST_F(Checks, AClockThatIsTrulyUnevenIsKept) {
  const PlantLog fine = Plant{.rows = 4000, .hold = 40}.run();
  std::mt19937_64 engine(1);
  for (const bool around_a_grid : {true, false}) {
    PlantLog log;
    for (std::size_t i = 0, row = 0; row < 3990;
         row = around_a_grid ? 4 * ++i + engine() % 4 : row + 1 + engine() % 4) {
      for (const auto& [name, values] : fine) log[name].push_back(values[row]);
    }
    EXPECT_THAT(kinds_of(check(log, {.experiment = false})), IsEmpty());
  }
}

TEST_F(Checks, AnActionThatNeverChangesInAnyFileIsNamed) {
  const auto steady = [](double u) { return Plant{.control = [=](int, double) { return u; }}.run(); };
  EXPECT_THAT(kinds_of(check(steady(1))), ElementsAre("constant u"));
  EXPECT_THAT(kinds_of(check(steady(1), {.experiment = false})), IsEmpty());
  const std::vector paths{scratch.write("1.csv", steady(1).csv()), scratch.write("2.csv", steady(2).csv())};
  EXPECT_THAT(kinds_of(io::read(paths, {columns})), IsEmpty());
}

TEST_F(Checks, AnActionThatFollowsTheObservationIsNamed) {
  struct Loop {
    double proportional, integral, dither;
    int period, set_point_rows;
  };
  const auto run = [](const Loop& loop) {
    std::mt19937_64 engine(1);
    double sum = 0, u = 0;
    const auto control = [&](int row, double v) {
      if (row % loop.period != 0) return u;
      const double error = 0.5 + row / loop.set_point_rows % 2 - v;
      sum += error;
      return u = loop.proportional * error + loop.integral * sum +
                 loop.dither * std::normal_distribution<double>()(engine);
    };
    return Plant{.control = control, .load = [](int row) { return std::sin(row / 150.0); }}.run();
  };
  for (const Loop& loop : {Loop{2, 0.1, 0, 1, 1000}, Loop{4, 0, 0, 1, 1000}, Loop{2, 0.1, 0, 1, 200},
                           Loop{1, 0.2, 0, 4, 1000}}) {
    const io::Dataset data = check(run(loop));
    ASSERT_THAT(kinds_of(data), ElementsAre("feedback u")) << loop.proportional;
    EXPECT_THAT(data.findings[0].message, AllOf(HasSubstr("'u' follows 'v'"), HasSubstr("excitation")));
  }
  EXPECT_THAT(kinds_of(check(run({2, 0.1, 0.5, 1, 1000}))), IsEmpty());
}

TEST_F(Checks, ADelayIsNamedWithItsLag) {
  for (const int hold : {1, 10}) {
    for (const int delay : {1, 3, 20}) {
      const PlantLog log = Plant{.hold = hold, .delay = delay}.run();
      const io::Dataset data = check(log);
      ASSERT_THAT(kinds_of(data), ElementsAre("delay u")) << hold << ", " << delay;
      EXPECT_THAT(data.findings[0].message, HasSubstr(fmt::format("--history {} ", delay)));
      EXPECT_THAT(kinds_of(check(log, {.history = delay})), IsEmpty());
    }
  }
}

TEST_F(Checks, ASineCannotShowADelay) {
  for (const double pace : {0.07, 0.3}) {
    const Plant plant{.control = [=](int row, double /*v*/) { return std::sin(pace * row); }};
    EXPECT_THAT(kinds_of(check(plant.run())), IsEmpty()) << pace;
  }
}

TEST_F(Checks, SystemsThatTakeTurnsAreFollowedByTheirIds) {
  const std::vector motors{Plant{.seed = 1}.run(), Plant{.seed = 2}.run()};
  PlantLog log;
  for (std::size_t row = 0; row < 2000; ++row) {
    for (const auto& [name, values] : motors[row % 2]) log[name].push_back(values[row / 2]);
    log["id"].push_back(row % 2);
  }
  EXPECT_REFUSED(check(log), "--episode");
  EXPECT_THAT(kinds_of(check(log, {.use = io::Use::inspection})), testing::Contains("instances"));
  EXPECT_FALSE(check(log, {.keep = {"instances"}}).buffer.empty());
  columns.episode = "id";
  const io::Dataset data = check(log);
  EXPECT_THAT(kinds_of(data), IsEmpty());
  columns.episode.clear();
  const std::vector paths{scratch.write("1.csv", motors[0].csv()), scratch.write("2.csv", motors[1].csv())};
  EXPECT_EQ(rows_of(data), rows_of(io::read(paths, {columns})));
}

TEST_F(Checks, OnlyWhatNeedsAMissingCellIsLeftOut) {
  const io::Dataset data = read_text(
      "t,u,v\n0,1,0\n1,2,1\n2,3,\n3,4,3\n4,n/a,4\n5,6,5\n6,7,6\n#DIV/0!,8,7\n8,9,8\n9,NaN,9\n", columns);
  EXPECT_EQ(rows_of(data), (Rows{{0, 0, 1, 1, 1}, {0, 3, 4, 4, 1}, {0, 5, 6, 6, 1}, {0, 8, 9, 9, 1}}));
  EXPECT_THAT(kinds_of(data), ElementsAre("missing t", "missing v", "missing u"));
  EXPECT_THAT(data.findings[2].message, HasSubstr("2 missing cells of 9 (lines 6, 11)"));
  EXPECT_EQ(data.buffer.size() + left_out(data, ""), 10);
}

/// One line for each message, in order of time, with the other signals' cells blank.
PlantLog as_messages(const std::multimap<double, std::pair<std::string, double>>& messages) {
  PlantLog log;
  for (const auto& [time, message] : messages) {
    log["t"].push_back(time);
    for (const char* name : {"u", "v", "other"})
      log[name].push_back(name == message.first ? message.second : NAN);
  }
  return log;
}

TEST_F(Checks, MessagesOnLinesOfTheirOwnAreAligned) {
  const PlantLog clean = Plant{}.run();
  const std::vector<double>& t = clean.at("t");
  for (const int action_rows : {1, 10}) {
    std::multimap<double, std::pair<std::string, double>> messages;
    for (int row = 0; row < 1000; ++row) {
      messages.insert({t[row], {"v", clean.at("v")[row]}});
      if (row % action_rows == 0) messages.insert({t[row], {"u", clean.at("u")[row]}});
      if (row % 3 == 0) messages.insert({t[row] + 0.007, {"other", 1}});
    }
    const io::Dataset data = check(as_messages(messages));
    EXPECT_THAT(kinds_of(data), ElementsAre("rates"));
    EXPECT_EQ(rows_of(data), rows_of(check(clean)));
    EXPECT_REFUSED(check(as_messages(messages), {.keep = {"rates"}}), "lacks a cell");
    columns.time.clear();
    EXPECT_REFUSED(check(as_messages(messages)), "--time");
    columns.time = "t";
  }
}

TEST_F(Checks, AnActionIsAveragedOverAStepAndAnObservationIsNotInvented) {
  const io::Dataset data = check(as_messages(
      {{0, {"v", 10}}, {1, {"u", 2}}, {4, {"v", 11}}, {5, {"u", 6}}, {8, {"v", 13}}, {12, {"v", 12}}}));
  EXPECT_EQ(rows_of(data), (Rows{{0, 11, 5, 13, 4}, {1, 13, 6, 12, 4}}));
}

}  // namespace
}  // namespace credence::test
