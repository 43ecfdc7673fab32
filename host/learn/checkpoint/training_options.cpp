#include "host/learn/checkpoint/training_options.hpp"

#include <algorithm>
#include <cmath>

#include "host/base/options/table.hpp"
#include "host/model/flow/flow.hpp"

namespace credence::detail {

namespace {

constexpr int kFlowParticles = 64;
constexpr std::size_t kShortRun = 1000, kFastShortRun = 300;
/// An optimiser's own learning rate is for runs of this length or more.
constexpr double kUsualSteps = 16000;

void fill_family(TrainingOptions& training, const NetworkModel& model) {
  if (!training.family) {
    const bool several = training.components ? *training.components > 1 : model.network.depth > 0;
    training.family = several ? Family::mixture : Family::mean_field;
  }
  const bool mixture = training.family == Family::mixture;
  training.components = training.components.value_or(mixture ? 4 : 1);
  require(mixture || training.components == 1,
          "the {} family has one component, not {}: use the mixture family", name_of(*training.family),
          *training.components);
  require(static_cast<std::size_t>(*training.components) * model.network.weights <= limits::kWorkValues,
          "{} components of {} weights are past the limit of {} values", *training.components,
          model.network.weights, limits::kWorkValues);
  if (training.family != Family::flow) return;
  require(model.network.weights <= Flow::kLargestDim,
          "the flow family takes at most {} weights, and this network has {}: narrow its hidden layers",
          Flow::kLargestDim, model.network.weights);
  require(training.prior != Prior::uniform || model.network.depth == 0,
          "under the uniform prior, a flow would widen a network's free weights for ever: use another prior");
}

bool is_paired(Estimator estimator) {
  return estimator != Estimator::plain && estimator != Estimator::baseline;
}

/// A baseline from the other particles or pairs needs a second one: its own would bias the gradient.
int least_particles(Estimator estimator) {
  const bool needs_others =
      estimator != Estimator::plain && estimator != Estimator::pathwise && estimator != Estimator::tangent;
  return (is_paired(estimator) ? 2 : 1) * (needs_others ? 2 : 1);
}

void fill_estimator(TrainingOptions& training) {
  const bool flow = training.family == Family::flow;
  const Estimator estimator = training.estimator.value_or(flow ? Estimator::baseline : Estimator::tangent);
  const int particles = training.particles.value_or(flow ? kFlowParticles : default_particles(estimator));
  require(!flow || estimator == Estimator::baseline,
          "a flow has no independent weights, so it needs the baseline estimator, not {}",
          name_of(estimator));
  require(particles >= least_particles(estimator) && (!is_paired(estimator) || particles % 2 == 0),
          "the {} estimator needs {}at least {} particles, not {}", name_of(estimator),
          is_paired(estimator) ? "an even count of " : "", least_particles(estimator), particles);
  training.estimator = estimator;
  training.particles = particles;
}

void fill_optimizer(TrainingOptions& training, const NetworkModel& model) {
  // A linear model starts at its least-squares fit, so it has no valley to follow.
  const bool gains = model.network.depth > 0 && has_low_variance(*training.estimator);
  if (!training.optimizer) training.optimizer = gains ? Optimizer::soap : Optimizer::adam;
}

}  // namespace

std::size_t short_run_steps(const TrainingOptions& training) {
  return has_low_variance(*training.estimator) && training.optimizer != Optimizer::adam ? kFastShortRun
                                                                                        : kShortRun;
}

double peak_learning_rate(const TrainingOptions& training, std::size_t steps, double length_share) {
  if (training.learning_rate) return *training.learning_rate;
  const OptimizerEntry& entry = entry_of(*training.optimizer);
  if (entry.most_rate_factor == 1) return entry.learning_rate;
  const double factor =
      std::clamp(std::sqrt(kUsualSteps / static_cast<double>(steps)), 1.0, entry.most_rate_factor);
  // A short run has no time to settle again what a high rate shakes up. The root keeps it able to follow new
  // data.
  return entry.learning_rate * std::max(factor * length_share, std::sqrt(length_share));
}

TrainingOptions inherit(TrainingOptions training, TrainingOptions base) {
  if (training.components && training.components != base.components) base.family.reset();
  const std::optional<Family> family = training.family ? training.family : base.family;
  if (family.value_or(Family::mixture) != Family::mixture) base.components.reset();
  if ((family == Family::flow) != (base.family == Family::flow)) {
    base.estimator.reset();
    base.particles.reset();
    base.optimizer.reset();
  }
  // What was only the old estimator's default gives way to the new one's.
  if (training.estimator && base.estimator && training.estimator != base.estimator) {
    if (base.particles == default_particles(*base.estimator)) base.particles.reset();
    if (has_low_variance(*training.estimator) != has_low_variance(*base.estimator)) base.optimizer.reset();
  }
  if (training.prior_sd && base.prior == Prior::uniform) base.prior.reset();
  if (training.prior && training.prior != base.prior) base.prior_sd.reset();
  if (base.schedule.kind == Schedule::Kind::custom) base.schedule = {};
  for_each_option(training, [&](const auto& row) {
    if (row.carried && !is_stated(training.*row.member)) training.*row.member = base.*row.member;
  });
  return training;
}

TrainingOptions with_defaults(TrainingOptions training, const NetworkModel& model) {
  for_each_option(training, [&](const auto& row) {
    if (!is_stated(training.*row.member)) training.*row.member = row.fallback;
  });
  check_options(training);
  fill_family(training, model);
  fill_estimator(training);
  fill_optimizer(training, model);
  require(training.prior != Prior::uniform || !training.prior_sd,
          "the uniform prior has no sd: leave out one of the two");
  require(training.prior != Prior::max_entropy ||
              (model.network.noise == Noise::per_input && model.network.depth > 0),
          "the max-entropy prior needs a hidden layer and per-input noise");
  return training;
}

}  // namespace credence::detail
