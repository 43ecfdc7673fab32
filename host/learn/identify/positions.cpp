#include "host/learn/identify/positions.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/log/lagged.hpp"

namespace credence::detail {

namespace {

/// Changes are taken over so many rows, since over one the sensors' noise may be all.
constexpr int kSpan = 8;

/// Of the values that are there, and 0 if there is none.
double mean_over_span(std::size_t first, const auto& value) {
  double sum = 0, count = 0;
  for (std::size_t row = first; row < first + kSpan; ++row) {
    if (!std::isnan(value(row))) sum += value(row), ++count;
  }
  return sum / std::max(count, 1.0);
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
  Matrix features(rows.size(), first_input + ports.inputs), changes(rows.size(), ports.outputs);
  for (std::size_t k = 0; k < rows.size(); ++k) {
    const auto mean = [&](int column, std::size_t offset) {
      return mean_over_span(rows[k] + offset, [&](std::size_t row) { return record.input(row, column); });
    };
    for (int j = 0; j < ports.outputs; ++j)
      changes(k, j) = mean(ports.inputs + j, kSpan) - mean(ports.inputs + j, 0);
    features(k, 0) = 1;
    for (int a = 0; a < angles; ++a) {
      const double angle = mean(ports.inputs + a, kSpan / 2);
      features(k, 1 + 2 * a) = std::sin(angle), features(k, 2 + 2 * a) = std::cos(angle);
    }
    for (int j = 0; j < plain; ++j) {
      features.row(k).segment((1 + j) * turns, turns) =
          mean(ports.inputs + angles + j, kSpan / 2) * features.row(k).head(turns);
    }
    for (int i = 0; i < ports.inputs; ++i) features(k, first_input + i) = mean(i, kSpan / 2);
  }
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
