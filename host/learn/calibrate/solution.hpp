#pragma once

#include "host/learn/calibrate/noise.hpp"

namespace credence::calibration {

/// What a calibration keeps of its fit, to simulate other logs and to judge planned ones.
struct Solution {
  Columns columns;
  CalibrateOptions options;           ///< without their Compute and their callback
  std::vector<Parameter> parameters;  ///< the delay among them
  Vector u;                           ///< of the calibrated values
  Matrix precision;                   ///< of u
  Noise noise;
  Vector spread;       ///< of each observation
  Vector sampled;      ///< the share of the rows in which each observation was logged
  Vector first_state;  ///< of the first episode
  double usual_dt = 1;
  bool restarted = false;  ///< some episode was fitted in several segments
  bool held = false;       ///< the hidden states were kept at their guesses
};

}  // namespace credence::calibration
