#pragma once

#include <credence/evaluate.hpp>

#include <cstddef>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

// Scores of many-step predictions, for either kind of model.
namespace credence::detail {

/// A central 90% interval.
struct Band {
  double low, median, high;
};

/// Where each output has been seen, and so where a simulation of it has run away.
class OutputRanges {
 public:
  explicit OutputRanges(std::ptrdiff_t outputs) : ranges_(outputs) {}

  /// NaN is left out.
  void include(std::size_t output, double value);
  /// An angle may run on for ever, and is compared the short way round. `radian` is a radian in its unit.
  void set_angle(std::size_t output, double radian) { ranges_[output].radian = radian; }

  [[nodiscard]] std::size_t size() const { return ranges_.size(); }
  /// 0 for what is not an angle.
  [[nodiscard]] double radian(std::size_t output) const { return ranges_[output].radian; }
  [[nodiscard]] bool is_far_out(std::size_t output, double value) const;

 private:
  struct Range {
    double least = std::numeric_limits<double>::infinity();
    double most = -std::numeric_limits<double>::infinity();
    double radian = 0;
  };

  std::vector<Range> ranges_;
};

/// The first step at which the fan's mean or its 90% band is far out.
std::optional<Runaway> first_runaway(const Fan& fan, const OutputRanges& ranges);

/// At most 4,096 of the starts, spread evenly over them.
std::vector<std::size_t> spread_starts(std::span<const std::size_t> starts);

/// Compares bands with what was logged. A band that has run away does not count as covering anything.
class BandScores {
 public:
  BandScores(OutputRanges ranges, std::vector<std::string> names);

  /// `step` counts from 0. A logged value of NaN is not scored.
  void add(std::size_t output, std::size_t step, double logged, const Band& band);

  // Each throws InputError if nothing was scored.
  [[nodiscard]] FreeRunEvaluation of_free_run(int warm_up, std::size_t rows);
  [[nodiscard]] HorizonEvaluation of_horizon(std::size_t starts);

 private:
  struct Output {
    double squares = 0;
    std::vector<float> widths;  ///< one for each scored value
    std::size_t runaways = 0;
    std::size_t first_runaway = std::numeric_limits<std::size_t>::max();
  };

  OutputRanges ranges_;
  std::vector<std::string> names_;
  std::vector<Output> outputs_;
  std::size_t covered_ = 0;
};

}  // namespace credence::detail
