#include "tests/host/cli/fixture.hpp"

namespace credence::test {

TEST_F(Cli, BadDataIsLocatedAndLeavesTheOldModel) {
  succeed(linear_fit);
  const std::string old = file("model");
  folder.write("text.csv", "x,v,u\n1,2,3\n4,five,6\n7,8,9\n");
  folder.write("nan.csv", "x,v,u\n1,2,3\nnan,5,6\n7,8,9\n");
  folder.write("empty.csv", "");
  const auto fit = [](const std::string& data) {
    return "fit " + data + " --obs x,v --action u -o model --json";
  };
  for (const char* cause : {"text.csv", "line 3", "'v'"}) expect_refused(fit("text.csv"), cause);
  for (const char* cause : {"nan.csv", "line 3", "'x'"}) expect_refused(fit("nan.csv"), cause);
  expect_refused(fit("train.csv empty.csv"), "empty.csv");
  expect_refused(fit("absent.csv"), "absent.csv");
  expect_refused("fit train.csv --obs x,speed -o model", "'speed'");
  EXPECT_TRUE(file("model") == old);
}

TEST_F(Cli, BadOptionsAreNamedAndLeaveTheOldModel) {
  succeed(linear_fit);
  const std::string old = file("model");
  const std::map<std::string, std::string> causes = {
      {"--stpes 5", "--stpes"},
      {"--steps -1", "--steps"},
      {"--steps 1.5", "--steps"},
      {"--steps 0", "steps"},
      {"--steps 5 --steps 6", "--steps"},
      {"--seed 18446744073709551616", "--seed"},
      {"--estimator best", "per-unit"},
      {"--hidden 8,,8", "--hidden"},
      {"--hidden 0", "hidden"},
      {"--noise known", "--noise"},
      {"--noise -1", "noise"},
      {"--temperature nan", "--temperature"},
      {"--temperature 0", "temperature"},
      {"--learning-rate 1e999", "--learning-rate"},
      {"--schedule linear", "schedule"},
      {"--checkpoint-every 0", "--checkpoint-every"},
      {"--angles u", "'u'"},
      {"--target t", "regression"},
      {"--particles 5", "particles"},
      {"--family mean-field --components 3", "one component"},
      {"--family flow --estimator per-unit", "flow"},
      {"--backend cpu --tf32", "tf32"},
      // Past the limits.
      {"--hidden 1000000", "1024"},
      {"--hidden 2,2,2,2,2,2,2,2,2", "8"},
      {"--particles 2000000000", "65536"},
      {"--batch 2000000000", "65536"},
      {"--components 100000", "256"},
      {"--history 100000", "64"},
      {"--threads 100000", "1024"},
  };
  for (const auto& [flags, cause] : causes)
    expect_refused("fit train.csv --obs x,v --action u -o model " + flags, cause);
  EXPECT_TRUE(file("model") == old);
}

TEST_F(Cli, BadUsagePointsToTheHelp) {
  expect_refused("", "credence --help");
  expect_refused("train", "'train'");
  expect_refused("fit train.csv --obs x", "credence fit --help");
  expect_refused("rollout model test.csv", "--horizon");
  expect_refused("agent acrobot", "deep-sea");
  EXPECT_THAT(succeed("fit --help"), testing::AllOf(HasSubstr("--estimator"), HasSubstr("--history")));
  EXPECT_THAT(succeed("identify --help"), Not(HasSubstr("--history")));
  EXPECT_THAT(succeed("--version"), ::testing::StartsWith("credence "));
}

TEST_F(Cli, TheOutputIsCheckedBeforeTheWorkAndIsNeverAnInput) {
  const std::string endless = "fit train.csv --obs x,v --steps 2000000000 --temperature 1 -o ";
  const std::string data = file("train.csv");
  expect_refused(endless + "absent/model", "absent/model");
  expect_refused(endless + ".", "directory");
  expect_refused(endless + "./train.csv", "overwrite");
  succeed(linear_fit);
  expect_refused("predict model train.csv -o train.csv", "overwrite");
  expect_refused("report model train.csv -o model", "overwrite");
  EXPECT_TRUE(file("train.csv") == data);
}

TEST_F(Cli, AModelFileThatIsNotWholeIsRefused) {
  succeed(linear_fit);
  std::string bytes = file("model");
  folder.write("short", bytes.substr(0, bytes.size() - 1));
  bytes.back() ^= 1;
  folder.write("altered", bytes);
  for (const std::string name : {"short", "altered", "absent", "train.csv"})
    expect_refused("eval " + name + " test.csv", name);
}

TEST_F(Cli, QueriesPastTheModelOrTheDataAreRefused) {
  succeed(linear_fit);
  expect_refused("eval model test.csv --draws 0", "--draws");
  expect_refused("eval model test.csv --horizon 101", "101");
  expect_refused("rollout model test.csv --horizon 0", "horizon");
  expect_refused("rollout model test.csv --horizon 5 --start 300", "300");
  expect_refused("predict model test.csv --dt 0.1", "--time");
}

}  // namespace credence::test
