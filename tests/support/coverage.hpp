#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <span>

// Whether 90% bands hold 90% of the values, within the sampling error.
namespace credence::test {

/// A coverage varies with the values that it was measured on, and with those that set the bands' width. Both
/// are counted as independent values. The bound is three standard errors of the log odds, which is two-sided
/// however few the values are: a coverage of 100% is infinitely far out.
inline ::testing::AssertionResult covers_90(double coverage, double scored, double fitted) {
  const double error = std::sqrt((1 / scored + 1 / fitted) / (0.9 * 0.1));
  const auto bound = [&](double errors) { return 1 / (1 + std::exp(-errors * error) / 9); };
  return ::testing::AssertionResult(bound(-3) < coverage && coverage < bound(3))
         << "the coverage is " << coverage << ", and 90% bands would give " << bound(-3) << " to "
         << bound(3);
}

/// How many independent values would give as precise a coverage as these blocks together do. Each has the
/// coverage of equally many neighbouring rows, and is longer than the errors' memory.
inline double independent_values(std::span<const double> blocks) {
  const auto count = static_cast<double>(blocks.size());
  const double mean = std::accumulate(blocks.begin(), blocks.end(), 0.0) / count;
  double squares = 0;
  for (const double block : blocks) squares += (block - mean) * (block - mean);
  return mean * (1 - mean) / (squares / (count - 1) / count);
}

}  // namespace credence::test
