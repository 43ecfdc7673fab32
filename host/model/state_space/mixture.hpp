#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "host/model/quantiles.hpp"
#include "host/model/state_space/record.hpp"
#include "kernels/trajectory.hpp"

namespace credence::detail {

/// Several starts, each with a Gaussian q. It predicts with their median.
struct Mixture {
  struct Component {
    StateSpace shape;
    /// θ, and then θ plus each probe: (weights + 1) × weights. A checkpoint has θ alone.
    std::vector<float> particles;
    double probe = 1;  ///< the probes' length, in standard deviations of q
  };

  StateSpace ports;  ///< without states or hidden units
  std::vector<int> delays;
  std::vector<Component> components;
  /// kNoiseBins × outputs: the sd of what the model misses, by how far into a run it is.
  std::vector<double> noise_sd;
  std::vector<double>
      variance_factor;  ///< by output: multiplies the variance within and between the components

  /// `step` counts the rows since the warm-up.
  [[nodiscard]] double noise_at(std::size_t step, int output) const;
};

/// Bin b holds the steps from a quarter of noise_bin_end(b) up to it, and the first those before too.
inline constexpr int kNoiseBins = 10;
constexpr std::size_t noise_bin_end(int bin) { return std::size_t{8} << (2 * bin); }

/// The median of the components' values, and the variance about it, given each one's own. It overwrites both
/// spans.
std::pair<double, double> combine_components(std::span<double> values, std::span<double> variances);

/// Scored rows × outputs, in the model's units.
struct MixtureTrace {
  std::vector<float> median;
  std::vector<float> variance;  ///< between the components, and within each if that was asked for
};

/// The back end holds the record with the mixture's delays.
MixtureTrace trace_mixture(const Mixture& mixture, TrajectoryBackend& backend, int warm_up,
                           std::span<const Segment> segments, bool with_probes);

}  // namespace credence::detail
