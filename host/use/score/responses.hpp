#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "host/model/dynamics.hpp"

namespace credence::detail {

/// Points × observations, row-major, in the data's units. The band is the central 90% of the model's
/// uncertainty.
struct Response {
  std::vector<double> low, median, high;
};

struct FrequencyResponse {
  Response gain;   ///< in decibels
  Response phase;  ///< in degrees, unwrapped
};

/// How a model's draws answer simple inputs, from the state in which every column has stood at its mean in a
/// log.
class Responses {
 public:
  Responses(const Model& model, const Log& log, const DrawOptions& draws);

  /// There are none without continuous actions, or where the draws cannot be linearised.
  [[nodiscard]] bool empty() const { return maps_.empty(); }
  /// The time that one step takes; 1 is a row of a log without a clock.
  [[nodiscard]] double dt() const { return dt_; }
  /// The change in the observations at every `stride`-th step, after one action rises by its standard
  /// deviation.
  [[nodiscard]] Response step(std::size_t input, std::size_t points, std::size_t stride) const;
  /// Of small signals, at rising frequencies in radians a step. Empty for a state that is too large.
  [[nodiscard]] FrequencyResponse frequency(std::size_t input, std::span<const double> frequencies) const;

 private:
  Model model_;
  std::vector<double> action_, sizes_;
  std::vector<LocalMap> maps_;
  std::vector<LinearSystem> systems_;
  double dt_ = 1;
};

}  // namespace credence::detail
