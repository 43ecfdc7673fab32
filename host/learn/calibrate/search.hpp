#pragma once

#include <vector>

#include "host/learn/calibrate/fit.hpp"

namespace credence::calibration {

/// One start, at the end of its descent.
struct Start {
  /// Where it stood once it had been fitted to segments of one length.
  struct Stage {
    std::size_t length = 0;
    double error = 0;
    Vector u;
  };

  Fit fit;
  std::vector<Stage> stages;
};

/// Steps until less than `tolerance` nats are left to gain or no step gains, and tells whether that came
/// within `steps`. Before each, `update_noise` sets the fit's noise from its residuals.
bool descend(Fit& fit, int steps, double tolerance, const std::function<void()>& update_noise);

/// Descends from the best of many draws of the prior, on ever longer runs. The best start is the first.
/// Throws Error with the simulator's message if it fails everywhere.
std::vector<Start> search(JournaledRollouts& rollouts, const Record& record, std::optional<bool> restarts,
                          const CalibrateOptions& options);

}  // namespace credence::calibration
