#pragma once

#include <credence/replay_buffer.hpp>

#include <cmath>
#include <cstddef>
#include <optional>
#include <vector>

// A tank overflows, a joint meets its stop, a sensor reaches the end of its scale. A smooth model of the
// change cannot stop dead there, and a long rollout that overshoots never comes back.
namespace credence::detail {

/// Where an observation stops, in the data's units.
struct Saturation {
  std::optional<double> low, high;
};

/// Finds the observations whose lowest or highest value is one that the system runs into and stays at.
class SaturationFinder {
 public:
  void include(const Row& row);
  /// After at least one row.
  [[nodiscard]] Saturation of(int obs) const;

 private:
  /// The two highest values so far.
  struct Peak {
    void include(double from, double to);
    [[nodiscard]] bool is_limit(std::size_t all_rows) const;

    double value = -HUGE_VAL, second = -HUGE_VAL;
    std::size_t rows = 0, second_rows = 0;
    std::size_t arrivals = 0;  ///< rows that come to `value` from below
  };

  std::vector<Peak> highs_, lows_;  // the lows are negated
  std::size_t rows_ = 0;
};

}  // namespace credence::detail
