#pragma once

#include <credence/policy.hpp>

#include <optional>
#include <span>
#include <vector>

#include "host/model/equations/equations.hpp"
#include "kernels/imagination.hpp"

namespace credence::detail {

/// How a network reads one observation: held from low to high, less the shift, over the scale.
struct ObservationUnit {
  double shift = 0, scale = 1;
  double low = -HUGE_VAL, high = HUGE_VAL;
};

/// A discrete action is the output that is greatest. A continuous one is the tanh of its output, between the
/// bounds; any further outputs are for exploring.
struct PolicyNetwork {
  Spaces spaces;
  std::vector<ObservationUnit> units;
  Stack stack;               ///< rectified, and without a linear path
  std::vector<float> theta;  ///< members × weights; their outputs are added

  [[nodiscard]] std::vector<double> outputs(std::span<const double> obs) const;
  /// From the outputs, or from the first of them.
  [[nodiscard]] std::vector<double> action(std::span<const double> from) const;
  /// C text if it has names, and otherwise a graph.
  [[nodiscard]] Equations equations(const std::optional<CNames>& names) const;
};

/// Of one θ of a rectified network without a linear path.
Eigen::VectorXd outputs_of(const Stack& stack, const float* theta, Eigen::VectorXd h);

/// Numbered columns for an environment's observations and actions.
Columns policy_columns(const Spaces& spaces);

}  // namespace credence::detail
