#include "host/use/score/correlation.hpp"

#include <cmath>

namespace credence::detail {

namespace {

/// With a mean of 0 and a sum of squares of 1, and 0 for NaN.
std::vector<double> normalised(std::span<const double> values) {
  double sum = 0, count = 0, squares = 0;
  for (const double value : values) {
    if (!std::isnan(value)) sum += value, ++count;
  }
  std::vector<double> centred;
  for (const double value : values)
    squares += std::pow(centred.emplace_back(std::isnan(value) ? 0 : value - sum / count), 2);
  for (double& value : centred) value /= std::sqrt(squares);
  return centred;
}

}  // namespace

std::vector<double> lagged_correlation(std::span<const double> later, std::span<const double> earlier,
                                       std::size_t lags) {
  const std::vector<double> a = normalised(later), b = normalised(earlier);
  std::vector<double> correlation(lags + 1);
  for (std::size_t lag = 0; lag <= lags; ++lag) {
    for (std::size_t t = lag; t < a.size(); ++t) correlation[lag] += a[t] * b[t - lag];
  }
  return correlation;
}

}  // namespace credence::detail
