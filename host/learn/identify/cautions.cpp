#include "host/learn/identify/cautions.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "host/base/statistics.hpp"
#include "host/model/description.hpp"

namespace credence::detail {

namespace {

/// An error of this share of an observation's sd leaves half of its variance unexplained.
constexpr double kPoorError = 0.707;

void warn_of_errors(const Problem& problem, const FinalFits& fits, Identified& model) {
  for (int j = 0; j < problem.record.ports.outputs; ++j) {
    std::vector<double> errors(fits.validated.size());
    std::ranges::transform(fits.validated, errors.begin(),
                           [&](const Candidate& start) { return start.longest_error[j]; });
    const double error = median(errors);
    if (error <= kPoorError) continue;
    const std::string& name = model.columns.obs[problem.units.obs_of_output[j]];
    model.summary.warnings.push_back(
        {"model", name,
         fmt::format(
             "no model that was tried {} '{}' on held-out rows: the chosen one misses by {:.0f}% of its "
             "standard deviation. An input may be missing, the noise may be that large, or the system may "
             "be unstable or chaotic; 'eval --horizon' shows how far ahead it can be predicted",
             model.summary.chosen.predicts ? "predicts" : "simulates", name, 100 * error)});
  }
}

void warn_of_growth(IdentifySummary& summary) {
  /// A free run is as long as the log, or this. A mode that grows by e within one is unstable to any purpose.
  constexpr double kUsualRun = 1000;
  if (summary.poles.empty()) return;
  const Interval largest =
      std::ranges::max(summary.poles, {}, [](const Pole& pole) { return pole.magnitude.value; }).magnitude;
  const double growth = std::log(largest.value);
  const double run = std::max(static_cast<double>(summary.rows), kUsualRun);
  if (growth * run < 1) {
    constexpr double kSlow = 5;  // time constants in a run
    const auto integrates = [&](const Pole& pole) {
      return std::hypot(pole.real - 1, pole.imag) * run < kSlow;
    };
    if (std::ranges::count_if(summary.poles, integrates) < 2) return;
    summary.warnings.push_back(
        {"unstable", "",
         "near the log's mean the model has several poles at 1, so it does not settle, and "
         "a long free run drifts with any small error. Judge it with 'eval --horizon'"});
    return;
  }
  summary.warnings.push_back(
      {"unstable", "",
       fmt::format(
           "near the log's mean the model is unstable: a pole lies outside the unit circle by {}, so without "
           "a controller "
           "an error doubles every {:.3g} rows. Judge it with 'eval --horizon', and not by long free runs",
           describe_interval({largest.value - 1, largest.q05 - 1, largest.q95 - 1}), std::log(2) / growth)});
}

}  // namespace

void add_cautions(const Problem& problem, const FinalFits& fits, Identified& model) {
  std::vector<Warning>& warnings = model.summary.warnings;
  warn_of_errors(problem, fits, model);
  warn_of_growth(model.summary);
  if (const int horizon = model.summary.chosen.horizon;
      horizon > 0 && most_feedback(problem.feedback) >= Feedback::certain) {
    warnings.push_back(
        {"feedback", "",
         fmt::format("the log was made under feedback, but no model that was tried predicts the next row "
                     "nearly as well as the last rows do, as when a log has been smoothed. So the model was "
                     "fitted on runs of {0} rows, and may have learned some of the controller. Judge it with "
                     "'eval --horizon {0}', and identify the unfiltered log if there is one",
                     horizon)});
  }
  for (std::size_t i = 0; i < problem.feedback.size(); ++i) {
    if (problem.feedback[i] != Feedback::exact) continue;
    const std::string& name = model.columns.action[i];
    for (Channel& channel : model.summary.channels) {
      if (channel.action == name) channel.gain.reset();
    }
    warnings.push_back(
        {"feedback", name,
         fmt::format("'{0}' is an exact function of the observations, so the log shows its controller and "
                     "cannot tell what '{0}' does. The bands say so. Log a run in which the set point "
                     "moves, or with a random signal added to '{0}'",
                     name)});
  }
  const auto is_short = [&](const Stretch& episode) {
    return std::cmp_less_equal(episode.rows(), problem.warm_up);
  };
  if (const auto count = std::ranges::count_if(problem.record.episodes, is_short); count > 0) {
    warnings.push_back(
        {"model", "",
         fmt::format("{} of {} episodes were not used: they are no longer than the warm-up of {} rows", count,
                     problem.record.episodes.size(), problem.warm_up)});
  }
}

}  // namespace credence::detail
