#include "host/use/report/axis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace credence::report {

namespace {

constexpr int kMostTicks = 6;
/// An extent below this share of its values is rounding.
constexpr double kResolution = 1e-12;

/// The least of 1, 2 and 5 times a power of ten that is at least `step`.
double round_step(double step) {
  const double power = std::pow(10.0, std::floor(std::log10(step)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= step) return factor * power;
  }
  return 10 * power;
}

}  // namespace

void Extent::include(const std::vector<double>& values) {
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    least = std::min(least, value);
    most = std::max(most, value);
  }
}

Axis::Axis(Extent extent, double margin) {
  if (extent.least > extent.most) extent = {0, 1};
  const double width = extent.most - extent.least;
  const double size = std::abs(extent.most);
  const double free = width > kResolution * size ? margin * width : std::max(1.0, 0.01 * size);
  low_ = extent.least - free;
  high_ = extent.most + free;
}

std::vector<Tick> Axis::ticks() const {
  const double step = round_step((high_ - low_) / kMostTicks);
  const double size = std::max({std::abs(low_), std::abs(high_), step});
  const int digits = std::max(6, 2 + static_cast<int>(std::log10(size / step)));
  const double first = std::ceil(low_ / step);
  std::vector<Tick> ticks;
  for (int i = 0; i <= kMostTicks && (first + i) * step <= high_; ++i) {
    const double value = (first + i) * step;
    ticks.push_back({value, fmt::format("{:.{}g}", value, digits)});
  }
  return ticks;
}

}  // namespace credence::report
