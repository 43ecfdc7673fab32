#include "kernels/reference/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <list>

#include "kernels/reference/reference.hpp"

namespace credence::detail {
namespace {

/// A tolerance is this many expected errors.
constexpr double kToleranceFactor = 6;

Agreement worse(const Agreement& a, const Agreement& b) { return a.share() >= b.share() ? a : b; }

/// Room for a result. What a back end leaves unwritten stays far from any right answer.
template <typename Real>
std::vector<Real> unwritten(const Values& expected) {
  return std::vector<Real>(expected.size(), std::numeric_limits<float>::max());
}

Agreement compare_value(double actual, Bounded expected) {
  if (actual == expected.value || (std::isnan(actual) && std::isnan(expected.value))) return {};
  const double error = std::abs(actual - expected.value);
  const double tolerance = kToleranceFactor * rounded(expected.value, expected.error).error;
  if (!std::isfinite(error + tolerance)) return {std::numeric_limits<double>::infinity()};
  return {error, tolerance + std::numeric_limits<float>::min()};
}

template <typename Real>
Agreement compare(std::string_view call, const std::vector<Real>& actual, const Values& expected) {
  Agreement worst;
  std::size_t at = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const Agreement one = compare_value(actual[i], expected[i]);
    if (one.share() <= worst.share()) continue;
    worst = one;
    at = i;
  }
  if (!expected.empty())
    worst.where = fmt::format("{}[{}] is {}, for {}", call, at, actual[at], expected[at].value);
  return worst;
}

Reference reference_for(const Trial& trial) {
  Reference reference(trial.setup);
  reference.write_rows(0, trial.inputs, trial.targets);
  return reference;
}

/// `value(model, i)` for each i below `count`: their means over the models, and then their variances.
Values moments_over(int models, std::size_t count, const auto& value) {
  Values moments(2 * count);
  for (std::size_t i = 0; i < count; ++i) {
    for (int model = 0; model < models; ++model) moments[i] += value(model, i) / models;
    for (int model = 0; model < models; ++model)
      moments[count + i] += (value(model, i) - moments[i]) * (value(model, i) - moments[i]) / models;
  }
  return moments;
}

/// A call for a gradient some steps after the trial's own, room for its results, and what they should be.
class CheckedGradient {
 public:
  CheckedGradient(Backend& backend, const Trial& trial, Estimator estimator, std::uint32_t later_steps)
      : call{.estimator = estimator,
             .particles = trial.particles(draws_pairs(estimator)),
             .batch = trial.batch(trial.shape.components),
             .entropy = draws_pairs(estimator) ? EntropyTerm{} : trial.entropy(),
             .backend = &backend} {
    call.particles.key.step += later_steps;
    expected_ = reference_for(trial).gradient(estimator, call.particles, call.batch, call.entropy);
    mean_ = unwritten<float>(expected_.mean);
    log_sd_ = unwritten<float>(expected_.log_sd);
    log_likelihood_ = unwritten<double>(expected_.log_likelihood);
    call.gradient = {mean_, log_sd_, log_likelihood_};
  }
  CheckedGradient(const CheckedGradient&) = delete;
  CheckedGradient& operator=(const CheckedGradient&) = delete;

  [[nodiscard]] Agreement agreement() const {
    const std::string name =
        std::array{"plain", "baseline", "antithetic", "per-unit", "pathwise", "tangent"}[static_cast<int>(
            call.estimator)];
    return worse(worse(compare(name + " mean", mean_, expected_.mean),
                       compare(name + " log_sd", log_sd_, expected_.log_sd)),
                 compare(name + " log_likelihood", log_likelihood_, expected_.log_likelihood));
  }

  GradientCall call;

 private:
  BoundedGradient expected_;
  std::vector<float> mean_, log_sd_;
  std::vector<double> log_likelihood_;
};

}  // namespace

Agreement check_log_likelihood(Backend& backend, const Trial& trial, bool paired) {
  const Batch batch = trial.batch(trial.shape.components);
  const Values expected = reference_for(trial).log_likelihood(trial.particles(paired), batch);
  auto sums = unwritten<double>(expected);
  backend.log_likelihood(trial.particles(paired), batch, sums);
  return compare(paired ? "paired w" : "unpaired w", sums, expected);
}

Agreement check_gradient(Backend& backend, const Trial& trial, Estimator estimator) {
  const CheckedGradient checked(backend, trial, estimator, 0);
  const GradientCall& call = checked.call;
  backend.gradient(estimator, call.particles, call.batch, call.entropy, call.gradient);
  return checked.agreement();
}

Agreement check_steps(const BackendFactory& make, std::span<const TrialShape> shapes, Estimator estimator) {
  std::list<Trial> trials;
  std::vector<std::unique_ptr<Backend>> backends;
  for (const TrialShape& shape : shapes) {
    const Trial& trial = trials.emplace_back(shape);
    backends.emplace_back(make(trial.setup))->write_rows(0, trial.inputs, trial.targets);
  }
  Agreement worst;
  for (std::uint32_t step = 0; step <= kStepsToReplay; ++step) {
    std::list<CheckedGradient> all;
    std::vector<GradientCall> calls;
    for (const Trial& trial : trials)
      calls.push_back(all.emplace_back(*backends[calls.size()], trial, estimator, step).call);
    backends.front()->gradients(calls);
    for (const CheckedGradient& checked : all) worst = worse(worst, checked.agreement());
  }
  return worst;
}

Agreement check_models(Backend& backend, const Trial& trial) {
  Reference reference = reference_for(trial);
  reference.load_models(trial.theta);
  backend.load_models(trial.theta);

  const Values expected_sums = reference.log_likelihood(trial.batch(1));
  auto sums = unwritten<double>(expected_sums);
  backend.log_likelihood(trial.batch(1), sums);

  const Values expected_units = reference.predict(trial.shape.rows, trial.queries());
  auto units = unwritten<float>(expected_units);
  backend.predict(trial.shape.rows, trial.queries(), units);

  const Values expected_record = reference.rollout(trial.recurrence());
  auto record = unwritten<float>(expected_record);
  backend.rollout(trial.recurrence(), record);

  return worse(worse(compare("models' w", sums, expected_sums), compare("predict", units, expected_units)),
               compare("rollout", record, expected_record));
}

namespace {

/// As in RolloutSummary. Values that are near enough to swap places can each bring their error to a quantile.
Values quantiles_over(int models, const Values& recorded) {
  constexpr std::array kLevels{0.05, 0.25, 0.5, 0.75, 0.95};
  const std::size_t cells = recorded.size() / models;
  Values lines =
      moments_over(models, cells, [&](int model, std::size_t i) { return recorded[model * cells + i]; });
  lines.resize((1 + kLevels.size()) * cells);
  for (std::size_t i = 0; i < cells; ++i) {
    Values sorted;
    for (int model = 0; model < models; ++model) sorted.push_back(recorded[model * cells + i]);
    std::ranges::sort(sorted, {}, &Bounded::value);
    for (std::size_t l = 0; l < kLevels.size(); ++l) {
      const double place = std::clamp(kLevels[l] * (models + 1) - 1, 0.0, models - 1.0);
      const int below = static_cast<int>(place), above = std::min(below + 1, models - 1);
      lines[(1 + l) * cells + i] = rounded(std::lerp(sorted[below].value, sorted[above].value, place - below),
                                           std::ranges::max(sorted, {}, &Bounded::error).error);
    }
  }
  return lines;
}

}  // namespace

Agreement check_summary(Backend& backend, const Trial& trial) {
  Reference reference = reference_for(trial);
  reference.load_models(trial.theta);
  backend.load_models(trial.theta);
  const Recurrence noisy = trial.recurrence();
  Recurrence plain = noisy;
  plain.shocks = {};
  const Values recorded = reference.rollout(plain), shocked = reference.rollout(noisy);
  const int models = trial.shape.models, outputs = trial.shape.outputs, first_step = 1;
  const std::size_t candidates = plain.candidates, horizon = plain.horizon, observed = plain.observed;
  const auto line_of = [&](int model, std::size_t step, std::size_t output) {
    return ((model * horizon + step) * outputs + output) * candidates;
  };

  const Values expected_returns = moments_over(models, candidates, [&](int model, std::size_t candidate) {
    Bounded sum;
    for (std::size_t step = first_step; step < horizon; ++step)
      sum += recorded[line_of(model, step, outputs - 1) + candidate];
    return sum;
  });
  const Values expected_moments =
      moments_over(models, horizon * observed * candidates, [&](int model, std::size_t i) {
        return recorded[line_of(model, i / candidates / observed, i / candidates % observed) +
                        i % candidates];
      });
  Values expected_noise = moments_over(models, horizon * observed, [&](int model, std::size_t i) {
    const std::size_t line = line_of(model, i / observed, i % observed);
    Bounded squares;
    for (std::size_t c = 0; c < candidates; ++c)
      squares += (shocked[line + c] - recorded[line]) * (shocked[line + c] - recorded[line]);
    return squares / static_cast<double>(candidates);
  });
  expected_noise.resize(horizon * observed);
  const Values expected_quantiles = quantiles_over(models, recorded);

  Agreement worst;
  for (std::uint32_t call = 0; call <= kStepsToReplay; ++call) {
    auto returns = unwritten<double>(expected_returns), moments = unwritten<double>(expected_moments),
         noise = unwritten<double>(expected_noise), quantiles = unwritten<double>(expected_quantiles);
    backend.summarise(plain, {returns, first_step, moments, noise, noisy, {}, quantiles});
    worst = worse(worst, compare("quantiles", quantiles, expected_quantiles));
    worst =
        worse(worse(worst, compare("returns", returns, expected_returns)),
              worse(compare("moments", moments, expected_moments), compare("noise", noise, expected_noise)));
  }
  return worst;
}

Agreement check_trial(Backend& backend, const Trial& trial) {
  backend.write_rows(0, trial.inputs, trial.targets);
  Agreement worst = check_models(backend, trial);
  for (const bool paired : {false, true}) worst = worse(worst, check_log_likelihood(backend, trial, paired));
  for (const Estimator estimator : kEstimators)
    worst = worse(worst, check_gradient(backend, trial, estimator));
  return worst;
}

Agreement check_backend(const BackendFactory& make) {
  const TrialShape shapes[] = {
      {},
      {.hidden = {33, 70},
       .activation = Activation::relu,
       .likelihood = Likelihood::gaussian,
       .noise = Noise::constant,
       .extras = false},
      {.hidden = {7}, .activation = Activation::tanh, .noise = Noise::known, .rows = 129},
      {.hidden = {}, .likelihood = Likelihood::gaussian, .noise = Noise::constant}};
  const Trial summarised({.hidden = {4}, .rows = 5});
  Agreement worst = check_summary(*make(summarised.setup), summarised);
  for (const TrialShape& shape : shapes) {
    const Trial trial(shape);
    worst = worse(worst, check_trial(*make(trial.setup), trial));
  }
  worst = worse(worst, check_steps(make, std::array{shapes[0], shapes[3]}, Estimator::tangent));
  // So many particles that even the largest GPU takes them in its large tiles, which have a kernel of their
  // own.
  const Trial many(
      {.inputs = 1, .hidden = {2}, .outputs = 1, .components = 1, .particles = 300, .rows = 64, .models = 0});
  const std::unique_ptr<Backend> backend = make(many.setup);
  backend->write_rows(0, many.inputs, many.targets);
  return worse(worst, check_log_likelihood(*backend, many, true));
}

}  // namespace credence::detail
