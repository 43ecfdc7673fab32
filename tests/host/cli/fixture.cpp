#include "tests/host/cli/fixture.hpp"

#include <fmt/format.h>

#include <random>
#include <sstream>

namespace credence::test {

Csv::Csv(const std::string& text) {
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const bool is_header = header.empty();
    std::istringstream cells(line);
    std::size_t column = 0;
    for (std::string cell; std::getline(cells, cell, ','); ++column) {
      if (is_header) {
        header.push_back(cell);
      } else {
        columns[header.at(column)].push_back(std::stod(cell));
      }
    }
  }
}

Cli::Cli() { write_logs(4, 3); }

void Cli::write_logs(int training_episodes, int test_episodes) const {
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  for (const auto& [name, episodes] :
       {std::pair("train.csv", training_episodes), std::pair("test.csv", test_episodes)}) {
    std::string log = "t,episode,x,v,u\n";
    for (int episode = 0; episode < episodes; ++episode) {
      double x = normal(random);
      double v = normal(random);
      for (int row = 0; row < kEpisodeRows; ++row) {
        const double u = normal(random);
        log += fmt::format("{},{},{},{},{}\n", row * kStep, episode, x, v, u);
        const double acceleration = u - x - 0.5 * v;
        x += kStep * v + kNoise * normal(random);
        v += kStep * acceleration + kNoise * normal(random);
      }
    }
    folder.write(name, log);
  }
}

std::string Cli::succeed(const std::string& arguments) const {
  const Exit exit = run(arguments);
  if (exit.status != 0)
    throw std::runtime_error(fmt::format("{}: status {}\n{}", arguments, exit.status, exit.err));
  return exit.out;
}

void Cli::expect_refused(const std::string& arguments, const std::string& cause) const {
  const Exit exit = run(arguments);
  EXPECT_EQ(exit.status, 2) << arguments << '\n' << exit.err;
  EXPECT_THAT(exit.err, HasSubstr(cause)) << arguments;
  EXPECT_EQ(exit.out, "") << arguments;
}

}  // namespace credence::test
