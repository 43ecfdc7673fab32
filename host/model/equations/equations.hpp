#pragma once

#include <credence/warning.hpp>

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/model/equations/c_text.hpp"
#include "host/model/equations/graph.hpp"

namespace credence::detail {

struct EquationOptions {
  int draws = 0;
  std::uint64_t seed = 0;
  bool uncertainty = false;  ///< the graph also gives model_sd and noise_sd
  std::optional<CNames> c;   ///< present: C text, and otherwise a graph
};

/// A model in a form that runs without Credence.
struct Equations {
  CSource c;
  Graph graph;
  int draws = 0;
  std::size_t weights = 0;  ///< of all the draws
  /// The first column that single precision cannot carry, if any.
  std::optional<std::string> needs_double;
  std::vector<Warning> warnings;

  /// A float rounds by up to 6e-8 of its size. That must stay below 1e-4 of the column's standard deviation,
  /// and below 1e-3 of the usual change that a step adds to it, if one does.
  void check_precision(const std::string& column, double mean, double sd, double change = HUGE_VAL) {
    constexpr double kMostSds = 1000, kMostChanges = 16000;
    if (!needs_double && (std::abs(mean) > kMostSds * sd || std::abs(mean) + 2 * sd > kMostChanges * change))
      needs_double = column;
  }
};

}  // namespace credence::detail
