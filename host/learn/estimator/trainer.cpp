#include "host/learn/estimator/trainer.hpp"

#include <credence/error.hpp>

#include <array>
#include <numeric>

#include "host/base/arrays.hpp"
#include "host/learn/optimizer/optimizers.hpp"
#include "kernels/cpu/simd/simd.hpp"

namespace credence::detail {

namespace {

constexpr float kLogSdBound = 20;
/// Updating fewer weights than this takes about as long as waking a thread does.
constexpr int kLeastWeightsForAThread = 400;
/// Of σ over a weight's step scale. Below this a hidden unit's sum has a spread near 0.1, so the particles
/// change ∇μ by about a hundredth, which a minibatch's own noise hides.
constexpr float kTinySd = 0.018F;
constexpr std::size_t kStepsBetweenParticles = 4;

/// `plain` and `baseline` sample the entropy term with the rest of w. The others take it in closed form.
bool samples_entropy(Estimator estimator) {
  return estimator == Estimator::plain || estimator == Estimator::baseline;
}

/// Gives one component's part of any components × weights vector, as an array.
auto component_view(const MeanField& q, int component) {
  return
      [component, count = q.components](auto& values) { return as_array(part_of(values, component, count)); };
}

}  // namespace

std::unique_ptr<UpdateRule> make_update_rule(Optimizer optimizer, const Network& network) {
  std::vector<MatrixShape> matrices;
  for (const Layer& layer : std::span(network.layers).first(network.layer_count())) {
    if (layer.units > 0) matrices.push_back({layer.fan_in() + 1, layer.units});
  }
  return entry_of(optimizer).make(matrices);
}

void draw_quickly(const MeanField& q, const NoiseKey& key, int component, int stream,
                  std::span<float> theta) {
  constexpr std::size_t kAtOnce = 16 * cpu::kNormalRun;
  alignas(64) std::array<float, kAtOnce> noise{};
  for (std::size_t first = 0; first < theta.size(); first += kAtOnce) {
    const std::span part = theta.subspan(first, std::min(kAtOnce, theta.size() - first));
    const auto own = [&](const std::vector<float>& values) {
      return part_of(values, component, q.components).subspan(first, part.size());
    };
    cpu::find_simd({}).normals(key, component, stream, static_cast<int>(first), static_cast<int>(part.size()),
                               noise.data());
    cpu::exponentials(own(q.log_sd), part);
    as_array(part) = as_array(own(q.mean)) + as_array(part) * as_array(std::span(noise).first(part.size()));
  }
}

Trainer::Trainer(const Network& network, Optimizer optimizer, int threads)
    : network_(network), optimizer_(optimizer), threads_(threads) {}

int Trainer::parts_for(int components) {
  const long worthwhile = static_cast<long>(components) * network_.weights / kLeastWeightsForAThread;
  const int parts = static_cast<int>(std::clamp<long>(worthwhile, 1, std::min(components, threads_)));
  while (std::ssize(workers_) < parts) {
    Worker& worker = workers_.emplace_back(Worker{make_update_rule(optimizer_, network_)});
    worker.slots.resize(worker.rule->slots().size());
    worker.read_slots.resize(worker.slots.size());
  }
  return parts;
}

// With θ = μ + σε and a prior N(m, 1/λ), each weight adds to log q − log p0
//   (λ (μ − m)² − log λ) / 2 − log σ  +  λ (μ − m) σ · ε  +  (λ σ² − 1) / 2 · ε².
// The constant is the KL divergence less the expectation of the last term.
EntropyTerm Trainer::sampled_entropy_term(const MeanField& q, const WeightPrior& prior,
                                          std::span<const double> entropy_weight) {
  constant_.resize(q.components);
  linear_.resize(sd_.size());
  quadratic_.resize(sd_.size());
  for (int c = 0; c < q.components; ++c) {
    const auto own = component_view(q, c);
    const auto scale = static_cast<float>(-entropy_weight[c]);
    own(linear_) = scale * own(prior.precision) * (own(q.mean) - own(prior.mean)) * own(sd_);
    own(quadratic_) = scale * (own(prior.precision) * own(sd_).square() - 1) / 2;
    constant_[c] = -entropy_weight[c] * kl_divergence(q, prior, c) - own(quadratic_).cast<double>().sum();
  }
  return {constant_, linear_, quadratic_};
}

void Trainer::size_step(const MeanField& q) {
  for (auto* work : {&sd_, &by_mean_, &by_log_sd_}) work->resize(q.mean.size());
  log_likelihood_.resize(q.components);
}

void Trainer::find_sds(const MeanField& q, int component) {
  cpu::exponentials(part_of(q.log_sd, component, q.components), part_of(sd_, component, q.components));
}

bool Trainer::has_tiny_sds(const MeanField& q, const TrainerState& state) const {
  for (int c = 0; c < q.components; ++c) {
    if ((component_view(q, c)(sd_) - kTinySd * as_array(state.step_scale)).maxCoeff() > 0) return false;
  }
  return true;
}

GradientCall Trainer::call_for(const MeanField& q, const TrainerState& state, const Batch& batch,
                               const StepSettings& settings) {
  const bool sampled = samples_entropy(settings.estimator);
  const bool thins =
      settings.thins_particles && settings.estimator == Estimator::tangent && has_tiny_sds(q, state);
  const bool negligible = thins && state.step % kStepsBetweenParticles != 0;
  log_sd_weight_ = negligible ? 0 : thins ? kStepsBetweenParticles : 1;
  const Particles particles{
      .mean = q.mean,
      .sd = sd_,
      .components = q.components,
      .count = settings.particles,
      .paired = !sampled,
      .key = {settings.seed, Purpose::particles, static_cast<std::uint32_t>(state.step)},
      .negligible = negligible};
  return {settings.estimator,
          particles,
          batch,
          sampled ? sampled_entropy_term(q, state.prior, settings.entropy_weight) : EntropyTerm{},
          {by_mean_, by_log_sd_, log_likelihood_}};
}

GradientCall Trainer::begin_step(const MeanField& q, const TrainerState& state, const Batch& batch,
                                 const StepSettings& settings) {
  return begin_step(q, state, batch, settings, [](int /*component*/) {});
}

void Trainer::sample_gradient(GradientSource& backend, const MeanField& q, const TrainerState& state,
                              const Batch& batch, const StepSettings& settings) {
  const GradientCall call = begin_step(q, state, batch, settings);
  backend.gradient(call.estimator, call.particles, call.batch, call.entropy, call.gradient);
}

cpu::GaussianWeights Trainer::weights_of(const MeanField& q, int component) {
  const std::size_t first = component * q.weights();
  return {q.weights(), &q.mean[first], &q.log_sd[first], &sd_[first], &by_mean_[first], &by_log_sd_[first]};
}

cpu::GradientSize Trainer::add_entropy_gradient(const MeanField& q, const WeightPrior& prior,
                                                const StepSettings& settings, int component) {
  const std::size_t first = component * q.weights();
  if (log_sd_weight_ != 1) component_view(q, component)(by_log_sd_) *= log_sd_weight_;
  const double weight = samples_entropy(settings.estimator) ? 0 : settings.entropy_weight[component];
  return cpu::add_entropy(weights_of(q, component),
                          {&prior.mean[first], &prior.precision[first], static_cast<float>(weight)});
}

Gradient Trainer::estimate(GradientSource& backend, const MeanField& q, const TrainerState& state,
                           const Batch& batch, const StepSettings& settings) {
  sample_gradient(backend, q, state, batch, settings);
  for (int c = 0; c < q.components; ++c) add_entropy_gradient(q, state.prior, settings, c);
  return {by_mean_, by_log_sd_, log_likelihood_};
}

void Trainer::update(Worker& worker, MeanField& q, TrainerState& state, const StepSettings& settings,
                     int component) {
  const auto own = component_view(q, component);
  const auto part = [&](std::vector<float>& values) { return part_of(values, component, q.components); };
  const cpu::GradientSize size = add_entropy_gradient(q, state.prior, settings, component);
  // The optimisers keep squares, so those are what must be finite.
  if (!std::isfinite(size.by_mean + size.by_log_sd)) {
    throw Error("the fit diverged at step " + std::to_string(state.step + 1) +
                ": its gradient is not finite. Try a lower learning rate, or standardised columns");
  }
  if (settings.most_jump > 0 && state.step > 0) {
    // By the gradient of log σ, whose recent squares are kept in the same way under every optimiser.
    const double usual = adam_mean_square(part(state.log_sd_moments.second), state.step);
    const double cut =
        settings.most_jump * std::sqrt(usual * static_cast<double>(q.weights()) / size.by_log_sd);
    if (cut < 1) own(by_mean_) *= static_cast<float>(cut), own(by_log_sd_) *= static_cast<float>(cut);
  }
  std::ranges::transform(state.slots, worker.slots.begin(), part);
  worker.rule->direction(worker.slots, state.step, state.step_scale, part(by_mean_));
  adam_direction(part(state.log_sd_moments.first), part(state.log_sd_moments.second), state.step,
                 part(by_log_sd_));

  const auto rate = static_cast<float>(settings.learning_rate);
  const auto log_sd_rate = static_cast<float>(settings.learning_rate * entry_of(optimizer_).log_sd_share);
  cpu::take_step(weights_of(q, component), {state.step_scale.data(), rate, log_sd_rate, kLogSdBound},
                 part(q.mean).data(), part(q.log_sd).data());
  // Under a uniform prior, the σ of a weight that the data leaves free would grow for ever.
  if (!size.has_free_weights) return;
  const auto precision = own(state.prior.precision);
  own(q.log_sd) = (precision > 0).select(own(q.log_sd), own(q.log_sd).min(as_array(state.step_scale).log()));
}

void Trainer::step(GradientSource& backend, MeanField& q, TrainerState& state, const Batch& batch,
                   const StepSettings& settings) {
  sample_gradient(backend, q, state, batch, settings);
  finish_step(q, state, settings);
}

void Trainer::finish_step(MeanField& q, TrainerState& state, const StepSettings& settings) {
  if (state.slots.empty()) {
    for (const Slot& slot : workers_.front().rule->slots())
      state.slots.emplace_back(q.components * slot.size);
    state.log_sd_moments.resize(q.log_sd.size());
  }
  share_components(q.components, [&](Worker& worker, int c) { update(worker, q, state, settings, c); });
  ++state.step;
}

double Trainer::weighted_kl(const MeanField& q, const WeightPrior& prior, std::span<const double> weights) {
  sums_.resize(q.components);
  for_each_component(q.components, [&](int c) { sums_[c] = weights[c] * kl_divergence(q, prior, c); });
  return std::accumulate(sums_.begin(), sums_.end(), 0.0);
}

double Trainer::gradient_variance(const MeanField& q, const TrainerState& state) {
  by_mean_.resize(q.mean.size());
  sums_.resize(q.components);
  share_components(q.components, [&](Worker& worker, int c) {
    std::ranges::transform(state.slots, worker.read_slots.begin(),
                           [&](const std::vector<float>& slot) { return part_of(slot, c, q.components); });
    worker.rule->variances(worker.read_slots, state.step, state.step_scale,
                           part_of(by_mean_, c, q.components));
    const auto own = component_view(q, c);
    sums_[c] = (own(by_mean_) * (2 * own(q.log_sd)).exp()).sum();
  });
  return std::accumulate(sums_.begin(), sums_.end(), 0.0) / static_cast<double>(q.mean.size());
}

}  // namespace credence::detail
