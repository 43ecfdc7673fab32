#pragma once

#include <optional>

#include "host/learn/calibrate/fit.hpp"
#include "host/learn/infer/importance.hpp"

namespace credence::calibration {

/// A draw on a ridge costs a Jacobian, and about so many steps.
inline constexpr Index kUsualBroydenSteps = 4;

/// Equally weighted draws of u.
struct PosteriorDraws {
  Matrix u;
  bool exact = true;  ///< false: the importance weights were too uneven to correct the draws in full
};

/// Draws from the posterior about the mode of a fit that has been linearised.
PosteriorDraws draw_posterior(Fit& fit, const CalibrateOptions& options);

/// Weighted draws for a posterior that lies along a thin, curved ridge, which no Gaussian follows. Nothing if
/// the residuals are too rough for it. Where the weights had to be cut, `weighted` is false.
std::optional<detail::ImportanceSample> follow_ridge(Fit& fit, Index count, detail::Random& random);

}  // namespace credence::calibration
