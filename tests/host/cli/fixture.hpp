#pragma once

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <map>
#include <string>
#include <vector>

#include "tests/host/cli/process.hpp"

namespace credence::test {

using Json = nlohmann::json;
using ::testing::HasSubstr;
using ::testing::Not;

/// A CSV of numbers whose header needs no quotes.
struct Csv {
  explicit Csv(const std::string& text);

  std::vector<std::string> header;
  std::map<std::string, std::vector<double>> columns;
};

/// A folder with train.csv and test.csv: logs of a linear spring, with the columns t, episode, x, v and u.
class Cli : public ::testing::Test {
 protected:
  static constexpr int kEpisodeRows = 101;
  static constexpr double kStep = 0.1;
  static constexpr double kNoise = 0.02;  ///< the standard deviation of both outputs

  /// A linear model that takes no time.
  const std::string linear_fit =
      "fit train.csv --obs x,v --action u --episode episode --hidden none --likelihood gaussian "
      "--temperature 1 "
      "--steps 300 -o model";
  /// The same for a network.
  const std::string network_fit =
      "fit train.csv --obs x,v --action u --episode episode --hidden 8 --components 2 --temperature 1 "
      "--steps 50 -o "
      "model";

  Cli();
  /// Replaces both logs.
  void write_logs(int training_episodes, int test_episodes) const;

  [[nodiscard]] Exit run(const std::string& arguments) const {
    return Process(folder.path(), arguments).wait();
  }
  /// Standard output. Throws unless the status is 0.
  std::string succeed(const std::string& arguments) const;
  /// Throws unless standard output is one JSON value.
  [[nodiscard]] Json json(const std::string& arguments) const {
    return Json::parse(succeed(arguments + " --json"));
  }
  /// Expects status 2, `cause` in the message, and nothing on standard output.
  void expect_refused(const std::string& arguments, const std::string& cause) const;
  [[nodiscard]] std::string file(const std::string& name) const { return bytes_of(folder.path(name)); }

  Scratch folder;
};

}  // namespace credence::test
