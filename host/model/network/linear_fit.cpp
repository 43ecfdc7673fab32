#include "host/model/network/linear_fit.hpp"

#include <algorithm>

#include "host/base/algebra/dense.hpp"

namespace credence::detail {

LinearFit fit_linear(const EncodedRows& rows, int inputs, int outputs, std::span<const double> ridge) {
  using Eigen::MatrixXd;
  const auto count = static_cast<Eigen::Index>(rows.targets.size() / outputs);
  const auto n = static_cast<double>(count);
  MatrixXd x = MatrixXd::Ones(inputs + 1, count);
  x.topRows(inputs) = Eigen::Map<const Eigen::MatrixXf>(rows.inputs.data(), inputs, count).cast<double>();
  const MatrixXd y = Eigen::Map<const Eigen::MatrixXf>(rows.targets.data(), outputs, count).cast<double>();
  MatrixXd gram = row_products(x, x);
  const MatrixXd moments = row_products(x, y);

  LinearFit fit;
  const auto rms_or_one = [&](double squares) { return squares > 0 ? std::sqrt(squares / n) : 1.0; };
  for (int k = 0; k < inputs; ++k) {
    fit.input_rms.push_back(rms_or_one(gram(k, k)));
    // Keeps collinear inputs solvable. With about as few rows as inputs, it also keeps the fit from being
    // exact.
    gram(k, k) += fit.input_rms[k] * fit.input_rms[k] * (count > 2 * inputs ? 1e-9 * n : 1);
  }
  fit.weights.resize(static_cast<std::size_t>(inputs + 1) * outputs);
  Cholesky solver(gram);
  for (int j = 0; j < outputs; ++j) {
    if (!ridge.empty()) solver = Cholesky(gram + ridge[j] * MatrixXd::Identity(inputs + 1, inputs + 1));
    const Eigen::VectorXd weights = solver.solve_vector(moments.col(j));
    for (int k = 0; k <= inputs; ++k) fit.weights[k * outputs + j] = weights[k];
    fit.target_rms.push_back(rms_or_one(y.row(j).squaredNorm()));
    fit.target_sd.push_back(std::sqrt((y.row(j).array() - y.row(j).mean()).square().mean()));
    const double squares = (y.row(j) - weights.transpose() * x).squaredNorm();
    const double freedom = n - inputs - 1;
    // An exact fit would start the noise below what floats resolve.
    fit.residual_sd.push_back(freedom > 0 ? std::max(std::sqrt(squares / freedom), 1e-4 * fit.target_rms[j])
                                          : fit.target_rms[j]);
  }
  return fit;
}

}  // namespace credence::detail
