#pragma once

#include <span>

// Student-t's ν is not part of θ: it is a point estimate for each component and output, which climbs the same
// ELBO.
namespace credence::detail {

inline constexpr float kStartingDof = 6;

/// ν after `rate` of a Newton step in 1/ν on the mean log-density of residuals, each divided by its scale.
/// It stays above 2, where the variance exists.
float improve_dof(float dof, std::span<const float> residuals, double rate);

}  // namespace credence::detail
