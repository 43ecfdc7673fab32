#include "host/log/lagged.hpp"

#include <credence/limits.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/log/signals.hpp"
#include "kernels/common/thread_pool.hpp"

namespace credence::detail {

namespace {

/// More rows than these no longer change an estimate that is only a start.
constexpr std::size_t kMostSamples = 6000;
/// Added to the diagonal of normal equations, as a share of it. Inputs that are smooth make them singular.
constexpr double kRidge = 1e-9;

/// Of lags × outputs, the newest lag last: whether some output shows nothing at the newest `silent`, and much
/// at the next. Each is that lag's squared t statistic. `news` is the spread of each lag given the older
/// ones.
bool sets_in_at_once(const Matrix& evidence, const Vector& news, Eigen::Index silent, double rows) {
  const Eigen::Index first = evidence.rows() - 1 - silent;
  // Silence counts only as far as the same effect would have shown there. A sine's newer lags follow from its
  // older ones, so they show nothing whenever it acts.
  const double visible = std::min(1.0, news.tail(silent).minCoeff() / news[first]);
  // A normal statistic passes 5 once in 1.7 million tests. What a linear model misses biases every lag a
  // little, however many rows there are, so the effect must also be a tenth of the residuals' variance.
  const double least = std::sqrt(std::max(25.0, rows / 10));
  for (Eigen::Index j = 0; j < evidence.cols(); ++j) {
    const double effect = visible * std::sqrt(evidence(first, j));
    const double before = std::sqrt(evidence.col(j).tail(silent).maxCoeff());
    // A plant of high order answers at once, but by degrees.
    if (effect > least && effect > 3 * (before + 2)) return true;
  }
  return false;
}

/// The rows before the newest of the two neighbouring lags that explain most. `lower` is the Cholesky factor
/// of the lags, newest last, given the other regressors, and `explained` is their products with the targets
/// over it.
int best_pair_of_lags(const Matrix& lower, const Matrix& explained, const Vector& left) {
  const Matrix normal = row_products(lower, lower), cross = multiply(lower, explained);
  const Eigen::ArrayXd without = left + explained.cwiseAbs2().colwise().sum().transpose();
  double least = HUGE_VAL;
  int best = 0;
  for (int late = 0; late + 2 <= lower.rows(); ++late) {
    const Eigen::Index first = lower.rows() - late - 2;
    const Matrix of_pair =
        solve_lower(factor_with_ridge(normal.block(first, first, 2, 2)).lower, cross.middleRows(first, 2));
    const double loss =
        (without - of_pair.cwiseAbs2().colwise().sum().transpose().array()).max(kLeastVariance).log().sum();
    if (loss < least) least = loss, best = late;
  }
  return best;
}

}  // namespace

Matrix moments(const Matrix& left, const Matrix& right) {
  stop_if_told();
  return column_products(left, right) / left.rows();
}

Cholesky factor_with_ridge(Matrix normal) {
  normal.diagonal() = normal.diagonal() * (1 + kRidge) + Vector::Constant(normal.rows(), kLeastVariance);
  return Cholesky(std::move(normal));
}

Matrix regress(const Matrix& regressors, const Matrix& targets) {
  return factor_with_ridge(moments(regressors, regressors)).solve(moments(regressors, targets));
}

Matrix side_by_side(const Matrix& left, const Matrix& right) {
  Matrix both(left.rows(), left.cols() + right.cols());
  both.leftCols(left.cols()) = left;
  both.rightCols(right.cols()) = right;
  return both;
}

std::vector<std::size_t> sample_rows(std::span<const Stretch> stretches, std::size_t before,
                                     std::size_t after) {
  std::vector<std::size_t> rows;
  for (const Stretch& stretch : stretches) {
    for (std::size_t row = stretch.begin + before; row + after <= stretch.end; ++row) rows.push_back(row);
  }
  const std::size_t all = rows.size(), kept = std::min(all, kMostSamples);
  for (std::size_t i = 0; i < kept; ++i) rows[i] = rows[sampled_place(i, kept, all)];
  rows.resize(kept);
  return rows;
}

Matrix block_means(const Matrix& signals, std::span<const std::size_t> rows, int offset, int blocks,
                   int stride) {
  Matrix means(rows.size(), signals.cols() * blocks);
  std::vector<double> sums(signals.rows() + 1);
  for (Eigen::Index c = 0; c < signals.cols(); ++c) {
    stop_if_told();
    std::partial_sum(signals.col(c).data(), signals.col(c).data() + signals.rows(), sums.begin() + 1);
    for (int block = 0; block < blocks; ++block) {
      for (std::size_t i = 0; i < rows.size(); ++i) {
        const std::size_t first = rows[i] + offset + block * stride;
        means(i, c * blocks + block) = (sums[first + stride] - sums[first]) / stride;
      }
    }
  }
  return means;
}

Matrix standardised(Matrix signals) {
  for (auto column : signals.colwise()) {
    const auto first = std::find_if(column.begin(), column.end(), is_present);
    double last = first == column.end() ? 0 : *first;
    for (double& value : column) last = value = is_present(value) ? value : last;
    column.array() -= column.sum() / static_cast<double>(column.size());
    column = column.normalized() * std::sqrt(column.size());
  }
  return signals;
}

std::vector<Delay> find_delays(const Matrix& inputs, const Matrix& outputs, std::span<const Stretch> episodes,
                               bool under_feedback) {
  const int newest = under_feedback ? 1 : 0;
  constexpr int kOutputLags = 8, kMostRegressors = 400;
  const auto input_count = static_cast<int>(inputs.cols()), output_count = static_cast<int>(outputs.cols());
  std::vector<Delay> delays(input_count);
  if (input_count == 0) return delays;
  const int allowed =
      static_cast<int>(std::min<std::size_t>(rows_of(episodes) / (2 * kRowsPerRegressor), kMostRegressors));
  const int lags = std::min(
      {limits::kDelay + 1 - newest, allowed / input_count, static_cast<int>(longest_of(episodes) / 2)});
  const int output_lags = std::min({kOutputLags, lags, std::max(1, allowed / output_count)});
  if (lags < 4) return delays;
  const std::vector<std::size_t> rows = sample_rows(episodes, lags, 1);
  const Matrix targets = block_means(outputs, rows, 0, 1, 1);
  const Matrix all = side_by_side(
      side_by_side(Matrix::Ones(rows.size(), 1), block_means(outputs, rows, -output_lags, output_lags, 1)),
      block_means(inputs, rows, 1 - newest - lags, lags, 1));
  const Matrix normal = moments(all, all), cross = moments(all, targets);
  const auto count = static_cast<double>(rows.size());
  for (int i = 0; i < input_count; ++i) {
    // With this input's lags last, newest at the end, each row of `explained` is what one more lag explains.
    std::vector<Eigen::Index> order(all.cols());
    std::iota(order.begin(), order.end(), 0);
    const auto own = order.end() - (input_count - i) * lags;
    std::rotate(own, own + lags, order.end());
    const Matrix lower = factor_with_ridge(normal(order, order)).lower;
    const Matrix explained = solve_lower(lower, cross(order, Eigen::all));
    Vector left = (targets.cwiseAbs2().colwise().mean() - explained.cwiseAbs2().colwise().sum())
                      .cwiseMax(kLeastVariance);
    if (under_feedback) {
      delays[i].rows = best_pair_of_lags(lower.bottomRightCorner(lags, lags).triangularView<Eigen::Lower>(),
                                         explained.bottomRows(lags), left);
      continue;
    }
    const Matrix evidence = count * explained.bottomRows(lags).cwiseAbs2() * left.cwiseInverse().asDiagonal();
    double least = HUGE_VAL;
    int& late = delays[i].rows;
    for (int dropped = 0; dropped <= lags; ++dropped) {
      const double criterion = count * left.array().log().sum() - dropped * output_count * std::log(count);
      // An input that explains nothing at any lag has no delay to find.
      if (criterion < least) least = criterion, late = dropped == lags ? 0 : std::max(0, dropped - 1);
      if (dropped < lags) left += explained.row(all.cols() - 1 - dropped).cwiseAbs2().transpose();
    }
    delays[i].is_clear = late > 0 && count >= kRowsPerRegressor * static_cast<double>(all.cols()) &&
                         sets_in_at_once(evidence, lower.diagonal().tail(lags), late + 1, count);
  }
  return delays;
}

}  // namespace credence::detail
