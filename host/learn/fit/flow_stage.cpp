#include <credence/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "host/learn/estimator/flow_trainer.hpp"
#include "host/learn/fit/stage.hpp"
#include "host/learn/optimizer/learning_rate.hpp"
#include "host/learn/optimizer/optimizers.hpp"

namespace credence::detail {
namespace {

constexpr std::size_t kMostFlowSteps = 2000;
constexpr std::size_t kFlowCurveSpacing = 50;

/// The part of −log p0(θ) that depends on θ.
double prior_energy(const WeightPrior& prior, std::span<const float> theta) {
  double sum = 0;
  for (std::size_t k = 0; k < theta.size(); ++k) {
    const double offset = theta[k] - prior.mean[k];
    sum += prior.precision[k] * offset * offset / 2;
  }
  return sum;
}

/// The part of log q(θ) − log p0(θ) that no particle changes. A uniform prior counts as a density of 1.
double constant_log_ratio(const MeanField& q, const WeightPrior& prior) {
  double sum = 0;
  for (std::size_t k = 0; k < q.weights(); ++k) {
    const double precision = prior.precision[k];
    sum -= q.log_sd[k] + (precision > 0 ? std::log(precision / (2 * std::numbers::pi)) / 2 : 0);
  }
  return sum;
}

/// Steps of Eq. (6) on explicit θ. The Gaussian, ν and the schedule's factor stay as training left them.
class FlowStage final : public Stage {
 public:
  using Stage::Stage;

  bool begin() override {
    if (planned_steps() == 0) return false;
    Group& group = checkpoint_.posterior.groups[kNetworks];
    group.flow = Flow::identity(group.network.weights, run_.seed);
    run_.steps = planned_steps();
    return true;
  }

  void step() override {
    GroupTrainer& networks = training_.networks();
    Group& group = checkpoint_.posterior.groups[kNetworks];
    GroupTraining& base = checkpoint_.training[kNetworks];
    const MeanField& q = group.q;
    const int particles = *run_.stated.particles;
    if (w_.empty()) {
      factor_ = run_.stated.schedule({run_.chosen_steps, run_.chosen_steps, run_.rows});
      constant_ = constant_log_ratio(q, base.prior);
      theta_.resize(particles * q.weights());
      w_.resize(particles);
    }
    const Batch batch = networks.draw_batch(group, base, {run_, {}, training_.sample(), 0, factor_});
    Random random({run_.seed, Purpose::flow, static_cast<std::uint32_t>(base.step)});
    const FlowParticles drawn = trainer_.draw(group.flow, random, particles);
    q.place(drawn.z, theta_);
    networks.backend().load_models(theta_);
    networks.backend().log_likelihood(batch, w_);
    const double log_likelihood = std::accumulate(w_.begin(), w_.end(), 0.0) / particles;
    if (!std::isfinite(log_likelihood)) {
      throw Error(fmt::format("the flow diverged at step {}. Try a lower learning rate", run_.step + 1));
    }

    const std::size_t weights = q.weights();
    for (int i = 0; i < particles; ++i) {
      const double energy = prior_energy(base.prior, std::span(theta_).subspan(i * weights, weights));
      w_[i] -= networks.entropy_weight()[0] * (drawn.log_q[i] + energy + constant_);
    }
    const double w =
        trainer_.step(group.flow, checkpoint_.flow_moments, run_.step, w_,
                      run_.stated.learning_rate.value_or(entry_of(Optimizer::adam).learning_rate) *
                          rate_share(run_.step, run_.steps));
    ++base.step;  // it keys the minibatches, and the particles here
    run_.evaluations += static_cast<std::uint64_t>(batch.size) * particles;
    record(log_likelihood / networks.batch_rows(), (log_likelihood - w) / networks.batch_rows());
  }

  [[nodiscard]] double step_work() const override { return 1; }
  [[nodiscard]] double work_ahead(bool begun) const override {
    return begun ? 0 : static_cast<double>(planned_steps());
  }

 private:
  /// Both are a row's, in network units.
  void record(double log_likelihood, double penalty) {
    ++run_.step;
    run_.log_likelihood +=
        (log_likelihood - checkpoint_.posterior.model.transform.log_units(0) - run_.log_likelihood) /
        kFlowCurveSpacing;
    Progress& progress = training_.progress();
    progress.elbo = run_.log_likelihood - penalty;
    progress.temperature = factor_ * run_.chosen_temperature;
    if (run_.step % kFlowCurveSpacing == 0 || run_.step == run_.steps) {
      run_.curve.push_back({run_.chosen_steps + run_.step, progress.elbo, run_.log_likelihood});
    }
  }

  /// As many as the Gaussian took, up to a limit.
  [[nodiscard]] std::size_t planned_steps() const {
    return run_.stated.family == Family::flow ? std::min(run_.chosen_steps, kMostFlowSteps) : 0;
  }

  double factor_ = 1, constant_ = 0;
  FlowTrainer trainer_;
  std::vector<float> theta_;
  std::vector<double> w_;
};

}  // namespace

std::unique_ptr<Stage> make_flow_stage(Training& training, const ReplayBuffer& data) {
  return std::make_unique<FlowStage>(training, data);
}

}  // namespace credence::detail
