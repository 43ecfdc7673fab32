#include <credence/calibrate.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>

#include "host/base/options/table.hpp"
#include "host/compute/cluster.hpp"
#include "host/learn/calibrate/descent.hpp"
#include "host/learn/calibrate/identifiability.hpp"
#include "host/learn/calibrate/misfit.hpp"
#include "host/learn/calibrate/prediction.hpp"
#include "host/learn/calibrate/sampling.hpp"
#include "host/learn/calibrate/search.hpp"
#include "host/learn/infer/space.hpp"
#include "host/log/columns.hpp"
#include "host/log/training_rows.hpp"
#include "host/model/simulator/simulator_model.hpp"
#include "kernels/common/require.hpp"

namespace credence {
namespace calibration {
namespace {

constexpr int kFinalSteps = 25;
constexpr double kFinalTolerance = 0.15;  // in standard deviations
/// Each step of the parameters follows so many of expectation-maximisation for the noise. Those take mirrored
/// pairs of draws: enough to fill so many rows, but at most the last number.
constexpr int kNoiseSteps = 2;
constexpr Index kNoiseRows = 8000, kMostNoisePairs = 4;
/// Blocks of a log with well-modelled noise seldom disagree by more than this by chance.
constexpr double kChanceDisagreement = 1.5;
/// A misfit below this share of an observation's standard deviation is no larger than an integrator's error.
constexpr double kNegligibleMisfit = 2e-3;
/// Another start is a rival if it is within so many nats of the best, and so many standard deviations away.
constexpr double kRivalNats = 4, kRivalDistance = 5;
/// For the progress line: the steps that a search usually takes, and their roll-outs besides the probes.
constexpr double kUsualSearchSteps = 30, kTrialsInAStep = 12;

/// With their guesses filled in, and the delay as the last.
std::vector<Parameter> checked(std::vector<Parameter> parameters, const Log& log,
                               const CalibrateOptions& options) {
  using detail::require;
  detail::check_options(options);
  require(options.max_delay == 0 || !log.action.empty(), "a delay was asked for, but the log has no actions");
  if (options.max_delay > 0) parameters.push_back(bounded("delay", 0, options.max_delay, 0));
  // A model's own value may lie outside the bounds, and is still what "before" means.
  std::vector<Parameter> intervals;
  for (Parameter& parameter : parameters) {
    require(std::isfinite(parameter.high - parameter.low), "'{}' needs finite bounds, which are its prior",
            parameter.name);
    parameter.guess = parameter.guess.value_or(std::midpoint(parameter.low, parameter.high));
    require(std::isfinite(*parameter.guess), "the guess for '{}' is not finite", parameter.name);
    intervals.push_back(bounded(parameter.name, parameter.low, parameter.high));
  }
  detail::check_parameters(intervals);
  return parameters;
}

/// The residuals at the mode lack what the parameters and the states have absorbed, most of all at low
/// frequencies. Fitting the noise to posterior draws of them puts that back (restricted maximum likelihood).
void fit_noise(Fit& fit, std::uint64_t seed) {
  const Index pairs = std::clamp<Index>(kNoiseRows / fit.record().obs.cols(), 1, kMostNoisePairs);
  for (int step = 0; step < kNoiseSteps; ++step) {
    detail::Random random({seed, detail::Purpose::shocks});
    fit.set_noise(autoregressive_noise(fit.record(), fit.layout(), fit.drawn_misses(random, pairs)));
  }
}

void warn_of_misfit(const Fit& fit, const Misfit& misfit, CalibrationSummary& result) {
  const Vector rms = rms_of(fit.record(), fit.layout(), fit.misses());
  const Vector shares = rms.cwiseQuotient(fit.record().spread);
  result.explained = shares.maxCoeff() < kNegligibleMisfit;
  if (result.explained) return;
  const std::string& name = fit.record().columns.obs[misfit.output];
  result.warnings.push_back(
      {"misfit", name,
       fmt::format(
           "the simulator cannot explain the log: what it misses of '{}' ({:.3g} RMS, {:.2g}% of the "
           "standard deviation) {}. The values are those that simulate best, and may not be the physical "
           "ones. Look for a delay or an effect that it lacks, or learn the residual",
           name, rms[misfit.output], 100 * shares[misfit.output], misfit.evidence)});
}

/// Takes the fit to the mode under its final likelihood. Where the residuals are noise, that is their
/// autoregression. Where they are not, whitening them would fit the wrong model's fastest wiggles at the cost
/// of its simulation, so the errors themselves are fitted, and the blocks of the log set the width.
void settle_likelihood(Fit& fit, std::uint64_t seed, CalibrationSummary& result) {
  const auto finish = [](Fit& some, const std::function<void()>& update_noise) {
    const bool settled = descend(some, kFinalSteps, kFinalTolerance, update_noise);
    some.settle_states();
    some.linearise(some.precision());
    return settled;
  };
  fit.test_sparsity();
  Fit whitened = fit;
  result.converged = finish(whitened, [&] { fit_noise(whitened, seed); });
  result.explained = true;
  const std::optional<Misfit> misfit = find_misfit(whitened);
  if (!misfit) {
    fit = std::move(whitened);
    if (const double ratio = disagreement(fit).pooled; ratio > kChanceDisagreement) fit.widen(ratio);
    return;
  }
  result.converged = finish(fit, [&] { fit.use_tempered_noise(); });
  warn_of_misfit(fit, *misfit, result);
  fit.widen(std::max(disagreement(fit).most, 1.0));
}

/// The mean of the draws if it fits as well as a usual draw does, and otherwise the mode.
Vector best_particle(Fit& fit, const Matrix& draws) {
  const Vector mean = fit.rollouts().particle(draws.rowwise().mean());
  const double excess = fit.residuals(mean).squaredNorm() - fit.residual().squaredNorm();
  return excess <= mean.size() ? mean : fit.u();
}

void warn_of_rivals(const std::vector<Start>& starts, CalibrationSummary& result) {
  const Start& best = starts.front();
  const Layout& layout = best.fit.layout();
  double samples = 0;
  for (Index j = 0; j < layout.outputs; ++j)
    samples += layout.samples(j) / std::max(best.fit.noise().widening[j], result.noise[j].correlation_time);
  for (const Start& rival : std::span(starts).subspan(1)) {
    const Start::Stage &theirs = rival.stages.back(), &ours = best.stages.back();
    if (theirs.length != ours.length || samples * std::log(theirs.error / ours.error) > kRivalNats) continue;
    const Vector values = best.fit.rollouts().values(theirs.u);
    std::vector<std::string> others;
    for (Index i = 0; i < values.size(); ++i) {
      CalibratedParameter& parameter = result.parameters[i];
      if (!parameter.identified || std::abs(values[i] - parameter.mean) < kRivalDistance * parameter.sd)
        continue;
      parameter.identified = false;
      others.push_back(fmt::format("{} = {:.4g}", parameter.name, values[i]));
    }
    if (others.empty()) continue;
    result.warnings.push_back(
        {"modes", "",
         fmt::format("the log is fitted as well with {}, which the intervals leave out. "
                     "Narrow the bounds to one of the two",
                     fmt::join(others, ", "))});
  }
}

void warn_of_doubts(const Fit& fit, bool exact, CalibrationSummary& result) {
  const Rollouts& rollouts = fit.rollouts();
  if (fit.holds_hidden_states()) {
    result.warnings.push_back({"states", "",
                               "the unmeasured initial states could not be estimated, so the intervals take "
                               "their guesses as exact"});
  }
  if (!result.converged)
    result.warnings.push_back(
        {"convergence", "",
         "the search was still gaining when it ended: narrow the bounds, or give guesses"});
  if (!exact) {
    result.warnings.push_back(
        {"sampling", "",
         "the posterior is too rough or too curved for exact draws, so the intervals are approximate"});
  }
  if (rollouts.failures() > 0) {
    result.warnings.push_back({"failures", "",
                               fmt::format("{} of {} roll-outs failed, and were left out. The first: {}",
                                           rollouts.failures(), rollouts.count(), rollouts.first_error())});
  }
}

void describe_residuals(const Fit& fit, CalibrationSummary& result) {
  const Layout& layout = fit.layout();
  const Noise noise = autoregressive_noise(fit.record(), layout, fit.misses());
  for (Index j = 0; j < layout.outputs; ++j) {
    result.noise.push_back({fit.record().columns.obs[j], noise.outputs[j].sd.front(),
                            successive_correlation(layout, fit.misses(), j),
                            noise.outputs[j].correlation_time()});
  }
  const std::vector<SimulatorState>& states = fit.rollouts().states();
  for (Index s = 0; s < layout.size(); ++s) {
    const Segment& segment = layout.segments[s];
    result.segment = std::max<std::size_t>(result.segment, segment.rows);
    if (s > 0 && layout.segments[s - 1].episode == segment.episode) continue;
    const auto [mean, sd] = fit.state(s);
    for (std::size_t i = 0; i < states.size(); ++i)
      result.initial_states.push_back({states[i].name, segment.episode, mean[i], sd[i]});
  }
}

/// As rows × observations, with each angle in the turn of the logged one.
std::vector<double> beside_log(const Fit& fit, const Vector& values) {
  const Record& record = fit.record();
  std::vector<double> rows = by_row(record, fit.layout(), fit.simulate(values));
  for (Index cell = 0; cell < record.obs.size(); ++cell) {
    const Index j = cell % record.obs.rows();
    if (record.radian[j] > 0 && !std::isnan(record.obs(cell)))
      rows[cell] = record.obs(cell) + record.difference(j, rows[cell], record.obs(cell));
  }
  return rows;
}

Calibrated solve(JournaledRollouts& rollouts, const SimulatorSpec& simulator, const Record& record,
                 const CalibrateOptions& options) {
  const Index dim = rollouts.dim();
  const double step_cost = kTrialsInAStep + 2 * dim + rollouts.states().size();

  rollouts.begin_stage("search", 0, 0.55, kUsualSearchSteps * step_cost);
  std::vector<Start> starts = search(rollouts, record, simulator.restarts, options);
  Fit& fit = starts.front().fit;
  CalibrationSummary result;
  detail::warn_of_clips(record.columns, result.warnings);
  rollouts.begin_stage("noise", 0.5, 0.6, kFinalSteps * step_cost / 4);
  settle_likelihood(fit, options.seed, result);
  describe_residuals(fit, result);

  rollouts.begin_stage("draws", 0.6, 1, 2.0 * options.draws);
  const PosteriorDraws draws = draw_posterior(fit, options);
  const Matrix values = rollouts.values(draws.u);
  const Vector u = best_particle(fit, values), best = rollouts.values(u);
  Vector guesses(dim);
  for (Index i = 0; i < dim; ++i) {
    const Parameter& parameter = rollouts.parameters()[i];
    guesses[i] = parameter.guess.value_or(0);
    result.parameters.push_back({summarise(parameter.name, values.row(i)), best[i], false, parameter.low,
                                 parameter.high, guesses[i]});
  }
  judge_parameters(fit, result);
  warn_of_rivals(starts, result);
  result.before = beside_log(fit, guesses);
  result.after = beside_log(fit, best);
  warn_of_doubts(fit, draws.exact, result);
  result.rollouts = rollouts.count();
  result.failures = rollouts.failures();
  return calibrated_from(fit, u, std::move(result), simulator, options);
}

}  // namespace
}  // namespace calibration

Calibration calibrate(const SimulatorSpec& simulator, const std::vector<Parameter>& parameters,
                      const Log& log, const CalibrateOptions& options) {
  using namespace calibration;
  const auto begun = std::chrono::steady_clock::now();
  CalibrateOptions full = options;
  detail::add_rotations(full, log.columns);
  detail::require_agreement(full.compute.cluster, "seed", full.seed);
  detail::require_agreement(full.compute.cluster, "number of rows", log.rows());
  Record record = make_record(log, full);
  if (const std::optional<Log> repaired = detail::training_log(log, log.columns))
    record = make_record(*repaired, full);
  JournaledRollouts rollouts(simulator, checked(parameters, log, full), record, full);
  Model model;
  if (const std::optional<detail::Archive> finished = rollouts.open()) {
    model = model_in(*finished, simulator, full.compute);
  } else {
    try {
      model = Model(std::make_shared<SimulatorModel>(solve(rollouts, simulator, record, full), simulator));
    } catch (...) {
      rollouts.save();
      throw;
    }
    rollouts.save(detail::dynamics_of(model).archive());
  }
  Calibration result(model);
  if (rollouts.trouble()) result.warnings.push_back(*rollouts.trouble());
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - begun).count();
  return result;
}

}  // namespace credence
