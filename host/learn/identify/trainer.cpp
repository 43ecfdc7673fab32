#include "host/learn/identify/trainer.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "host/learn/identify/disturbances.hpp"
#include "host/learn/identify/prior.hpp"

namespace credence::detail {

namespace {

/// Scored rows of a segment. Short ones have a smooth loss, and long ones show the drift.
constexpr std::size_t kShortestLength = 32;
/// Of a candidate that predicts: several warm-ups, and still enough beginnings to learn E from.
constexpr std::size_t kPredictedLength = 160;
constexpr std::size_t kLengthFactor = 4;
constexpr std::size_t kLongestLength = 32768;
constexpr std::size_t kMostScoredRows = 16384;
/// Of an output's sd. A run that misses by this much tells nothing, however much more it misses by: so runs
/// that are longer than a machine can be predicted over leave the choice to shorter ones.
constexpr double kLostError = 2;
/// Of the error on held-out rows. To follow the fitted rows still better is to learn them by heart.
constexpr double kLeastFittedError = 2.0 / 3;
/// Errors that grow by less than this over runs four times as long have outlasted the system's memory.
constexpr double kGrowth = 1.03;
/// The same for the longest runs, of which there are fewer.
constexpr double kRunaway = 1.05;

/// Long segments are fitted beside others that are this many times shorter.
constexpr std::size_t kShortFactor = 16;
/// Lengthening ends once it has made the score this many times the best.
constexpr double kMuchWorse = 1.5;
/// Steps after which the prior of new hidden units is centred on 0.
constexpr int kStepsBeforeCentring = 10;
/// Training at one length ends after so many steps in a row that each lower the error by less than this
/// share.
constexpr int kIdleSteps = 3;
constexpr double kIdleFall = 1e-3;
/// In nats. Innovations are mostly noise, so a model that is far better predicts only a little better.
constexpr double kIdleGain = 0.1;
/// Ten gradients cost so much less than a step that they are worth this share of its gain.
constexpr double kIdleShareOfGradients = 0.1;
constexpr double kFallToReweigh = 0.1;

/// Of its segments, or 0 if they are to be lengthened.
std::size_t only_length(const Candidate& candidate) {
  return candidate.predicts ? kPredictedLength : candidate.horizon;
}

double geometric_mean(std::span<const double> values) {
  double sum = 0;
  for (const double value : values) sum += std::log(value);
  return std::exp(sum / static_cast<double>(values.size()));
}

}  // namespace

void TrajectoryTrainer::charge(Candidate& candidate) {
  candidate.evaluations = std::exchange(runs_.evaluations, 0);
  candidate.work = std::exchange(runs_.work, 0);
}

const Record& TrajectoryTrainer::use_delays(const std::vector<int>& delays) {
  if (runs_.record().values.empty() || delays != delays_) {
    delays_ = delays;
    runs_.store(delayed(problem_.record, delays));
  }
  return runs_.record();
}

Candidate TrajectoryTrainer::with_best_gain(const LinearStart& start, std::span<const Stretch> stretches) {
  constexpr std::size_t kRows = 2048;
  Candidate candidate = start.candidate;
  const auto install = [&](const std::vector<double>& gain) {
    std::ranges::copy(gain, candidate.theta.begin() + candidate.shape.observer());
  };
  std::vector<double> particles;
  for (const std::vector<double>& gain : start.gains) {
    install(gain);
    particles.insert(particles.end(), candidate.theta.begin(), candidate.theta.end());
  }
  const Segments segments =
      cut_segments(runs_.record(), stretches, {problem_.warm_up, kShortestLength, kRows});
  const int outputs = candidate.shape.outputs;
  std::vector<double> sums(start.gains.size() * outputs), losses(start.gains.size());
  runs_.backend().squared_errors(runs_.simulation(candidate, particles, segments), sums);
  for (std::size_t i = 0; i < sums.size(); ++i)
    losses[i / outputs] += std::log(sums[i] + kLeastError * kLeastError);
  install(start.gains[std::ranges::min_element(losses) - losses.begin()]);
  candidate.prior_mean = candidate.theta;
  candidate.delays = delays_;
  return candidate;
}

/// An output without a cell there has the least error, in every candidate alike.
std::vector<double> TrajectoryTrainer::relative_errors(const Candidate& candidate,
                                                       std::span<const Stretch> stretches,
                                                       std::size_t length) {
  const Segments segments =
      cut_segments(runs_.record(), stretches, {problem_.warm_up, length, kMostScoredRows, 4});
  std::vector<double> errors(candidate.shape.outputs);
  runs_.backend().squared_errors(runs_.simulation(candidate, candidate.theta, segments), errors);
  for (std::size_t j = 0; j < errors.size(); ++j) {
    const double error =
        std::sqrt(errors[j] / std::max(segments.cells[j], 1.0)) / problem_.units.output_sd[j];
    errors[j] = std::isfinite(error) ? std::hypot(error, kLeastError) : kStateBound;
  }
  return errors;
}

void TrajectoryTrainer::score(Candidate& candidate, std::span<const Stretch> stretches) {
  if (const std::size_t length = only_length(candidate)) {
    candidate.longest_error = relative_errors(candidate, stretches, length);
    candidate.error = geometric_mean(candidate.longest_error);
    return;
  }
  const std::size_t longest = std::min(longest_of(stretches), kLongestLength);
  std::vector<double> by_length;
  for (std::size_t length = longest; by_length.empty() || length >= kShortestLength;
       length /= kLengthFactor) {
    std::vector<double> errors = relative_errors(candidate, stretches, length);
    if (by_length.empty()) candidate.longest_error = errors;
    for (double& error : errors) error = std::min(error, kLostError);
    by_length.push_back(geometric_mean(errors));
  }
  candidate.error = geometric_mean(by_length);
}

Candidate TrajectoryTrainer::scored_on_free_runs(Candidate candidate, std::span<const Stretch> stretches) {
  candidate.predicts = false;
  use_delays(candidate.delays);
  score(candidate, stretches);
  return candidate;
}

void TrajectoryTrainer::validate(Candidate& candidate, std::span<const Stretch> fitted,
                                 std::span<const Stretch> validation, const TrainingPlan& plan) {
  double on_fitted = 1;
  if (plan.fitted_share > 0) {
    score(candidate, fitted);
    on_fitted = candidate.error;
  }
  score(candidate, validation);
  candidate.criterion =
      candidate.error * std::pow(std::max(on_fitted / candidate.error, kLeastFittedError), plan.fitted_share);
  if (!plan.favour_longest) return;
  // Only the longest runs show the slight bias that an integrator adds up.
  const double longest = geometric_mean(candidate.longest_error);
  candidate.criterion = candidate.integrators > 0 ? longest : std::sqrt(candidate.criterion * longest);
}

void TrajectoryTrainer::descend(Candidate& candidate, GaussNewton& optimiser, SegmentResiduals& residuals,
                                const TrainingPlan& plan) {
  const int stride = plan.size.steps_each();
  // The probes take a few steps to settle on the axes of q.
  const int least_steps = plan.keep_particles ? std::min(kIdleSteps, plan.steps) : 0;
  double fall = kFallToReweigh;  // in the log of the error, since the residuals were weighed
  for (int step = 0, idle = 0; (idle < kIdleSteps && step < plan.steps) || optimiser.steps() < least_steps;
       step += stride) {
    if (fall >= kFallToReweigh) {
      residuals.reweigh(candidate.theta);
      fall = 0;
    }
    if (optimiser.steps() == kStepsBeforeCentring / stride && plan.inherited.empty())
      centre_unit_prior(candidate);
    const FreeWeights& free = residuals.free();
    const double cells = std::max(residuals.independent_cells(), 1.0);
    const double idle_gain = candidate.predicts ? kIdleGain : kIdleFall * cells;
    Descent descent{.gradients = plan.size.gradients, .least_gain = kIdleShareOfGradients * idle_gain};
    if (plan.size.samples()) descent.loss = std::bind_front(&SegmentResiduals::gradient, &residuals);
    const double gain =
        optimiser.step(residuals,
                       {free.of(candidate.prior_mean), free.of(prior_precision(candidate, candidate.theta)),
                        free.of(damping_scale(candidate, candidate.theta)), plan.inherited},
                       residuals.probe(), descent);
    candidate.theta = free.whole(optimiser.theta());
    fall += gain / cells;
    idle = gain < idle_gain * stride ? idle + stride : 0;
  }
}

void TrajectoryTrainer::train(Candidate& candidate, std::span<const Stretch> fitted,
                              std::span<const Stretch> validation, const TrainingPlan& plan) {
  use_delays(candidate.delays);
  const FreeWeights free(candidate);
  GaussNewton optimiser(free.of(candidate.theta));
  Candidate trained = candidate;
  trained.length = plan.from_shortest ? kShortestLength : std::max(candidate.length, kShortestLength);
  if (const std::size_t length = only_length(candidate)) trained.length = length;
  for (bool first = true;; first = false, trained.length *= kLengthFactor) {
    SegmentResiduals residuals(runs_, trained, free, problem_.repeats(candidate.predicts));
    residuals.add(fitted, trained.length, plan.size, plan.segments);
    // A few long segments tell little but the drift, so short ones go on holding the rest of the model in
    // place.
    if (trained.length >= kShortFactor * kShortestLength)
      residuals.add(fitted, trained.length / kShortFactor, plan.size, plan.segments);
    descend(trained, optimiser, residuals, plan);
    validate(trained, fitted, validation, plan);
    if (first || trained.criterion < candidate.criterion) {
      candidate = trained;
      if (plan.keep_particles) {
        candidate.particles = free.whole(optimiser.particles());
        candidate.probe = residuals.probe();
      }
    }
    if (only_length(candidate) > 0) return limit_memory(candidate, longest_of(problem_.record.episodes));
    const bool whole =
        trained.length >= std::min({longest_of(fitted), longest_of(validation), kLongestLength});
    // A few very long segments let hidden units learn the log's disturbances by heart. An integrator needs
    // them.
    const bool bounded = trained.shape.hidden > 0 && trained.integrators == 0;
    if (bounded &&
        kLengthFactor * trained.length > std::max(plan.most_length, kShortFactor * kShortestLength))
      return;
    if (!plan.lengthen || whole || trained.criterion > kMuchWorse * candidate.criterion) return;
    if (plan.favour_longest && trained.integrators > 0) continue;
    const auto error_over = [&](std::size_t length) {
      return geometric_mean(relative_errors(trained, fitted, length));
    };
    // A mode that the log hardly moves may be slightly unstable, which only the longest runs show.
    const double error = error_over(trained.length),
                 longest = error_over(std::min(longest_of(fitted), kLongestLength));
    if (runs_.work > plan.most_work && longest < kMuchWorse * error) return;
    if (error_over(kLengthFactor * trained.length) < kGrowth * error && longest < kRunaway * error) return;
  }
}

}  // namespace credence::detail
