#include "host/learn/identify/autoregression.hpp"

#include <algorithm>
#include <cmath>

#include "host/log/lagged.hpp"

namespace credence::detail {

double autoregression_error(const Problem& problem, const Split& split) {
  const Record& record = problem.record;
  const int inputs = record.ports.inputs, outputs = record.ports.outputs, width = inputs + outputs;
  const int lags = std::min(problem.warm_up, std::max(kMostPastValues / width, 2));
  // A gap is held, since a line across it would tell of the next value.
  Matrix signals = Matrix::Zero(record.rows(), width);
  for (std::size_t row = 0; row < record.rows(); ++row) {
    for (int c = 0; c < width; ++c) {
      const float value = record.input(row, c);
      signals(row, c) = !std::isnan(value) ? value : row > 0 ? signals(row - 1, c) : 0;
    }
  }
  const auto past_of = [&](std::span<const std::size_t> rows) {
    return side_by_side(Matrix::Ones(rows.size(), 1), block_means(signals, rows, -lags, lags, 1));
  };
  const std::vector<std::size_t> fitted = sample_rows(split.training, lags, 1),
                                 scored = sample_rows(split.held_out, lags, 1);
  if (std::ssize(fitted) < kRowsPerRegressor * lags * width || scored.empty()) return HUGE_VAL;
  const Matrix past = past_of(fitted), next = block_means(signals.rightCols(outputs), fitted, 0, 1, 1);
  const Matrix expected = multiply(past_of(scored), regress(past, next));
  double log_error = 0;
  for (int j = 0; j < outputs; ++j) {
    double squares = 0, cells = 0;
    for (std::size_t k = 0; k < scored.size(); ++k) {
      const double miss = expected(k, j) - record.output(scored[k], j);
      if (!std::isnan(miss)) squares += miss * miss, ++cells;
    }
    const double error = std::sqrt(squares / std::max(cells, 1.0)) / problem.units.output_sd[j];
    log_error += std::log(std::hypot(error, kLeastError)) / outputs;
  }
  return std::exp(log_error);
}

}  // namespace credence::detail
