#include "host/model/state_space/drawn_mixture.hpp"

#include <credence/limits.hpp>

#include <cmath>

#include "kernels/common/random.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

namespace {

/// The components' variances are combined by their median. This is the median of a χ² over its mean (Wilson
/// and Hilferty, 1931), or 1 where so few are combined that their median is their mean.
double median_share(const Mixture& mixture, std::size_t draws_each) {
  return mixture.components.size() <= 2 ? 1 : std::pow(1 - 2 / (9.0 * static_cast<double>(draws_each)), 3);
}

}  // namespace

Mixture drawn_mixture(const Mixture& mixture, const DrawOptions& draws) {
  require_range("the number of draws", draws.count, 0, limits::kParticles);
  const std::size_t each = (draws.count + mixture.components.size() - 1) / mixture.components.size();
  Mixture drawn{mixture.ports, mixture.delays, {}, mixture.noise_sd, mixture.variance_factor};
  for (const Mixture::Component& component : mixture.components) {
    const std::size_t weights = component.shape.weights(), probes = draws_of(component);
    const std::span<const float> mean(component.particles.data(), weights);
    Random random({draws.seed, Purpose::draws}, drawn.components.size());
    Mixture::Component& copy =
        drawn.components.emplace_back(Mixture::Component{component.shape, {mean.begin(), mean.end()}});
    for (std::size_t draw = 0; draw < each; ++draw) {
      std::vector<double> theta(mean.begin(), mean.end());
      for (std::size_t probe = 1; probe <= probes; ++probe) {
        const double share = random.normal() / std::sqrt(probes);
        for (std::size_t k = 0; k < weights; ++k)
          theta[k] += share * (component.particles[probe * weights + k] - mean[k]);
      }
      copy.particles.insert(copy.particles.end(), theta.begin(), theta.end());
    }
    if (each > 0 && probes > 0)
      copy.probe = component.probe * std::sqrt(median_share(mixture, each) * each / probes);
  }
  return drawn;
}

double draw_gain(const Mixture& drawn, const Mixture::Component& component) {
  const std::size_t each = draws_of(component);
  return each == 0 ? 0 : std::sqrt(median_share(drawn, each) * each) / component.probe;
}

}  // namespace credence::detail
