#include "host/learn/infer/flow_fit.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "host/learn/estimator/flow_trainer.hpp"

namespace credence::detail {
namespace {

constexpr int kFlowParticles = 64;
constexpr double kFlowRate = 0.005;
/// The ELBO is compared between windows of at least this many steps.
constexpr std::size_t kWindow = 200;
/// In nats: a window that gains less has stalled.
constexpr double kLeastGain = 0.005;
/// The rate halves after each window that stalls, and the last of these ends the training.
constexpr int kStalls = 6;

/// Takes one step, and gives its estimate of the ELBO: NaN if every particle failed.
double flow_step(Target& target, const Gaussian& base, FlowState& state, FlowTrainer& trainer, int particles,
                 double rate) {
  target.next_batch();
  target.count_step();
  const FlowParticles drawn = trainer.draw(state.flow, target.random(), particles);
  const Vector log_q = Eigen::Map<const Vector>(drawn.log_q.data(), particles).array() - base.log_det;
  const Vector log_p =
      target.evaluate(base.color(Eigen::Map<const Matrix>(drawn.z.data(), base.dim(), particles)));
  const std::vector<double> sorted = sorted_survivors(log_p);
  if (sorted.empty()) return NAN;
  const Vector w = target.log_ratios(log_p, log_q);
  return sorted.back() + trainer.step(state, std::span(w.data(), w.size()), rate);
}

}  // namespace

AscentStatus fit_flow(Target& target, Approximation& q, const InferOptions& options,
                      const InferenceBudget& budget) {
  Gaussian& base = q.components.front();
  base = base.triangular();
  const int particles = options.particles.value_or(kFlowParticles);
  // Whole passes over the data, so that the noise of the minibatches cancels.
  const std::size_t window = (kWindow + target.batches() - 1) / target.batches() * target.batches();
  FlowState state{Flow::identity(base.dim(), options.seed)};
  FlowTrainer trainer;
  double best = -std::numeric_limits<double>::infinity();
  for (int stalls = 0; stalls < kStalls;) {
    double sum = 0, measured = 0;
    for (std::size_t step = 0; step < window; ++step) {
      if (!budget.covers(target, particles)) return AscentStatus::out_of_budget;
      const double elbo = flow_step(target, base, state, trainer, particles, std::ldexp(kFlowRate, -stalls));
      if (std::isnan(elbo)) continue;
      sum += elbo;
      ++measured;
    }
    if (measured == 0) return AscentStatus::failed;
    stalls += sum / measured < best + kLeastGain ? 1 : 0;
    best = std::max(best, sum / measured);
    q.flow = state.flow;
  }
  return AscentStatus::converged;
}

}  // namespace credence::detail
