#pragma once

#include <functional>

#include "host/learn/infer/quadratic.hpp"

namespace credence::detail {

enum class AscentStatus {
  converged,      ///< the next step is lost in a noise that is itself within the tolerance
  known_mode,     ///< it reached a mode that is already known
  out_of_budget,  ///< the budget ran out
  diverged,       ///< q grew without bound
  failed,         ///< no particle had a finite density
};

struct AscentPlan {
  Design design = Design::regression;
  int particles = 0;  ///< the fewest in a step
  /// true: a loose tolerance, on one minibatch, under the schedule. false: a tight one, on all the data.
  bool searching = true;
  InferenceBudget budget;
  std::function<bool(const Gaussian&)> is_known = [](const Gaussian&) { return false; };
};

struct PosteriorMode {
  Gaussian q;
  double elbo = 0;  ///< as in Quadratic; −∞ if nothing was measured
  AscentStatus status = AscentStatus::out_of_budget;
};

/// Takes steps of Eq. (6) from `start`, within a trust region and with as many particles as the noise needs.
PosteriorMode ascend(Target& target, const Gaussian& start, const AscentPlan& plan);

}  // namespace credence::detail
