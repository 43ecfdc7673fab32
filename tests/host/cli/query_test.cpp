#include <credence/posterior.hpp>

#include <cmath>
#include <numbers>

#include "tests/host/cli/fixture.hpp"

namespace credence::test {

using ::testing::ElementsAre;

TEST_F(Cli, EvalFindsTheKnownNoise) {
  succeed(linear_fit);
  const Json scores = json("eval model test.csv --horizon 10");
  // Bounds are four standard errors on 300 rows of two outputs.
  EXPECT_EQ(scores["rows"], 300);
  EXPECT_NEAR(scores["log_likelihood"], -std::log(2 * std::numbers::pi * std::numbers::e * kNoise * kNoise),
              0.24);
  EXPECT_NEAR(scores["rmse"]["next_x"], kNoise, 0.17 * kNoise);
  EXPECT_NEAR(scores["rmse"]["next_v"], kNoise, 0.17 * kNoise);
  EXPECT_NEAR(scores["coverage_90"], 0.9, 0.05);
  EXPECT_EQ(scores["horizon"]["starts"], 3 * 91);
  EXPECT_GT(scores["horizon"]["rmse"]["next_x"], 2 * kNoise);
  EXPECT_EQ(json("eval model test.csv --episode ''")["rows"], 302);
}

TEST_F(Cli, PredictWritesTheLibrarysDoublesForEveryInputRow) {
  succeed(network_fit);
  folder.write("ask.csv", "u,v,x\n0.3,0.2,0.1\n-3,-2,-1\n");
  const std::string text = succeed("predict model ask.csv --draws 16 --seed 2");
  const Csv csv(text);
  EXPECT_THAT(csv.header, ElementsAre("next_x_mean", "next_x_model_sd", "next_x_noise_sd", "next_v_mean",
                                      "next_v_model_sd", "next_v_noise_sd"));
  const Prediction expected =
      Posterior::load(folder.path("model"))
          .predict({std::vector{0.1, 0.2, -1.0, -2.0}, std::vector{0.3, -3.0}}, {.count = 16, .seed = 2});
  EXPECT_THAT(csv.columns.at("next_x_mean"), ElementsAre(expected.mean[0], expected.mean[2]));
  EXPECT_THAT(csv.columns.at("next_v_model_sd"), ElementsAre(expected.model_sd[1], expected.model_sd[3]));
  EXPECT_THAT(csv.columns.at("next_v_noise_sd"), ElementsAre(expected.noise_sd[1], expected.noise_sd[3]));

  EXPECT_EQ(json("predict model ask.csv --draws 16 --seed 2")["columns"], Json(csv.columns));
  EXPECT_EQ(succeed("predict model ask.csv --draws 16 --seed 2 -o out.csv"), "");
  EXPECT_EQ(file("out.csv"), text);
  EXPECT_EQ(json("predict model test.csv -o out.csv")["rows"], 3 * kEpisodeRows);
}

TEST_F(Cli, ThePredictedChangeScalesWithDt) {
  succeed(linear_fit + " --time t");
  folder.write("ask.csv", "x,v,u\n0,1,0\n");
  const auto change = [&](const std::string& dt) {
    return Csv(succeed("predict model ask.csv --dt " + dt)).columns.at("next_x_mean").at(0);
  };
  EXPECT_NEAR(change("0.1"), 0.1, 0.01);
  EXPECT_NEAR(change("0.3"), 3 * change("0.1"), 1e-6);
}

TEST_F(Cli, RolloutGivesOrderedQuantilesBesideTheLog) {
  succeed(linear_fit);
  const Csv csv(succeed("rollout model test.csv --horizon 20"));
  const auto at = [&](const std::string& name, int line) { return csv.columns.at(name).at(line); };
  ASSERT_EQ(csv.columns.at("step").size(), 60U);
  EXPECT_EQ(std::tuple(at("start", 20), at("step", 20), at("step", 39)), std::tuple(100, 1, 20));
  EXPECT_EQ(at("next_x_logged", 22), Csv(file("test.csv")).columns.at("x")[kEpisodeRows + 3]);
  for (int line = 0; line < 60; ++line) {
    const std::vector<double> quantiles = {at("next_x_q05", line), at("next_x_q25", line),
                                           at("next_x_q50", line), at("next_x_q75", line),
                                           at("next_x_q95", line)};
    EXPECT_TRUE(std::is_sorted(quantiles.begin(), quantiles.end()));
    // The 90% interval is 3.3 standard deviations wide.
    EXPECT_NEAR(at("next_x_mean", line), at("next_x_logged", line), 1.5 * (quantiles[4] - quantiles[0]));
  }
  const Exit late = run("rollout model test.csv --horizon 20 --start 95");
  EXPECT_THAT(late.err, HasSubstr("end of their episode"));
  EXPECT_EQ(Csv(late.out).columns.at("step").size(), 5U);
}

TEST_F(Cli, NamesStayTextInCsvAndInTheReport) {
  folder.write("odd.csv", "x,=1+1,\"a\"\"b\",<script>&\n0,1,2,3\n1,2,3,5\n2,4,4,4\n3,4,6,5\n");
  succeed("fit odd.csv --target '=1+1,a\"b,<script>&' --hidden none --steps 5 --temperature 1 -o model");
  const std::string csv = succeed("predict model odd.csv");
  EXPECT_THAT(csv, ::testing::StartsWith("'=1+1_mean,'=1+1_model_sd,'=1+1_noise_sd,\"a\"\"b_mean\","));
  succeed("report model odd.csv -o report.html");
  EXPECT_THAT(file("report.html"), HasSubstr("&lt;script&gt;&amp;"));
  EXPECT_THAT(file("report.html"), Not(HasSubstr("<script")));
  expect_refused("report model odd.csv -o report.html --horizon 2", "--horizon");
}

TEST_F(Cli, TheReportIsOnePageWithEvalsScoresAndEveryChart) {
  succeed(network_fit);
  const Json report = json("report model test.csv -o report.html");
  const double log_likelihood = json("eval model test.csv")["log_likelihood"];
  EXPECT_EQ(report["log_likelihood"], log_likelihood);
  EXPECT_GT(report["linear_log_likelihood"], 4.5);  // the spring is linear: its own noise scores 4.99
  const std::string page = file("report.html");
  for (const char* part :
       {"Change in x", "Change in v", "90% band", "Calibration", "Training curve", "linear model"}) {
    EXPECT_THAT(page, HasSubstr(part));
  }
  for (const char* part : {"src=", "href=", "url(", "nan", "inf,"}) EXPECT_THAT(page, Not(HasSubstr(part)));
}

}  // namespace credence::test
