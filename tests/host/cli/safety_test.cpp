#include <credence/posterior.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <random>
#include <sstream>

#include "tests/host/cli/fixture.hpp"

namespace credence::test {

class CliInterrupted : public Cli {
 protected:
  /// Sends `signal` to a fit once it has written a checkpoint. The checkpoints hold it back until then.
  Exit interrupt(const std::string& arguments, int signal) const {
    Process fit(folder.path(), arguments + " --checkpoint-every 1e-9 -o model");
    fit.await(folder.path("model"));
    fit.send(signal);
    return fit.wait();
  }

  const std::string small_fit =
      "fit train.csv --obs x,v --action u --episode episode --hidden 4 --components 2 "
      "--batch 16 --particles 4 --threads 1 ";
};

TEST_F(CliInterrupted, CtrlCSavesAndResumeGivesTheSameBytes) {
  const std::string fit = small_fit + "--temperature 1 --steps 3000 --seed 5";
  succeed(fit + " -o unbroken");
  const Exit exit = interrupt(fit + " --json", SIGINT);
  EXPECT_EQ(exit.status, 1);
  EXPECT_THAT(exit.err, HasSubstr("--resume"));
  EXPECT_EQ(Json::parse(exit.out)["finished"], false);
  EXPECT_THAT(run("eval model test.csv").err, HasSubstr("unfinished"));

  expect_refused("fit train.csv -o model --resume --steps 4000", "--steps differs");
  expect_refused("fit train.csv -o model --resume --seed 6", "--seed differs");
  expect_refused("fit test.csv -o model --resume", "data");
  succeed(fit + " -o model --resume");
  EXPECT_TRUE(file("model") == file("unbroken"));

  const Exit again = run(fit + " -o model --resume");
  EXPECT_EQ(again.status, 0);
  EXPECT_THAT(again.err, HasSubstr("already finished"));
}

TEST_F(CliInterrupted, AGoodModelStaysUntilAFinishedOneReplacesIt) {
  succeed(network_fit);
  const std::string good = file("model"), fit = small_fit + "--temperature 1 --steps 3000 --json";
  Process stopped(folder.path(), fit + " --checkpoint-every 1e-9 -o model");
  stopped.await(folder.path("model.checkpoint"));
  stopped.send(SIGINT);
  EXPECT_EQ(Json::parse(stopped.wait().out)["checkpoint"], "model.checkpoint");
  EXPECT_TRUE(file("model") == good);

  succeed(fit + " -o model --resume");
  succeed(fit + " -o unbroken");
  EXPECT_TRUE(file("model") == file("unbroken"));
  EXPECT_FALSE(exists(folder.path("model.checkpoint")));
}

TEST_F(CliInterrupted, ASearchForSettingsResumesFromTheDataAndTheModelAlone) {
  succeed(small_fit + "--temperature auto -o unbroken");
  EXPECT_EQ(interrupt(small_fit + "--temperature auto", SIGTERM).status, 1);
  succeed("fit train.csv -o model --resume");
  EXPECT_TRUE(file("model") == file("unbroken"));
}

TEST_F(CliInterrupted, AKillAtAnyMomentLeavesAModelThatLoads) {
  std::mt19937 random(1);
  for (int kill = 0; kill < 100; ++kill) {
    std::filesystem::remove(folder.path("model"));
    // With a checkpoint at every step, most of the time goes on saving.
    Process fit(folder.path(),
                small_fit + "--temperature 1 --steps 2000000000 --checkpoint-every 1e-9 -o model");
    fit.await(folder.path("model"));
    usleep(random() % 10000);
    fit.send(SIGKILL);
    ASSERT_EQ(fit.wait().status, 128 + SIGKILL);
    ASSERT_FALSE(Posterior::load(folder.path("model")).summary().finished) << "kill " << kill;
  }
}

TEST_F(CliInterrupted, ASecondCtrlCEndsTheProcess) {
  ASSERT_EQ(mkfifo(folder.path("pipe").c_str(), 0600), 0);
  Process fit(folder.path(),
              "fit train.csv --obs x,v --action u --hidden 64,64 --temperature 1 --steps 1 -o pipe");
  // It is now stuck in saving a model that is larger than the pipe, and cannot answer the first.
  const int pipe = open(folder.path("pipe").c_str(), O_RDONLY);
  for (int sent = 0; sent < 2; ++sent) fit.send(SIGINT), usleep(500'000);
  close(pipe);
  EXPECT_EQ(fit.wait().status, 128 + SIGINT);
}

TEST_F(Cli, ResumeRefusesAFinishedModelOfOtherDataOrColumns) {
  std::string changed = file("train.csv");
  changed.insert(changed.find(",0.", changed.size() / 2) + 3, "0");
  folder.write("changed.csv", changed);
  for (const std::string command :
       {"fit --hidden none --temperature 1 --steps 9", "identify --hidden none --states 1"}) {
    const std::string start = command + " --episode episode -o model ";
    succeed(start + "train.csv --obs x --action u");
    EXPECT_THAT(run(start + "train.csv --resume").err, HasSubstr("already finished"));
    for (const char* other :
         {"test.csv", "changed.csv", "train.csv --obs v --action u", "train.csv --obs x --action v"})
      expect_refused(start + other + " --resume", "differ");
  }
}

TEST_F(CliInterrupted, JsonHasTheWarningsOfStandardError) {
  std::string log = "x,u,still\n";
  for (int row = 0; row < 200; ++row)
    log += row == 90
               ? ",1,0\n"
               : std::to_string(1e6 + std::sin(0.3 * row * row)) + "," + std::to_string(row % 7) + ",0\n";
  folder.write("odd.csv", log);
  interrupt(small_fit + "--temperature 1 --steps 2000000000", SIGINT);
  std::filesystem::rename(folder.path("model"), folder.path("unfinished"));
  const std::string data = " odd.csv --obs x --action u,still";
  for (const std::string& command :
       {"inspect" + data, "identify" + data + " --hidden none --states 1 -o model",
        "fit" + data + " --hidden none --temperature 1 --steps 9 -o model", std::string("eval model odd.csv"),
        std::string("predict unfinished test.csv"), std::string("export unfinished -o plant.c"),
        std::string("rollout model odd.csv --horizon 2"), std::string("report model odd.csv -o page.html"),
        std::string("fit odd.csv -o model --resume")}) {
    const Exit exit = run(command + " --json");
    std::vector<std::string> shown, listed;
    std::istringstream lines(exit.err);
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with("warning: ")) shown.push_back(line);
    }
    const Json result = Json::parse(exit.out);
    for (const Json& warning : result.at("warnings"))
      listed.push_back("warning: " + warning.at("message").get<std::string>());
    EXPECT_EQ(listed, shown) << command;
    EXPECT_FALSE(shown.empty()) << command;
  }
}

TEST_F(Cli, ADiskWithoutRoomFailsAndKeepsTheOldModel) {
  succeed(network_fit);
  const std::string old = file("model");
  const Exit exit = Process(folder.path(), network_fit + " --seed 1", "ulimit -f 1").wait();
  EXPECT_EQ(exit.status, 1);
  EXPECT_THAT(exit.err, HasSubstr("cannot write model"));
  EXPECT_TRUE(file("model") == old);
  EXPECT_EQ(Process(folder.path(), "predict model test.csv", "ulimit -f 1").wait().status, 1);
}

}  // namespace credence::test
