#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "host/learn/identify/candidate.hpp"
#include "host/model/state_space/record.hpp"

// Linear models by least squares alone, from which training starts.
namespace credence::detail {

/// A linear model, and the observer gains L that may suit it.
struct LinearStart {
  Candidate candidate;
  std::vector<std::vector<double>> gains;
};

/// Subspace identification: the states are those combinations of the past that best predict the future. The
/// past and the future are means over blocks of `stride` rows, so that a long stride sees slow dynamics under
/// noise.
class Subspace {
 public:
  /// It looks far enough back for `least_order` states, if the stretches allow.
  Subspace(const Record& record, std::span<const Stretch> stretches, int stride, int least_order);
  /// For a log under feedback, whose later inputs carry the noise. The future is what an autoregression on so
  /// many rows expects without them. Its starts predict, and may be unstable.
  static Subspace of_autoregression(const Record& record, std::span<const Stretch> stretches, int lags);
  /// The states are the outputs themselves, and so there are as many. Those of `positions` come first, as
  /// integrators. Each stretch has a row of its episode before it.
  Subspace(const Record& record, std::span<const Stretch> stretches, std::span<const int> positions);

  /// None if the stretches were too short for this order.
  [[nodiscard]] std::optional<LinearStart> start(const Units& units, int order) const;

  struct Samples;

 private:
  Subspace() = default;

  std::shared_ptr<const Samples> samples_;
};

/// For each input, the rows by which it acts later than the next row.
std::vector<int> estimate_delays(const Record& record, bool under_feedback);

}  // namespace credence::detail
