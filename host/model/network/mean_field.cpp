#include "host/model/network/mean_field.hpp"

#include <cmath>
#include <limits>
#include <numbers>

#include "host/base/arrays.hpp"
#include "kernels/common/random.hpp"

namespace credence::detail {

void MeanField::draw(const NoiseKey& key, int component, int stream, std::span<float> theta) const {
  Random random(key, component, stream);
  for (std::size_t k = 0, at = component * weights(); k < theta.size(); ++k, ++at) {
    theta[k] = mean[at] + std::exp(log_sd[at]) * static_cast<float>(random.normal());
  }
}

void MeanField::place(std::span<const double> z, std::span<float> theta) const {
  for (std::size_t k = 0; k < weights(); ++k) {
    const float sd = std::exp(log_sd[k]);
    for (std::size_t at = k; at < z.size(); at += weights())
      theta[at] = mean[k] + sd * static_cast<float>(z[at]);
  }
}

double kl_divergence(const MeanField& q, const WeightPrior& prior, int component) {
  const auto own = [&](const std::vector<float>& values) {
    return as_array(part_of(values, component, q.components));
  };
  const auto precision = own(prior.precision), log_sd = own(q.log_sd);
  const auto second_moment = (own(q.mean) - own(prior.mean)).square() + (2 * log_sd).exp();
  // A density of 1 is the height of a Gaussian whose precision is 2π.
  const auto uniform = 1 - (precision / std::numeric_limits<float>::min()).min(1);
  const auto log_height = (precision + 2 * std::numbers::pi_v<float> * uniform).log();
  return ((precision * second_moment - 1 - log_height) / 2 - log_sd).sum();
}

}  // namespace credence::detail
