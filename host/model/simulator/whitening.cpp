#include "host/model/simulator/whitening.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace credence::calibration {

namespace {

/// Two columns may hold one signal, and their difference is then no source of information.
constexpr double kLeastCorrelationEigenvalue = 0.02;

void decorrelate(const Layout& layout, const Matrix& correlation, Matrix& residuals) {
  std::map<std::vector<Index>, Matrix> roots;  // by the observations that a row has
  std::vector<Index> present;
  std::vector<double> mixed(layout.outputs);
  for (Index cell = 0; cell < layout.cells(); cell += layout.outputs) {
    present.clear();
    for (Index j = 0; j < layout.outputs; ++j) {
      if (!std::isnan(layout.logged[cell + j])) present.push_back(j);
    }
    const Index count = std::ssize(present);
    if (count < 2) continue;
    Matrix& root = roots[present];
    if (root.size() == 0)
      root = detail::power_of(correlation(present, present), -0.5, kLeastCorrelationEigenvalue);
    for (Index k = 0; k < residuals.cols(); ++k) {
      for (Index a = 0; a < count; ++a) {
        mixed[a] = 0;
        for (Index b = 0; b < count; ++b) mixed[a] += root(b, a) * residuals(cell + present[b], k);
      }
      for (Index a = 0; a < count; ++a) residuals(cell + present[a], k) = mixed[a];
    }
  }
}

}  // namespace

std::vector<double> gather(const std::vector<Index>& cells, const double* values) {
  std::vector<double> series(cells.size());
  for (std::size_t t = 0; t < cells.size(); ++t) series[t] = values[cells[t]];
  return series;
}

double Autoregression::innovation(std::span<const double> series, std::size_t t) const {
  const std::size_t order = std::min(t, sd.size() - 1);
  double value = series[t];
  for (std::size_t i = 0; i < order; ++i) value -= coefficients[order][i] * series[t - 1 - i];
  return value / sd[order];
}

double Autoregression::correlation_time() const {
  const double sum = std::accumulate(coefficients.back().begin(), coefficients.back().end(), 0.0);
  return std::pow(sd.back() / sd.front() / (1 - sum), 2);
}

std::optional<double> Coupling::innovation(const Layout& layout, const double* residuals, Index cell) const {
  double value = residuals[cell];
  const auto subtract = [&](Index term, Index earlier) { value -= coefficients[term] * residuals[earlier]; };
  return visit_past(layout, lags, cell, subtract) ? std::optional(value / sd) : std::nullopt;
}

void Noise::whiten(const Layout& layout, Matrix& residuals) const {
  for (Index k = 0; k < residuals.cols(); ++k) {
    const Vector raw = residuals.col(k);
    for (Index j = 0; j < layout.outputs; ++j) {
      const double scale = 1 / std::sqrt(widening[j]);
      const std::optional<Coupling> coupling = couplings.empty() ? std::nullopt : couplings[j];
      for (const std::vector<Index>& cells : layout.series[j]) {
        const std::vector<double> series = gather(cells, raw.data());
        for (std::size_t t = 0; t < cells.size(); ++t) {
          const std::optional<double> coupled =
              coupling ? coupling->innovation(layout, raw.data(), cells[t]) : std::nullopt;
          residuals(cells[t], k) = scale * (coupled ? *coupled : outputs[j].innovation(series, t));
        }
      }
    }
  }
  if (correlation.size() > 0) decorrelate(layout, correlation, residuals);
}

}  // namespace credence::calibration
