#include <credence/infer.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/learn/infer/inference_state.hpp"
#include "kernels/common/require.hpp"

namespace credence {
namespace {

const std::vector<double>& values_of(const detail::InferenceState& state, std::string_view name) {
  const auto found = std::ranges::find(state.parameters, name, &Parameter::name);
  detail::require(found != state.parameters.end(), "no parameter is named '{}'", name);
  return state.values[found - state.parameters.begin()];
}

/// Summed about the first value, so that a large offset does not swamp a small spread.
double weighted_mean(const std::vector<double>& values, const std::vector<double>& weights) {
  double sum = 0;
  for (std::size_t i = 0; i < values.size(); ++i) sum += weights[i] * (values[i] - values[0]);
  return values[0] + sum;
}

double covariance_of(const detail::InferenceState& state, std::string_view first, std::string_view second) {
  const std::vector<double>&x = values_of(state, first), &y = values_of(state, second);
  const double x_mean = weighted_mean(x, state.weights), y_mean = weighted_mean(y, state.weights);
  double sum = 0;
  for (std::size_t i = 0; i < x.size(); ++i) sum += state.weights[i] * (x[i] - x_mean) * (y[i] - y_mean);
  return sum;
}

}  // namespace

double Inference::mean(std::string_view name) const {
  return weighted_mean(values_of(*state_, name), state_->weights);
}

double Inference::sd(std::string_view name) const { return std::sqrt(covariance_of(*state_, name, name)); }

double Inference::correlation(std::string_view first, std::string_view second) const {
  return covariance_of(*state_, first, second) / (sd(first) * sd(second));
}

double Inference::quantile(std::string_view name, double probability) const {
  detail::require(probability >= 0 && probability <= 1, "the probability is {}; it must be from 0 to 1",
                  probability);
  const std::vector<double>& values = values_of(*state_, name);
  std::vector<std::size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return values[i]; });
  double below = 0;
  for (const std::size_t i : order) {
    below += state_->weights[i];
    if (below >= probability) return values[i];
  }
  return values[order.back()];
}

std::vector<double> Inference::draws(std::string_view name) const {
  const std::vector<double>& values = values_of(*state_, name);
  std::vector<double> picked;
  picked.reserve(state_->resampled.size());
  for (const std::size_t i : state_->resampled) picked.push_back(values[i]);
  return picked;
}

bool Inference::converged() const { return state_->converged; }
const std::string& Inference::reason() const { return state_->reason; }
const std::vector<Warning>& Inference::warnings() const { return state_->warnings; }
double Inference::elbo() const { return state_->elbo; }
double Inference::pareto_k() const { return state_->pareto_k; }
bool Inference::weighted() const { return state_->weighted; }
std::uint64_t Inference::evaluations() const { return state_->evaluations; }
std::uint64_t Inference::failures() const { return state_->failures; }
std::size_t Inference::steps() const { return state_->steps; }
const std::vector<Parameter>& Inference::parameters() const { return state_->parameters; }

}  // namespace credence
