#include "host/learn/infer/pareto.hpp"

#include <credence/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace credence::detail {
namespace {

constexpr std::size_t kShortestTail = 5;

struct Pareto {
  double shape = 0;
  double scale = 0;

  [[nodiscard]] double quantile(double p) const {
    return scale * std::expm1(-shape * std::log1p(-p)) / shape;
  }
};

/// Zhang and Stephens' (2009) posterior mean over a grid of b = −shape / scale. `excess` rises.
Pareto fit_pareto(const std::vector<double>& excess) {
  const double n = excess.size();
  const auto shape_at = [&](double b) {
    double sum = 0;
    for (const double x : excess) sum += std::log1p(-b * x);
    return sum / n;
  };
  const int points = 30 + static_cast<int>(std::sqrt(n));
  const double quartile = excess[std::lround(n / 4) - 1];
  std::vector<double> grid(points), log_likelihood(points);
  for (int j = 0; j < points; ++j) {
    grid[j] = 1 / excess.back() + (1 - std::sqrt(points / (j + 0.5))) / (3 * quartile);
    const double shape = shape_at(grid[j]);
    log_likelihood[j] = n * (std::log(-grid[j] / shape) - shape - 1);
  }
  const double best = std::ranges::max(log_likelihood);
  double total = 0, b = 0;
  for (int j = 0; j < points; ++j) {
    const double weight = std::exp(log_likelihood[j] - best);
    total += weight;
    b += weight * grid[j];
  }
  b /= total;
  const double shape = shape_at(b);
  // A prior worth ten draws at 0.5 steadies the shape.
  return {(n * shape + 5) / (n + 10), -shape / b};
}

/// Replaces the largest weights, of which the very largest is 1, by quantiles of their fit. Gives its shape.
double smooth_tail(std::vector<double>& weights) {
  constexpr double kUnknown = std::numeric_limits<double>::infinity();
  const double count = weights.size();
  const auto length = static_cast<std::size_t>(std::min(count / 5, 3 * std::sqrt(count)));
  if (length < kShortestTail) return kUnknown;
  std::vector<std::size_t> order(weights.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(weights[i], i); });
  const std::span tail = std::span(order).last(length);
  const double cutoff = weights[order[order.size() - length - 1]];
  if (cutoff > 0.75) return 0;  // the shape ignores scale, and would find a tail in the faintest ripple

  std::vector<double> excess;
  for (const std::size_t i : tail) excess.push_back(weights[i] - cutoff);
  const Pareto pareto = fit_pareto(excess);
  if (!std::isfinite(pareto.shape)) return kUnknown;
  for (std::size_t i = 0; i < length; ++i) {
    weights[tail[i]] = std::min(1.0, cutoff + pareto.quantile((i + 0.5) / length));
  }
  return pareto.shape;
}

}  // namespace

double largest_pareto_k(std::size_t draws) {
  constexpr double kPracticalLimit = 0.7;  // past it, the draws that are needed grow beyond reach
  return std::min(1 - 1 / std::log10(draws), kPracticalLimit);
}

ImportanceWeights importance_weights(std::span<const double> log_weights) {
  double largest = -std::numeric_limits<double>::infinity();
  for (const double value : log_weights) largest = std::isfinite(value) ? std::max(largest, value) : largest;
  if (std::isinf(largest)) {
    throw Error(fmt::format("the log-density was not finite for any of {} draws", log_weights.size()));
  }
  ImportanceWeights result;
  for (const double value : log_weights) {
    result.weights.push_back(std::isfinite(value) ? std::exp(value - largest) : 0);
  }
  result.pareto_k = smooth_tail(result.weights);
  const double total = std::accumulate(result.weights.begin(), result.weights.end(), 0.0);
  double squares = 0;
  for (double& weight : result.weights) {
    weight /= total;
    squares += weight * weight;
  }
  result.effective = 1 / squares;
  return result;
}

}  // namespace credence::detail
