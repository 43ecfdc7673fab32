#include "host/log/least_squares.hpp"

#include <Eigen/Cholesky>

#include <algorithm>
#include <cmath>

#include "host/base/algebra/dense.hpp"
#include "host/log/signals.hpp"

namespace credence::detail {

namespace {

/// Added to the diagonal of the correlation matrix, so that regressors may repeat one another. Logs are often
/// float32, whose rounding is about this share of the variance.
constexpr double kRounding = 1e-13;

}  // namespace

void RegressionRows::add(std::span<const double> cells) {
  if (std::ranges::all_of(cells, is_present)) values.insert(values.end(), cells.begin(), cells.end());
}

Regression::Regression(const RegressionRows& design, std::size_t regressors)
    : regressors_(regressors), first_output_(design.regressors) {
  using Eigen::MatrixXd, Eigen::VectorXd;
  const auto used = static_cast<Eigen::Index>(regressors),
             outputs = static_cast<Eigen::Index>(design.outputs);
  const auto rows = static_cast<Eigen::Index>(design.rows());
  MatrixXd centred = Eigen::Map<const MatrixXd>(design.values.data(), std::ssize(design.row(0)), rows);
  const VectorXd means = centred.rowwise().mean();
  centred.colwise() -= means;
  means_.assign(means.begin(), means.end());

  const VectorXd norms = centred.topRows(used).rowwise().norm();
  const VectorXd scale = (norms.array() > 0).select(norms.cwiseInverse(), 1);
  const MatrixXd x = scale.asDiagonal() * centred.topRows(used), y = centred.bottomRows(outputs);
  const Eigen::LDLT<MatrixXd> gram(row_products(x, x) + kRounding * MatrixXd::Identity(used, used));
  const MatrixXd solution = gram.solve(row_products(x, y));
  const MatrixXd inverse = gram.solve(MatrixXd(MatrixXd::Identity(used, used)));
  const MatrixXd residuals = y - column_products(solution, x);
  for (Eigen::Index k = 0; k < used; ++k) inverse_diagonal_.push_back(inverse(k, k) * scale[k] * scale[k]);
  for (Eigen::Index j = 0; j < outputs; ++j) {
    for (Eigen::Index k = 0; k < used; ++k) coefficients_.push_back(solution(k, j) * scale[k]);
    const double least = kRounding * y.row(j).squaredNorm();
    variances_.push_back(std::max(residuals.row(j).squaredNorm(), least) /
                         static_cast<double>(std::max<Eigen::Index>(rows - used - 1, 1)));
  }
}

double Regression::standard_error(std::size_t regressor, std::size_t output) const {
  return std::sqrt(std::abs(inverse_diagonal_[regressor]) * variances_[output]);
}

double Regression::residual(std::span<const double> row, std::size_t output) const {
  double left = row[first_output_ + output] - means_[first_output_ + output];
  for (std::size_t k = 0; k < regressors_; ++k) left -= coefficient(k, output) * (row[k] - means_[k]);
  return left;
}

}  // namespace credence::detail
