#pragma once

#include <limits>
#include <string>
#include <vector>

namespace credence::report {

/// The least and the most of some finite values.
struct Extent {
  double least = std::numeric_limits<double>::infinity();
  double most = -std::numeric_limits<double>::infinity();

  void include(const std::vector<double>& values);
};

struct Tick {
  double value = 0;
  std::string label;
};

/// Places values along one side of a chart.
class Axis {
 public:
  /// `margin` is the share of the extent that is left free at each end. An extent of no width is widened.
  Axis(Extent extent, double margin);

  /// 0 at the low end, and 1 at the high end.
  [[nodiscard]] double share(double value) const { return (value - low_) / (high_ - low_); }
  /// Round values, with the digits that it takes to tell them apart.
  [[nodiscard]] std::vector<Tick> ticks() const;

 private:
  double low_;
  double high_;
};

}  // namespace credence::report
