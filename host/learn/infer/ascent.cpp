#include "host/learn/infer/ascent.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "host/learn/infer/natural_step.hpp"

namespace credence::detail {
namespace {

/// Steps in a row without one finite density, after which the ascent gives up.
constexpr int kMostFailedSteps = 24;
/// Particles beyond this many times the fewest go into repeated estimates, which bounds memory.
constexpr std::uint64_t kLargestEstimate = 4;

class Ascent {
 public:
  Ascent(Target& target, const Gaussian& start, const AscentPlan& plan)
      : target_(target),
        plan_(plan),
        q_(start),
        base_radius_(start.dim() / 4.0),
        trust_radius_(base_radius_) {}

  PosteriorMode run() {
    for (std::size_t step = 0; plan_.budget.covers(target_, particle_factor_ * passes() * plan_.particles);
         ++step) {
      const bool annealing = plan_.searching && target_.follow_schedule(step);
      if (const std::optional<AscentStatus> status = take_step(annealing)) return result(*status);
    }
    return result(AscentStatus::out_of_budget);
  }

 private:
  /// The last q that was accepted, what was measured there, and the step that left it.
  struct Iterate {
    Gaussian q;
    Quadratic fit;
    double rate = 1;
    NaturalStep step;
    bool comparable = true;  ///< false: β has changed since
  };

  [[nodiscard]] std::uint64_t passes() const { return plan_.searching ? 1 : target_.batches(); }
  [[nodiscard]] double tolerance() const { return plan_.searching ? 0.5 + q_.dim() / 4.0 : 0.008 * q_.dim(); }

  [[nodiscard]] PosteriorMode result(AscentStatus status) const {
    if (!last_) return {q_, -std::numeric_limits<double>::infinity(), status};
    return {status == AscentStatus::diverged ? last_->q : q_, last_->fit.elbo, status};
  }

  std::optional<AscentStatus> take_step(bool annealing) {
    const Quadratic fit = measure();
    failed_steps_ = fit.failed == 1 ? failed_steps_ + 1 : 0;
    if (failed_steps_ == kMostFailedSteps) return AscentStatus::failed;
    if (last_ && rejects_step(fit)) {
      trust_radius_ = std::max(last_->step.kl / 8, base_radius_ / 32);
      if (failed_steps_ > 0 && particle_factor_ < 4 * kLargestEstimate)
        particle_factor_ *= 2;  // survivors may only be rare
      step_from_iterate();
    } else if (failed_steps_ > 0) {
      // The support may be a speck at the start or lie far from it: the sd goes ÷4, ×4, ÷16, ×16, ...
      q_ = q_.widened(std::pow(4.0, failed_steps_ % 2 == 1 ? -failed_steps_ : failed_steps_));
    } else {
      return accept(fit, annealing);
    }
    return std::nullopt;
  }

  std::optional<AscentStatus> accept(const Quadratic& fit, bool annealing) {
    if (last_) adapt_to(fit);
    const double size = fit.size();
    const double signal_share = size > 2 * fit.noise ? 1 - fit.noise / size : 0.5;
    last_ = {q_, fit, std::min(damping_, signal_share), {}, !annealing};
    step_from_iterate();
    if (!target_.is_in_range(last_->q)) return AscentStatus::diverged;
    if (annealing) return std::nullopt;
    const bool settled = size <= (plan_.searching ? 2 * fit.noise + 0.1 : 3 * fit.noise + 0.02);
    if (settled && fit.noise <= tolerance()) return AscentStatus::converged;
    if (plan_.is_known(q_)) return AscentStatus::known_mode;
    if (size < (fit.noise > q_.dim() ? 1 : 3) * fit.noise) particle_factor_ *= 2;
    if (size > 8 * fit.noise && particle_factor_ > 1) particle_factor_ /= 2;
    return std::nullopt;
  }

  /// The mean of several estimates. Over a whole pass, the noise of the minibatches cancels.
  Quadratic measure() {
    const std::uint64_t larger = std::min(particle_factor_, kLargestEstimate);
    const std::uint64_t repeats = particle_factor_ / larger * passes();
    const Eigen::Index dim = q_.dim();
    Quadratic mean{Vector::Zero(dim), Matrix::Zero(dim, dim)};
    double measured = 0;
    for (std::uint64_t repeat = 0; repeat < repeats; ++repeat) {
      if (!plan_.searching) target_.next_batch();
      const Quadratic fit = estimate_quadratic(target_, q_, plan_.design, larger * plan_.particles);
      mean.failed += fit.failed;
      if (fit.failed == 1) continue;
      ++measured;
      mean.gradient += fit.gradient, mean.hessian += fit.hessian, mean.noise += fit.noise;
      mean.elbo += fit.elbo, mean.elbo_error += fit.elbo_error;
    }
    target_.count_step();
    const double share = 1 / std::max(measured, 1.0);
    return {share * mean.gradient,
            share * mean.hessian,
            share * share * mean.noise,
            share * mean.elbo,
            share * std::sqrt(share) * mean.elbo_error,
            mean.failed / repeats};
  }

  [[nodiscard]] bool rejects_step(const Quadratic& fit) const {
    if (fit.failed == 1) return true;
    if (last_->step.kl < base_radius_ / 16) return false;  // too short to be blamed
    const Quadratic& before = last_->fit;
    return fit.failed > std::max(before.failed, 0.25) + 0.25 ||
           (last_->comparable && fit.elbo < before.elbo - 1 - 3 * before.elbo_error);
  }

  void adapt_to(const Quadratic& fit) {
    // Gradients that turn back on themselves mean that the steps overshoot.
    damping_ = fit.dot(last_->fit) < 0 ? std::max(damping_ / 2, 0.2) : std::min(damping_ * 1.5, 1.0);
    // Where the target is nearly quadratic the region grows geometrically, so a far start costs few steps.
    const bool trusted = last_->fit.size() > 20 * last_->fit.noise && fit.elbo > last_->fit.elbo;
    if (trusted) {
      trust_radius_ = std::max(trust_radius_, 4 * std::max(last_->step.kl, last_->step.mean_shift));
    } else {
      trust_radius_ = trust_radius_ < base_radius_
                          ? std::min(2 * trust_radius_, base_radius_)
                          : std::max(std::min(trust_radius_, last_->step.kl) / 2, base_radius_);
    }
  }

  void step_from_iterate() {
    last_->step = natural_step(last_->q, last_->fit, last_->rate, trust_radius_);
    q_ = last_->step.q;
  }

  Target& target_;
  const AscentPlan& plan_;
  Gaussian q_;
  std::optional<Iterate> last_;
  double base_radius_, trust_radius_;
  double damping_ = 1;
  std::uint64_t particle_factor_ = 1;  ///< particles in a step, as a multiple of the fewest
  int failed_steps_ = 0;
};

}  // namespace

PosteriorMode ascend(Target& target, const Gaussian& start, const AscentPlan& plan) {
  return Ascent(target, start, plan).run();
}

}  // namespace credence::detail
