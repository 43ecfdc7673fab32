#include "host/learn/infer/quadratic.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace credence::detail {
namespace {

constexpr Eigen::Index kRegressionLimit = 32;

Eigen::Index term_count(Design design, Eigen::Index dim) {
  return design == Design::diagonal ? 1 + 2 * dim : (dim + 1) * (dim + 2) / 2;
}

/// A quadratic with no gradient or Hessian yet. `independent` is how many of the particles are.
Quadratic elbo_of(const Vector& log_ratios, Eigen::Index dim, Eigen::Index independent) {
  const std::vector<double> sorted = sorted_survivors(log_ratios);
  const std::size_t count = sorted.size();
  Quadratic fit{Vector::Zero(dim), Matrix::Zero(dim, dim)};
  fit.failed = 1 - static_cast<double>(count) / log_ratios.size();
  if (count == 0) return fit;
  fit.elbo = sorted[count / 2] + std::log1p(-fit.failed);
  fit.elbo_error = (sorted[3 * count / 4] - sorted[count / 4]) / std::sqrt(independent * (1 - fit.failed));
  return fit;
}

/// particles × terms: 1, ε_j, (ε_j² − 1)/√2, then ε_j ε_k. They are orthonormal under q.
Matrix terms_of(const Matrix& epsilon, Design design) {
  const Eigen::Index dim = epsilon.rows();
  Matrix terms(epsilon.cols(), term_count(design, dim));
  terms.col(0).setOnes();
  terms.middleCols(1, dim) = epsilon.transpose();
  terms.middleCols(1 + dim, dim) = (terms.middleCols(1, dim).array().square() - 1) / std::numbers::sqrt2;
  Eigen::Index term = 1 + 2 * dim;
  for (Eigen::Index j = 1; term < terms.cols(); ++j) {
    for (Eigen::Index k = 0; k < j; ++k) terms.col(term++) = terms.col(1 + j).cwiseProduct(terms.col(1 + k));
  }
  return terms;
}

Quadratic regress(Target& target, const Gaussian& q, Design design, int particles) {
  const Eigen::Index dim = q.dim();
  const Matrix epsilon = standard_normals(target.random(), dim, particles);
  const Vector log_p = target.evaluate(q.color(epsilon));
  const Vector log_q = standard_log_density(epsilon).array() - q.log_det;
  Quadratic fit = elbo_of(log_p - log_q, dim, particles);
  if (fit.failed == 1) return fit;

  Vector w = target.log_ratios(log_p, log_q);
  Matrix terms = terms_of(epsilon, design);
  double spare = terms.rows() - terms.cols();
  for (Eigen::Index i = 0; i < particles; ++i) {
    if (!std::isnan(w[i])) continue;
    w[i] = 0;
    terms.row(i).setZero();
    --spare;
  }
  const auto [coefficients, residuals] = least_squares(terms, w);
  fit.gradient = coefficients.middleRows(1, dim);
  fit.hessian.diagonal() = std::numbers::sqrt2 * coefficients.middleRows(1 + dim, dim);
  Eigen::Index term = 1 + 2 * dim;
  for (Eigen::Index j = 1; term < terms.cols(); ++j) {
    for (Eigen::Index k = 0; k < j; ++k) fit.hessian(j, k) = fit.hessian(k, j) = coefficients(term++);
  }
  // A leave-one-out sandwich estimate: the residuals are largest in the tails, where the terms are too.
  fit.noise =
      (residuals.col(0).asDiagonal() * terms).squaredNorm() * (spare + terms.cols()) / std::pow(spare, 3);
  return fit;
}

// Each base particle is the baseline of `dim` others, which lie one sd from it along one coordinate. Their
// differences are slopes of w, and the Hessian is the regression of those on the base's ε.
Quadratic probe_coordinates(Target& target, const Gaussian& q, int particles) {
  const Eigen::Index dim = q.dim(), group = dim + 1, bases = particles / group;
  const Matrix epsilon = standard_normals(target.random(), dim, bases);
  const Matrix centres = q.color(epsilon);
  const Vector centre_log_q = standard_log_density(epsilon).array() - q.log_det;
  const auto side = [](Eigen::Index base) { return base % 2 == 0 ? 1.0 : -1.0; };
  Vector log_p(bases * group), log_q(bases * group);
  for (Eigen::Index b = 0; b < bases; ++b) {
    Matrix u = centres.col(b).replicate(1, group);
    u.rightCols(dim) += side(b) * q.factor;
    log_p.segment(b * group, group) = target.evaluate(u);
    log_q[b * group] = centre_log_q[b];
    log_q.segment(b * group + 1, dim) = centre_log_q[b] - 0.5 - side(b) * epsilon.col(b).array();
  }
  Quadratic fit = elbo_of(log_p - log_q, dim, bases);
  if (fit.failed == 1) return fit;

  const Vector w = target.log_ratios(log_p, log_q);
  Matrix terms(bases, dim + 2), slopes(bases, dim);
  for (Eigen::Index b = 0; b < bases; ++b) {
    terms.row(b) << 1, side(b), epsilon.col(b).transpose();
    slopes.row(b) = side(b) * (w.segment(b * group + 1, dim).array() - w[b * group]);
  }
  slopes = slopes.array().isNaN().select(0, slopes);  // a dropped particle asks for no change
  const auto [coefficients, residuals] = least_squares(terms, slopes);
  fit.gradient = coefficients.row(0);
  fit.hessian = (coefficients.bottomRows(dim) + coefficients.bottomRows(dim).transpose()) / 2;
  const double spare = terms.rows() - terms.cols();
  fit.noise = residuals.squaredNorm() / (spare * spare) * (1 + dim / 4.0);
  return fit;
}

}  // namespace

Design full_design(Eigen::Index dim) {
  return dim <= kRegressionLimit ? Design::regression : Design::coordinates;
}

int least_particles(Design design, Eigen::Index dim) {
  if (design == Design::coordinates) return (3 * dim / 2 + 8) * (dim + 1);
  return std::max<int>(32, 2 * term_count(design, dim));
}

Quadratic estimate_quadratic(Target& target, const Gaussian& q, Design design, int particles) {
  return design == Design::coordinates ? probe_coordinates(target, q, particles)
                                       : regress(target, q, design, particles);
}

}  // namespace credence::detail
