#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "host/learn/optimizer/adam.hpp"
#include "host/learn/optimizer/update_rule.hpp"
#include "host/model/network/mean_field.hpp"
#include "kernels/backend.hpp"
#include "kernels/cpu/matrix.hpp"
#include "kernels/cpu/threads.hpp"

namespace credence::detail {

/// All that a step of Eq. (6) reads and changes, but for q. With the same batches, a copy goes on to the same
/// bits.
struct TrainerState {
  WeightPrior prior;
  std::vector<float> step_scale;  ///< weights: how far a unit step of the optimiser moves μ
  /// The optimiser's state for μ: for each of its slots, components × the slot's size.
  std::vector<std::vector<float>> slots;
  AdamState log_sd_moments;  ///< each σ acts alone, so Adam serves it under any optimiser
  std::size_t step = 0;      ///< steps taken so far, which keys the particles

  /// Forgets the gradients so far.
  void restart() {
    slots.clear();
    log_sd_moments = {};
    step = 0;
  }
};

struct StepSettings {
  Estimator estimator = Estimator::per_unit;
  int particles = 8;
  std::uint64_t seed = 0;
  double learning_rate = 0.01;
  std::span<const double> entropy_weight;  ///< components: β |B| / |D|
  /// A gradient is cut to this many times the recent size; 0: never. One row that a sharp model has not met
  /// before can outweigh a thousand batches, and would throw the optimiser's moments for as long.
  double most_jump = 0;
  /// While every σ is tiny, `tangent` needs its particles only for ∇log σ, which it then takes on one step in
  /// a few.
  bool thins_particles = false;
};

/// The optimiser's rule for the layers of a network.
std::unique_ptr<UpdateRule> make_update_rule(Optimizer optimizer, const Network& network);

/// As MeanField::draw, but with the kernels' vectorised ε, so the last bits depend on the instruction set.
void draw_quickly(const MeanField& q, const NoiseKey& key, int component, int stream, std::span<float> theta);

/// Takes steps of Eq. (6). It holds work space alone, and allocates nothing after its first step. Each
/// component's part runs on one thread, so the bits do not depend on their number.
class Trainer {
 public:
  explicit Trainer(const Network& network, Optimizer optimizer = Optimizer::adam, int threads = 1);

  /// Estimates the gradient of E_q[w], the entropy term included. The result is valid until the next call.
  Gradient estimate(GradientSource& backend, const MeanField& q, const TrainerState& state,
                    const Batch& batch, const StepSettings& settings);

  /// Estimates the gradient and applies the optimiser. Throws Error if a component's gradient is not finite,
  /// and leaves that component as it was.
  void step(GradientSource& backend, MeanField& q, TrainerState& state, const Batch& batch,
            const StepSettings& settings);

  /// The two halves of `step`, between which the caller has a back end make the call. It leaves out an
  /// entropy term that has a closed form. `prepare(component)` runs on that component's thread, and may fill
  /// its part of the batch.
  GradientCall begin_step(const MeanField& q, const TrainerState& state, const Batch& batch,
                          const StepSettings& settings, const auto& prepare) {
    size_step(q);
    for_each_component(q.components, [&](int component) {
      prepare(component);
      find_sds(q, component);
    });
    return call_for(q, state, batch, settings);
  }
  GradientCall begin_step(const MeanField& q, const TrainerState& state, const Batch& batch,
                          const StepSettings& settings);
  void finish_step(MeanField& q, TrainerState& state, const StepSettings& settings);

  /// Of the last estimate: each component's log-likelihood of the batch, averaged over its particles.
  [[nodiscard]] std::span<const double> log_likelihood() const { return log_likelihood_; }

  /// The variance of the recent gradients by μ/σ, averaged over all weights. There has been a step.
  [[nodiscard]] double gradient_variance(const MeanField& q, const TrainerState& state);

  /// Σ weight · KL[q ‖ prior], over the components.
  [[nodiscard]] double weighted_kl(const MeanField& q, const WeightPrior& prior,
                                   std::span<const double> weights);

  /// Calls `work(component)` for each component, on the thread that takes its steps.
  void for_each_component(int components, const auto& work) {
    share_components(components, [&](Worker& /*worker*/, int component) { work(component); });
  }

 private:
  /// One thread's work space.
  struct Worker {
    std::unique_ptr<UpdateRule> rule;
    std::vector<std::span<float>> slots;
    std::vector<std::span<const float>> read_slots;
  };

  void share_components(int components, const auto& work) {
    const int parts = parts_for(components);
    cpu::run_parts(threads_, parts, [&](int part) {
      for (int c = components * part / parts; c < components * (part + 1) / parts; ++c)
        work(workers_[part], c);
    });
  }
  /// Makes as many workers as are worth waking, and gives their number.
  int parts_for(int components);

  void size_step(const MeanField& q);
  void find_sds(const MeanField& q, int component);
  [[nodiscard]] bool has_tiny_sds(const MeanField& q, const TrainerState& state) const;
  GradientCall call_for(const MeanField& q, const TrainerState& state, const Batch& batch,
                        const StepSettings& settings);
  void sample_gradient(GradientSource& backend, const MeanField& q, const TrainerState& state,
                       const Batch& batch, const StepSettings& settings);
  EntropyTerm sampled_entropy_term(const MeanField& q, const WeightPrior& prior,
                                   std::span<const double> entropy_weight);
  cpu::GaussianWeights weights_of(const MeanField& q, int component);
  cpu::GradientSize add_entropy_gradient(const MeanField& q, const WeightPrior& prior,
                                         const StepSettings& settings, int component);
  void update(Worker& worker, MeanField& q, TrainerState& state, const StepSettings& settings, int component);

  Network network_;
  Optimizer optimizer_;
  int threads_;
  std::vector<Worker> workers_;
  float log_sd_weight_ = 1;  ///< the steps that this one's estimate of ∇log σ stands for
  std::vector<float> sd_, by_mean_, by_log_sd_, linear_, quadratic_;
  std::vector<double> log_likelihood_, constant_, sums_;
};

}  // namespace credence::detail
