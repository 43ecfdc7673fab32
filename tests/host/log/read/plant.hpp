#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "tests/host/log/read/reading.hpp"

namespace credence::test {

/// A log by column. NaN is written as an empty cell.
struct PlantLog : std::map<std::string, std::vector<double>> {
  [[nodiscard]] std::string csv() const;
};

/// v' = 0.96 v + 0.08 u plus noise, with the columns t, u and v.
struct Plant {
  static constexpr double kPole = 0.96, kGain = 0.08, kStep = 0.02;

  int rows = 1000;
  int hold = 10;  ///< rows for which u keeps a value from ±1.5
  int delay = 0;
  double noise = 0.005;
  std::uint64_t seed = 1;
  std::function<double(int row, double v)> control;  ///< gives u in place of the random values
  std::function<double(int row)> load;               ///< added to u, and not logged

  [[nodiscard]] PlantLog run() const;
};

class Checking : public Reading {
 protected:
  [[nodiscard]] io::Dataset check(const PlantLog& log, const io::CheckOptions& checks = {}) const {
    const std::filesystem::path path = scratch.write("log.csv", log.csv());
    return io::read({&path, 1}, {.columns = columns, .checks = checks});
  }

  Columns columns{.obs = {"v"}, .action = {"u"}, .time = "t"};
};

/// Such as "held v".
std::vector<std::string> kinds_of(const io::Dataset& data);

/// The gain of u in the least-squares model of the change in v over one of the plant's steps.
double fitted_gain(const ReplayBuffer& data);

}  // namespace credence::test
