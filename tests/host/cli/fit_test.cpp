#include <credence/posterior.hpp>

#include "tests/host/cli/fixture.hpp"

namespace credence::test {

TEST_F(Cli, FitTakesTheStatedStepsOnAllRows) {
  const Json fit = json(linear_fit + " --backend cpu --particles 6 --batch 20");
  EXPECT_EQ(fit["steps"], 300);
  EXPECT_EQ(fit["rows"], 400);
  EXPECT_GE(fit["evaluations"], 300 * 6 * 20);
  EXPECT_GT(fit["seconds"], 0);
  EXPECT_EQ(fit["backend"], "cpu");
}

TEST_F(Cli, EveryFitOptionReachesTheModelFile) {
  succeed(
      "fit train.csv --obs x,v --action u --episode episode --time t --angles x --history 2 -o model "
      "--hidden 5,3 "
      "--activation tanh --likelihood student-t --noise 0.25 --no-standardize --estimator antithetic "
      "--particles 6 "
      "--batch 7 --steps 9 --learning-rate 0.002 --family mixture --components 3 --prior gaussian --prior-sd "
      "1.5 "
      "--temperature 0.5 --schedule power:0.75 --seed 18446744073709551615");
  const Posterior model = Posterior::load(folder.path("model"));
  EXPECT_EQ(
      model.columns(),
      (Columns{.obs = {"x", "v"}, .action = {"u"}, .time = "t", .episode = "episode", .angles = {"x"}}));
  EXPECT_EQ(
      model.model(),
      (ModelOptions{{5, 3}, Activation::tanh, Likelihood::student_t, Noise::known, 0.25, false, {"x"}, 2}));
  const Summary summary = model.summary();
  const TrainingOptions& training = summary.training;
  EXPECT_EQ(summary.seed, UINT64_MAX);
  EXPECT_EQ(training.estimator, Estimator::antithetic);
  EXPECT_EQ(std::tuple(training.particles, training.batch, summary.steps, training.components),
            std::tuple(6, 7, 9, 3));
  EXPECT_EQ(std::tuple(training.learning_rate, training.prior_sd, training.temperature),
            std::tuple(0.002, 1.5, 0.5));
  EXPECT_EQ(std::tuple(training.schedule.kind, training.schedule.parameter),
            std::tuple(Schedule::Kind::power, 0.75));
}

TEST_F(Cli, OneSeedGivesOneFileOnAnyThreadCount) {
  succeed(network_fit + " --seed 3 --threads 1");
  const std::string first = file("model");
  succeed(network_fit + " --seed 3 --threads 2");
  EXPECT_TRUE(file("model") == first);
  succeed(network_fit + " --seed 4 --threads 1");
  EXPECT_FALSE(file("model") == first);
}

TEST_F(Cli, FromKeepsTheSettingsThatAreNotGivenAndTakesMoreData) {
  succeed(network_fit + " --batch 16 --learning-rate 0.003");
  succeed("fit train.csv test.csv --from model --steps 7 --batch 32 -o model");
  const Summary summary = Posterior::load(folder.path("model")).summary();
  EXPECT_EQ(summary.rows, 700U);
  EXPECT_EQ(summary.steps, 7U);
  EXPECT_EQ(summary.training.batch, 32);
  EXPECT_EQ(summary.training.learning_rate, 0.003);
  EXPECT_EQ(summary.training.components, 2);
}

TEST_F(Cli, PriorFromKeepsWhatTheSavedModelKnew) {
  succeed(linear_fit);
  folder.write("few.csv", "episode,x,v,u\n0,0,0,0\n0,0.01,-0.01,0\n0,0.02,0.01,0\n");
  succeed("fit few.csv --prior-from model --steps 3000 -o prior_kept");
  succeed("fit few.csv --from model --steps 3000 -o prior_lost");
  const double before = json("eval model test.csv")["log_likelihood"];
  EXPECT_NEAR(json("eval prior_kept test.csv")["log_likelihood"], before, 0.2);
  EXPECT_LT(json("eval prior_lost test.csv")["log_likelihood"], before - 0.5);
}

TEST_F(Cli, FlagsThatConflictWithASavedModelAreRefused) {
  succeed(network_fit);
  const std::string more = "fit train.csv --from model --steps 5 -o other ";
  for (const std::string flag : {"--hidden 9", "--activation relu", "--noise 0.1", "--no-standardize",
                                 "--no-saturate", "--history 1", "--angles x", "--obs v,x --action u"}) {
    expect_refused(more + flag, flag.substr(0, flag.find(' ')) + " differs");
  }
  expect_refused(more + "--prior-from model", "conflict");
  expect_refused("fit train.csv --prior-from model --prior uniform -o other", "conflicts");
  EXPECT_FALSE(std::filesystem::exists(folder.path("other")));
  succeed(more + "--hidden 8 --obs x,v --action u");
}

TEST_F(Cli, ADivergedFitFailsAndKeepsTheOldModel) {
  succeed(network_fit);
  const std::string old = file("model");
  const Exit exit = run(network_fit + " --learning-rate 1e30 --json");
  EXPECT_EQ(exit.status, 1);
  EXPECT_THAT(exit.err, HasSubstr("diverged"));
  EXPECT_TRUE(file("model") == old);
}

}  // namespace credence::test
