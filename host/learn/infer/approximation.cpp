#include "host/learn/infer/approximation.hpp"

#include <cmath>
#include <numbers>

namespace credence::detail {
namespace {

/// Student-t's ν. It rises with the dimension, where a fixed one would put most draws at a wrong radius.
int tail_dof(Eigen::Index dim) { return 4 + static_cast<int>(dim / 4); }

Matrix mirrored_noise(Random& random, Eigen::Index dim, Eigen::Index count, bool heavy_tailed) {
  const int dof = tail_dof(dim);
  Matrix epsilon(dim, count);
  for (Eigen::Index i = 0; i < count; ++i) {
    if (i % 2 == 1) {
      epsilon.col(i) = -epsilon.col(i - 1);
      continue;
    }
    epsilon.col(i) = standard_normals(random, dim, 1);
    if (heavy_tailed) epsilon.col(i) *= std::sqrt(dof / standard_normals(random, dof, 1).squaredNorm());
  }
  return epsilon;
}

Vector noise_log_density(const Matrix& epsilon, bool heavy_tailed) {
  if (!heavy_tailed) return standard_log_density(epsilon);
  const double dim = epsilon.rows(), dof = tail_dof(epsilon.rows());
  // The constant is left out: weights from these draws are only used once they are normalised.
  return -(dof + dim) / 2 * (epsilon.colwise().squaredNorm().array() / dof).log1p();
}

/// Each component draws a run of particles as long as its share asks for.
Sample draw_mixture(const Approximation& q, const Matrix& epsilon) {
  const Eigen::Index count = epsilon.cols();
  Matrix u(epsilon.rows(), count), log_terms(count, q.components.size());
  double covered = 0;
  for (std::size_t c = 0; c < q.components.size(); ++c) {
    const Eigen::Index first = std::lround(covered * count);
    covered += q.shares[c];
    const Eigen::Index length = std::lround(covered * count) - first;
    u.middleCols(first, length) = q.components[c].color(epsilon.middleCols(first, length));
  }
  for (std::size_t c = 0; c < q.components.size(); ++c) {
    log_terms.col(c) = noise_log_density(q.components[c].whiten(u), q.heavy_tailed).array() +
                       std::log(q.shares[c]) - q.components[c].log_det;
  }
  const Vector largest = log_terms.rowwise().maxCoeff();
  return {u, largest.array() + (log_terms.colwise() - largest).array().exp().rowwise().sum().log()};
}

}  // namespace

Sample Approximation::draw(Random& random, Eigen::Index count) const {
  const Gaussian& first = components.front();
  Matrix epsilon = mirrored_noise(random, first.dim(), count, heavy_tailed);
  if (components.size() > 1) return draw_mixture(*this, epsilon);
  Vector log_q = noise_log_density(epsilon, heavy_tailed).array() - first.log_det;
  if (flow) flow->apply(std::span(epsilon.data(), epsilon.size()), std::span(log_q.data(), count));
  return {first.color(epsilon), log_q};
}

}  // namespace credence::detail
