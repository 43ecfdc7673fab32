#pragma once

#include <credence/log.hpp>

#include <cmath>
#include <vector>

namespace credence::detail {

inline bool is_present(double cell) { return !std::isnan(cell); }

/// A copy of some rows of a signal.
inline std::vector<double> copy_of(const Signal& signal, Log::Episode rows) {
  return {signal.begin() + rows.begin, signal.begin() + rows.end};
}

/// The value within half a modulus of `near` that a counter shows as `count`.
inline double nearest_count(double count, double near, double modulus) {
  return count + modulus * std::round((near - count) / modulus);
}

/// Lets each of the columns' counters run on from its first value in an episode. A second call changes
/// nothing.
void unwrap_counters(Log& log);

}  // namespace credence::detail
