#pragma once

#include <credence/compute.hpp>
#include <credence/options.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/common/network.hpp"
#include "kernels/common/noise.hpp"
#include "kernels/common/stops.hpp"

// The one interface between the host and the kernels. All spans are host memory, row-major in the order
// given, and in network units. The host has checked the user's input; a span of the wrong size is a bug in
// the caller.
namespace credence::detail {

/// Particles θ = μ + σ∘ε of each component, regenerated from the key and never stored.
struct Particles {
  std::span<const float> mean;  ///< μ: components × weights
  std::span<const float> sd;    ///< σ: components × weights, at least e^-20
  int components = 1;
  int count = 0;  ///< N, of each component
  /// true: particle 2p has +ε and particle 2p+1 has −ε of stream p. false: particle i has the ε of stream i.
  bool paired = true;
  NoiseKey key;
  /// σ is too small to matter to ∇μ, and ∇log σ is not wanted. So `tangent` may take every particle as μ.
  bool negligible = false;
};

/// The minibatch B. Each component has its own rows.
struct Batch {
  int size = 0;
  std::span<const std::uint32_t> rows;  ///< components × size, into the stored rows
  /// components × size × outputs: multiplies each output's log-likelihood, and 0 masks it. Empty: all 1.
  std::span<const float> weights;
  /// components × size × outputs: used in place of the stored targets. Empty: the stored ones.
  std::span<const float> targets;
  std::span<const float> dof;  ///< Student-t's ν: components × outputs. Empty for Gaussian noise.
  int first = 0;  ///< where these rows are a slice of a batch, the place of the first one in the whole
};

/// The entropy term of Eq. (6), −β (|B|/|D|) (log q(θ) − log p0(θ)), as a function of a particle's ε:
/// constant + Σ_k ε_k (linear_k + quadratic_k ε_k). `plain` and `baseline` add it to w. Empty spans: none.
struct EntropyTerm {
  std::span<const double> constant;  ///< components
  std::span<const float> linear;     ///< components × weights
  std::span<const float> quadratic;  ///< components × weights
};

/// An estimate of the gradient of E_q[w], where w is a particle's weighted log-likelihood summed over the
/// batch. With N particles, ∇μ log q = ε/σ and ∇log σ log q = ε² − 1:
///
///   plain       (1/N) Σ_i w_i ∇log q(θ_i), unpaired
///   baseline    the same, with w_i less the mean of the other particles' w; N ≥ 2
///   antithetic  paired, with w_i less the mean w of the other pairs; N even, at least 4
///   per_unit    paired, N even and at least 4. For each layer's unit j and row b, with u = h·(σ∘ε)_j
///               signed as the particle is, s² = h²·σ_j², and A the log-likelihood of (i, b) less its mean
///               over the other pairs on that row (for mean and scale units, of their own output alone):
///                 ∇μ_kj = (1/N) Σ_ib h_k A u / s²      ∇log σ_kj = (1/N) σ_kj² Σ_ib h_k² A (u²/s² − 1) / s²
///   pathwise    paired, N even: ∇μ = (1/N) Σ_i ∇w(θ_i) and ∇log σ = (1/N) Σ_i ∇w(θ_i)∘(θ_i − μ)
///   tangent     paired, N even. Given h, a unit's u is N(0, s²), so it is drawn as ±s ξ, and θ is never
///   formed.
///               Counting units through all layers, unit n on row b takes the ξ that is value b + n of the
///               pair's stream. With ℓ the particle's log-likelihood on the row:
///                 mean and scale units  ℓ̄ and δ are their output's log-likelihood and its slope at h·μ, for
///                                       the particle's h, and A = ℓ − ℓ̄ − Σ δ u over that output's two units
///                 hidden units          ℓ₀ and δ are the row's log-likelihood and its slope for θ = μ, and
///                                       A = ℓ − ℓ₀ − Σ δ u over all units of all layers
///                 ∇μ_kj = (1/N) Σ_ib h_k (δ + A u / s²), and ∇log σ is as for per_unit
///               No δ depends on its own layer's ξ or a later one's, so each δ u has mean 0 given the earlier
///               layers, and adds exactly h δ to the mean of its own unit's score and nothing to any other.
struct Gradient {
  std::span<float> mean;    ///< components × weights
  std::span<float> log_sd;  ///< components × weights
  std::span<double>
      log_likelihood;  ///< components: the mean of w over the particles, without an entropy term
};

/// How a rollout's state becomes a network input, and how the outputs move the state.
struct Feature {
  enum Kind : int { value, sine, cosine };
  int slot = 0;  ///< of the state
  Kind kind = value;
  float shift = 0;  ///< input = (kind(state[slot]) − shift) · gain
  float gain = 1;
};

/// One step, for a state of `slots` values whose first `observed` are the observation:
///   each quaternion goes through `normalize_quaternion`
///   the network's input is the features, then that step's controls
///   y_j = (mean_j + shock_j · exp(min(log scale_j, most_log_scale_j))) · output_scale_j + output_shift_j
///   each older observation moves back: state[s] = state[s − observed], from the last slot down
///   state[j] = moved(state[j], dt · y_j, stops[j]), which is recorded; the other outputs record y_j
struct Recurrence {
  int candidates = 0;
  int horizon = 0;
  int slots = 0;  ///< a multiple of `observed`
  int observed = 0;
  std::span<const Feature> features;
  std::span<const float> output_scale;    ///< outputs
  std::span<const float> output_shift;    ///< outputs
  std::span<const float> start;           ///< slots × candidates
  std::span<const float> controls;        ///< horizon × (inputs − features) × candidates
  std::span<const float> dt;              ///< horizon × candidates. Empty: all 1.
  std::span<const float> shocks;          ///< models × horizon × outputs × candidates. Empty: all 0.
  std::span<const float> most_log_scale;  ///< outputs; read only with shocks
  std::span<const Stops> stops;           ///< observed
  std::span<const int> quaternions;       ///< four observations for each, w first; none is named twice
};

/// What planning and replays need of a rollout: statistics over the models, in double precision. A variance
/// is the mean squared distance from the mean. A span that is empty is not wanted.
struct RolloutSummary {
  /// 2 × candidates: the mean and the variance of the last output's sum over the steps from `first_step` on
  std::span<double> returns;
  int first_step = 0;
  std::span<double> moments;  ///< 2 × horizon × observed × candidates: each observation's mean and variance
  /// horizon × observed: the mean squared distance of `noisy`'s candidates from the first candidate
  std::span<double> noise;
  Recurrence noisy;           ///< of the same horizon; read only for `noise`
  std::span<float> recorded;  ///< as Backend::rollout gives it
  /// 6 × horizon × outputs × candidates: the mean, and the quantiles at 5, 25, 50, 75 and 95%. Of n models,
  /// the k-th from below stands at k / (n + 1). They mean nothing where the mean is not finite.
  std::span<double> quantiles;
};

class Backend;

/// The arguments of a gradient, and the back end that is to take it.
struct GradientCall {
  Estimator estimator = Estimator::tangent;
  Particles particles;
  Batch batch;
  EntropyTerm entropy;
  Gradient gradient;
  Backend* backend = nullptr;
};

/// All that a step of Eq. (6) asks of a back end.
class GradientSource {
 public:
  virtual ~GradientSource() = default;

  virtual void gradient(Estimator estimator, const Particles& particles, const Batch& batch,
                        const EntropyTerm& entropy, const Gradient& gradient) = 0;
};

/// Evaluates one network on one device. One thread at a time may call it. A call allocates nothing once one
/// of the same sizes has been made, and its result has the same bits whatever the thread count. NaN is
/// carried through.
class Backend : public GradientSource {
 public:
  /// Stores rows from `first` on, over old ones or past the end (with no hole). They stay on the device.
  /// `inputs` is rows × inputs, and `targets` is rows × outputs.
  virtual void write_rows(std::size_t first, std::span<const float> inputs,
                          std::span<const float> targets) = 0;

  /// Takes the gradients of different back ends of this one's kind, with the bits that each gives alone. A
  /// GPU takes them side by side, and is waited for once.
  virtual void gradients(std::span<const GradientCall> calls) {
    for (const GradientCall& call : calls)
      call.backend->gradient(call.estimator, call.particles, call.batch, call.entropy, call.gradient);
  }

  /// Each particle's w: components × count.
  virtual void log_likelihood(const Particles& particles, const Batch& batch, std::span<double> sums) = 0;

  /// Keeps a copy of explicit θ (models × weights) on the device, for the four calls below.
  virtual void load_models(std::span<const float> theta) = 0;

  /// Each loaded model's w, on a batch with one component.
  virtual void log_likelihood(const Batch& batch, std::span<double> sums) = 0;

  /// `inputs` is rows × inputs. `units` is models × 2 · outputs × rows: the means, then the bounded log
  /// scales.
  virtual void predict(int rows, std::span<const float> inputs, std::span<float> units) = 0;

  /// `recorded` is models × horizon × outputs × candidates.
  virtual void rollout(const Recurrence& recurrence, std::span<float> recorded) = 0;

  /// A rollout whose values are reduced where they are made. On a GPU, only what is wanted comes back.
  virtual void summarise(const Recurrence& recurrence, const RolloutSummary& summary) = 0;
};

struct BackendSetup {
  Network network;
  std::vector<float> known_log_scale;  ///< outputs, for known noise; otherwise empty
  int threads = 1;                     ///< at least 1
  bool tf32 = false;
};

/// `instruction_set` is one of cpu_instruction_sets(); empty is the best.
std::unique_ptr<Backend> make_cpu_backend(const BackendSetup& setup, const std::string& instruction_set = {});
/// Those that were built and that this processor has, best first.
std::vector<std::string> cpu_instruction_sets();

struct CudaStatus {
  bool usable = false;
  std::string description;  ///< the card's name, or why there is none
  bool present = false;     ///< the machine has a card or its driver, whether or not it can be used
};

/// The build picks the real back end, or one that refuses.
CudaStatus cuda_status();
std::unique_ptr<Backend> make_cuda_backend(const BackendSetup& setup);

}  // namespace credence::detail
