#pragma once

#include <optional>

#include "host/log/read/arrays.hpp"

// What a file holds, for a user who has not chosen the columns yet.
namespace credence::io::detail {

/// Counts a signal's samples, and finds their rate.
class SampleCounter {
 public:
  /// `time` is NaN if it is not known.
  void add(double time);
  [[nodiscard]] std::size_t samples() const { return samples_; }
  [[nodiscard]] SignalSummary summary(std::string name) const;

 private:
  std::size_t samples_ = 0;
  double last_ = NAN, steps_ = 0, duration_ = 0;
};

/// The first name that is a usual one for a clock.
std::optional<std::size_t> guess_clock(const std::vector<std::string>& names);

/// `time` names the clock, or is empty to have it guessed.
Listing list_arrays(const ArrayFile& file, const std::string& time);

}  // namespace credence::io::detail
