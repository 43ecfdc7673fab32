#include <fmt/format.h>

#include <cmath>
#include <functional>
#include <numbers>
#include <random>
#include <utility>

#include "tests/host/cli/fixture.hpp"

namespace credence::test {

/// Faults of real logs, from the file to the prediction. tests/host/log/read tries each check on many more
/// inputs.
class FieldCase : public Cli {
 protected:
  struct Sample {
    double t, v, u;
  };

  /// v' = 0.96 v + 0.08 u plus noise, with u drawn from ±1.5 every 10 rows unless it is given.
  void write_log(const std::function<void(int row, Sample& logged)>& fault,
                 std::optional<double> steady = {}) const {
    std::mt19937_64 engine(1);
    std::string text = "t,v,u\n";
    double v = 0, u = 0;
    for (int row = 0; row < 1000; ++row) {
      if (row % 10 == 0) u = steady.value_or(std::uniform_real_distribution<double>(-1.5, 1.5)(engine));
      Sample logged{0.02 * row, v, u};
      fault(row, logged);
      text += fmt::format("{},{},{}\n", logged.t, logged.v, logged.u);
      v = 0.96 * v + 0.08 * u + std::normal_distribution<double>(0, 0.005)(engine);
    }
    folder.write("log.csv", text);
  }

  /// Fits a model, and gives the kinds of its warnings, which must be those of `inspect`.
  [[nodiscard]] std::string fit_log(const std::string& flags = "--time t") const {
    const std::string data = "log.csv --obs v --action u " + flags;
    const Json warnings =
        json("fit " + data + " --hidden 8 --components 2 --steps 300 --temperature 1 -o model")["warnings"];
    EXPECT_EQ(warnings, json("inspect " + data)["warnings"]);
    std::string kinds;
    for (const Json& warning : warnings) kinds += warning["kind"].get<std::string>();
    return kinds;
  }

  [[nodiscard]] Json predict_from(double v, double u) const {
    folder.write("question.csv", fmt::format("v,u\n{},{}\n", v, u));
    return json("predict model question.csv")["columns"];
  }

  /// To well within the noise, of 0.005.
  void expect_the_plant() const {
    for (const double u : {1, -1}) {
      const Json next = predict_from(0.5, u);
      EXPECT_NEAR(next["next_v_mean"][0], 0.48 + 0.08 * u, 0.002);
      EXPECT_LT(next["next_v_model_sd"][0], 0.005);
    }
  }
};

TEST_F(FieldCase, ACleanLogHasNoWarning) {
  write_log([](int, Sample&) {});
  EXPECT_EQ(fit_log(), "");
  expect_the_plant();
}

TEST_F(FieldCase, AHeldSensorStillGivesTheRollout) {
  double sample = 0;
  write_log([&](int row, Sample& logged) { logged.v = sample = row % 4 == 0 ? logged.v : sample; });
  std::string step = "t,v,u\n";
  for (int row = 0; row <= 40; ++row) step += fmt::format("{},0,1\n", 0.02 * row);
  folder.write("step.csv", step);
  for (const char* flags : {"--time t", ""}) {
    EXPECT_EQ(fit_log(flags), "held");
    const Json ahead = json("rollout model step.csv --horizon 40")["columns"];
    for (const int steps : {4, 19, 40}) {
      const double truth = 2 * (1 - std::pow(0.96, steps));
      EXPECT_NEAR(ahead["next_v_mean"][steps - 1], truth, 0.02);
      EXPECT_LT(ahead["next_v_q05"][steps - 1], truth);
      EXPECT_GT(ahead["next_v_q95"][steps - 1], truth);
    }
    // The repaired log is scored from sample to sample, where the noise of four rows adds up to 0.01.
    const Json scores = json("eval model log.csv");
    EXPECT_LT(scores["repaired_rmse"]["next_v"], 0.013);
    EXPECT_EQ(scores["rmse"], json("eval model log.csv --keep held")["rmse"]);
    const Json replayed = json("rollout model log.csv --horizon 100")["columns"];
    EXPECT_NEAR(replayed["next_v_mean"][99], replayed["next_v_logged"][99], 0.06);
  }
}

TEST_F(FieldCase, AnErrorCodeGivesTheCleanModel) {
  for (const double code : {9.9e37, -127.0}) {
    write_log([&](int row, Sample& logged) { logged.v = row == 500 ? code : logged.v; });
    EXPECT_EQ(fit_log(), "outlier");
    expect_the_plant();
  }
}

TEST_F(FieldCase, AScoreCountsEveryImpact) {
  write_log([](int, Sample&) {});
  EXPECT_EQ(fit_log(), "");
  succeed("identify log.csv --obs v --action u --states 1 --hidden none -o identified");
  write_log([](int row, Sample& logged) { logged.v += row % 100 == 99 ? 30 : 0; });
  const Json steps = json("eval model log.csv"), run = json("eval identified log.csv")["free_run"];
  EXPECT_EQ(steps["rows"], 999);
  EXPECT_EQ(steps["rmse"], json("eval model log.csv --keep outlier")["rmse"]);
  EXPECT_GT(steps["rmse"]["next_v"], 3);
  EXPECT_NEAR(steps["repaired_rmse"]["next_v"], 0.005, 0.0005);
  EXPECT_NEAR(run["rmse"]["next_v"], 30 * std::sqrt(10 / run["rows"].get<double>()), 0.02);
  EXPECT_LT(run["repaired_rmse"]["next_v"], 0.03);
  for (const Json& scores : {steps, run, json("report model log.csv -o page.html"),
                             json("report identified log.csv -o page.html")})
    EXPECT_EQ(scores["suspect_share"], 0.01);
  EXPECT_THAT(succeed("eval model log.csv"), HasSubstr("1% of the rows"));
  EXPECT_THAT(file("page.html"), HasSubstr("1% of the rows"));
}

TEST_F(FieldCase, APlantGoesOnBeyondItsSensorsRange) {
  std::string step = "t,v,u\n";
  for (int row = 0; row <= 110; ++row) step += fmt::format("{},0,{}\n", 0.02 * row, row < 70 ? 0 : 1);
  folder.write("step.csv", step);
  write_log([](int, Sample& logged) { logged.v = std::min(logged.v, 0.5); });
  EXPECT_EQ(fit_log(), "clipped");
  succeed("identify log.csv --obs v --action u --time t --states 1 -o identified");
  for (const std::string model : {"model", "identified"}) {
    const Json ahead = json("rollout " + model + " step.csv --start 70 --horizon 40")["columns"];
    EXPECT_NEAR(ahead["next_v_q50"][39], 2 * (1 - std::pow(0.96, 40)), 0.1) << model;
    // A free run strays by 0.005 / sqrt(1 - 0.96^2) = 0.018, and the sensor's value is only a bound.
    EXPECT_LT(json("eval " + model + " log.csv --free-run")["free_run"]["rmse"]["next_v"], 0.03) << model;
  }
}

TEST_F(FieldCase, AWheelsCounterIsUnwrappedInEveryLogOfItsModel) {
  const auto write_wheel = [&](const char* name, int rows, double count) {
    std::mt19937_64 engine(rows);
    std::string text = "count,u\n";
    for (int row = 0; row < rows; ++row) {
      const double u = std::uniform_real_distribution<double>(0, 1)(engine);
      text += fmt::format("{},{}\n", std::fmod(std::round(count), 65536), u);
      count += 500 * u + std::normal_distribution<double>(0, 2)(engine);
    }
    folder.write(name, text);
  };
  write_wheel("wheel.csv", 1000, 0);
  write_wheel("short.csv", 9, 65000);  // too short to show that it is a counter
  for (const char* flag : {"", " --counters count=65536"}) {
    const Json fitted =
        json(std::string("fit wheel.csv --obs count --action u --hidden none -o model") + flag);
    EXPECT_EQ(fitted["warnings"].dump().find("counter") != std::string::npos, *flag == 0);
    EXPECT_NEAR(json("eval model wheel.csv")["rmse"]["next_count"], 2, 0.2);
    EXPECT_LT(json("eval model short.csv")["rmse"]["next_count"], 5);
  }
  expect_refused("inspect wheel.csv --obs count --counters count", "COLUMN=MODULUS");
}

TEST_F(FieldCase, AnAngleThatWrapsGivesTheModelOfADeclaredOne) {
  double angle = 0;
  write_log([&](int, Sample& logged) {
    logged.v = std::remainder(std::exchange(angle, angle + 0.1 + 0.01 * logged.v), 2 * std::numbers::pi);
  });
  EXPECT_EQ(fit_log(""), "angle");
  const Json found = json("eval model log.csv");
  EXPECT_EQ(fit_log("--angles v"), "");
  EXPECT_EQ(found["rmse"], json("eval model log.csv")["rmse"]);
  EXPECT_LT(found["rmse"]["next_v"], 0.05);
}

TEST_F(FieldCase, StampsOfArrivalGiveTheCleanModel) {
  write_log([](int row, Sample& logged) { logged.t += (4 - row % 5) * 0.0199; });
  EXPECT_EQ(fit_log(), "clock");
  expect_the_plant();
}

TEST_F(FieldCase, AConstantActionLeavesItsEffectInDoubtInAnyUnit) {
  std::vector<double> doubts;
  for (const double unit : {1.0, 1e-3, 1e3}) {
    write_log([&](int, Sample& logged) { logged.u *= unit; }, 1);
    EXPECT_EQ(fit_log(), "constant");
    const Json known = predict_from(1.9, unit), other = predict_from(1.9, -unit);
    EXPECT_LT(known["next_v_model_sd"][0], 0.005);
    doubts.push_back(other["next_v_model_sd"][0]);
    EXPECT_NEAR(other["next_v_mean"][0], 0.96 * 1.9 - 0.08, doubts.back());
    EXPECT_NEAR(doubts.back(), doubts[0], 0.01 * doubts[0]);
  }
  write_log([](int, Sample& logged) { logged.u *= 1e3; });
  succeed("fit log.csv --from model --steps 300 -o model");
  EXPECT_LT(predict_from(0.5, -1e3)["next_v_model_sd"][0], doubts[0] / 2);
}

TEST_F(FieldCase, InspectListsAFilesSignalsUntilColumnsAreNamed) {
  write_log([](int, Sample&) {});
  const Json signals = json("inspect log.csv")["files"][0]["signals"];
  ASSERT_EQ(signals.size(), 3);
  EXPECT_EQ(signals[1]["name"], "v");
  EXPECT_NEAR(signals[1]["rate"], 50, 1e-9);
  EXPECT_THAT(succeed("inspect log.csv"), HasSubstr("--obs"));
  expect_refused("inspect log.csv --obs v --keep everything", "held, outlier, clock");
}

}  // namespace credence::test
