#pragma once

#include <span>
#include <vector>

#include "host/base/algebra/dense.hpp"
#include "host/log/split.hpp"

// Linear regression on a log's earlier rows. A matrix of signals has a row for each of the log's, no gaps,
// and values of about unit size.
namespace credence::detail {

inline constexpr int kRowsPerRegressor = 6;
/// Lags times signals, in a long autoregression.
inline constexpr int kMostPastValues = 160;
/// The least variance that anything is divided by.
inline constexpr double kLeastVariance = 1e-14;

Matrix moments(const Matrix& left, const Matrix& right);
Cholesky factor_with_ridge(Matrix normal);
/// The B of targets ≈ regressors · B.
Matrix regress(const Matrix& regressors, const Matrix& targets);
Matrix side_by_side(const Matrix& left, const Matrix& right);

/// An even sample of the rows that have `before` rows before them and `after` from them on, in their stretch.
std::vector<std::size_t> sample_rows(std::span<const Stretch> stretches, std::size_t before,
                                     std::size_t after);

/// For each of `rows`, the means of each column over `blocks` blocks of `stride` rows, from `offset` rows on.
Matrix block_means(const Matrix& signals, std::span<const std::size_t> rows, int offset, int blocks,
                   int stride);

/// Each column at a mean of 0 and a standard deviation of 1, with a missing value held at the one before it.
Matrix standardised(Matrix signals);

/// By how many rows an input acts later than the next row.
struct Delay {
  int rows = 0;
  /// The response then sets in from nothing. Otherwise a slow one may only have been lost in the noise until
  /// then.
  bool is_clear = false;
};

/// For each input, the lags that a long autoregression does without, by the Bayesian information criterion.
/// Under feedback an input tells of its own row's outputs, so that lag is left out. The others are
/// then nearly functions of the outputs' past, and too faint for that criterion, so it takes the best pair of
/// them.
std::vector<Delay> find_delays(const Matrix& inputs, const Matrix& outputs, std::span<const Stretch> episodes,
                               bool under_feedback = false);

}  // namespace credence::detail
