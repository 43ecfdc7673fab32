#pragma once

#include <optional>

#include "host/learn/calibrate/fit.hpp"

// Whether what a simulator misses is noise.
namespace credence::calibration {

/// How far blocks of the log disagree about the parameters, as a multiple of the variance that the fit's
/// noise leads one to expect. It is the ratio of the sandwich covariance to the model's own.
struct Disagreement {
  double pooled = 1;  ///< over all directions
  double most = 1;    ///< of any one parameter
  double chance = 1;  ///< that noise alone gives `pooled` or more
};

Disagreement disagreement(const Fit& fit);

struct Misfit {
  Index output = 0;
  std::string evidence;  ///< a clause about what the simulator misses of that observation
};

/// For a fit whose noise is autoregressive. Noise may be slow, but it is independent of what the machine was
/// told and did, and the same parameters hold throughout the log.
std::optional<Misfit> find_misfit(const Fit& fit);

}  // namespace credence::calibration
