#pragma once

#include "host/learn/infer/gaussian.hpp"
#include "host/learn/infer/target.hpp"

// Eq. (6) for a Gaussian q. Its score is linear and quadratic in ε, so regressing w on those terms is Eq. (6)
// with the best quadratic baseline, and the coefficients are the natural gradient.
namespace credence::detail {

/// w ≈ constant + gradient · ε + ½ εᵀ hessian ε. Both are zero where q is the best Gaussian.
struct Quadratic {
  Vector gradient;
  Matrix hessian;
  double noise = 0;  ///< what sampling error alone is expected to add to `size`

  double elbo = 0;        ///< an ELBO that outliers cannot move, from the median of log p − log q
  double elbo_error = 0;  ///< its standard error
  double failed = 0;      ///< the share of particles that failed

  /// In the Fisher metric.
  [[nodiscard]] double dot(const Quadratic& other) const {
    return gradient.dot(other.gradient) + hessian.cwiseProduct(other.hessian).sum() / 2;
  }
  /// Twice the KL divergence of a full step, when that is short.
  [[nodiscard]] double size() const { return dot(*this); }
};

/// How the particles of one estimate are laid out.
enum class Design {
  diagonal,     ///< independent particles, without the cross terms: a mean-field q
  regression,   ///< independent particles, with every term; arithmetic grows as dim^6
  coordinates,  ///< particles that differ from their baseline in one coordinate; it grows as dim³
};

/// The design for a full covariance.
Design full_design(Eigen::Index dim);

/// The fewest particles that give a steady estimate.
int least_particles(Design design, Eigen::Index dim);

/// Evaluates at most `particles` particles of q. Where all fail, only `failed` has a meaning.
Quadratic estimate_quadratic(Target& target, const Gaussian& q, Design design, int particles);

}  // namespace credence::detail
