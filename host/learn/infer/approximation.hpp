#pragma once

#include <optional>
#include <vector>

#include "host/learn/infer/gaussian.hpp"
#include "host/model/flow/flow.hpp"

namespace credence::detail {

struct Sample {
  Matrix u;
  Vector log_q;
};

/// q of any family: a mixture of Gaussians, or one Gaussian whose ε first passes through a flow.
struct Approximation {
  std::vector<Gaussian> components;
  std::vector<double> shares = {1};
  std::optional<Flow> flow;
  bool heavy_tailed = false;  ///< ε is a multivariate Student-t, and no longer normal

  /// In mirrored pairs ±ε, which cancels most of the sampling error of a mean.
  [[nodiscard]] Sample draw(Random& random, Eigen::Index count) const;
};

}  // namespace credence::detail
