#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace credence::detail {

/// Rows of regressors, followed by what they are to explain.
struct RegressionRows {
  std::size_t regressors = 0;
  std::size_t outputs = 0;
  std::vector<double> values;  ///< row-major

  [[nodiscard]] std::size_t width() const { return regressors + outputs; }
  [[nodiscard]] std::size_t rows() const { return values.size() / width(); }
  [[nodiscard]] std::span<const double> row(std::size_t index) const {
    return std::span(values).subspan(index * width(), width());
  }
  /// Adds a row, unless one of its cells is missing.
  void add(std::span<const double> cells);
};

/// Ordinary least squares with an intercept, for each output of a design.
class Regression {
 public:
  /// On the first `regressors` of the design's regressors.
  Regression(const RegressionRows& design, std::size_t regressors);

  [[nodiscard]] double coefficient(std::size_t regressor, std::size_t output) const {
    return coefficients_[output * regressors_ + regressor];
  }
  /// Of a coefficient, if the residuals are independent. It is huge for a regressor that others determine.
  [[nodiscard]] double standard_error(std::size_t regressor, std::size_t output) const;
  /// Of a row laid out as the design's.
  [[nodiscard]] double residual(std::span<const double> row, std::size_t output) const;

 private:
  std::size_t regressors_, first_output_;
  std::vector<double> means_, coefficients_, inverse_diagonal_, variances_;
};

}  // namespace credence::detail
