#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "host/learn/optimizer/adam.hpp"
#include "host/model/flow/flow.hpp"
#include "kernels/common/random.hpp"

namespace credence::detail {

/// All that a step of a flow reads and changes.
struct FlowState {
  Flow flow;
  AdamState moments;
  std::size_t step = 0;
};

/// Valid until the next `draw`.
struct FlowParticles {
  std::span<const double> z;      ///< particles × dim
  std::span<const double> log_q;  ///< particles
};

/// Eq. (6) for a flow, with the `baseline` estimator. It holds work space alone.
class FlowTrainer {
 public:
  FlowParticles draw(const Flow& flow, Random& random, int particles);

  /// Applies Adam to (1/N) Σ_i ∇_φ log q_φ(z_i) (w_i − the mean of the other w), for the last `draw`, and
  /// gives the mean of w. A particle whose w is NaN is left out. Above 8 coordinates, the rate is scaled
  /// by 8 / dim.
  double step(Flow& flow, AdamState& moments, std::size_t step, std::span<const double> w,
              double learning_rate);
  double step(FlowState& state, std::span<const double> w, double learning_rate) {
    return step(state.flow, state.moments, state.step++, w, learning_rate);
  }

 private:
  FlowPass pass_;
  std::vector<double> z_, log_q_, weights_;
  std::vector<float> gradient_;
};

}  // namespace credence::detail
