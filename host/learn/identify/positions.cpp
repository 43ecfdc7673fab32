#include "host/learn/identify/positions.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/log/lagged.hpp"

namespace credence::detail {

namespace {

/// Changes are taken over so many rows, since over one the sensors' noise may be all.
constexpr int kSpan = 8;

/// The inputs, and then the outputs.
Matrix signals_of(const Record& record) {
  const int inputs = record.ports.inputs;
  Matrix signals(record.rows(), inputs + record.ports.outputs);
  for (int i = 0; i < inputs; ++i) {
    for (std::size_t row = 0; row < record.rows(); ++row) signals(row, i) = record.input(row, i);
  }
  for (int j = 0; j < record.ports.outputs; ++j)
    std::ranges::copy(interpolated_output(record, j), signals.col(inputs + j).data());
  return signals;
}

/// The share of each target's variance that the regressors with these numbers leave.
Vector unexplained(const Matrix& normal, const Matrix& cross, const std::vector<Eigen::Index>& used) {
  const Matrix explained = solve_lower(factor_with_ridge(normal(used, used)).lower, cross(used, Eigen::all));
  return 1 - explained.cwiseAbs2().colwise().sum().array();
}

}  // namespace

std::vector<int> find_positions(const Record& record) {
  const StateSpace& ports = record.ports;
  const int angles = ports.angles, plain = ports.outputs - angles, turns = 1 + 2 * angles;
  const std::vector<std::size_t> rows = sample_rows(record.episodes, 0, 2 * kSpan);
  // A group for 1 and for each plain output, alone and times each sine and cosine; and then the inputs.
  const int first_input = (1 + plain) * turns;
  if (std::ssize(rows) < kRowsPerRegressor * kSpan * (first_input + ports.inputs)) return {};
  const Matrix signals = signals_of(record), middle = block_means(signals, rows, kSpan / 2, 1, kSpan);
  const Matrix changes =
      (block_means(signals, rows, kSpan, 1, kSpan) - block_means(signals, rows, 0, 1, kSpan))
          .rightCols(ports.outputs);
  Matrix features(rows.size(), first_input + ports.inputs);
  features.col(0).setOnes();
  for (int a = 0; a < angles; ++a) {
    features.col(1 + 2 * a) = middle.col(ports.inputs + a).array().sin();
    features.col(2 + 2 * a) = middle.col(ports.inputs + a).array().cos();
  }
  for (int j = 0; j < plain; ++j) {
    features.middleCols((1 + j) * turns, turns) =
        middle.col(ports.inputs + angles + j).asDiagonal() * features.leftCols(turns);
  }
  features.rightCols(ports.inputs) = middle.leftCols(ports.inputs);
  const Matrix normal = moments(features, features), cross = moments(features, standardised(changes));
  const auto left_without = [&](int output, Eigen::Index count) {
    std::vector<Eigen::Index> used(count);
    std::iota(used.begin(), used.end(), 0);
    std::erase_if(used, [&](Eigen::Index k) { return k < first_input && k / turns == 1 + output - angles; });
    return unexplained(normal, cross, used);
  };
  const Vector left = left_without(ports.outputs, features.cols());
  std::vector<int> positions;
  for (int j = angles; j < ports.outputs; ++j) {
    if (left_without(j, first_input)[j] < kNegligibleChange &&
        (left_without(j, features.cols()) - left).maxCoeff() < kNegligibleChange)
      positions.push_back(j);
  }
  return positions;
}

}  // namespace credence::detail
