// What a calibration's file holds. docs/model-file.md describes it for users.
#include "host/model/simulator/calibrated.hpp"

#include <algorithm>

#include "host/base/options/table.hpp"
#include "host/log/column_fields.hpp"
#include "host/model/simulator/stored.hpp"

namespace credence::detail {

void estimate_fields(Estimate& estimate, const auto& field) {
  field("name", estimate.name);
  field("mean", estimate.mean);
  field("sd", estimate.sd);
  field("q05", estimate.q05);
  field("q95", estimate.q95);
  field("draws", estimate.draws);
}

void fields(CalibratedParameter& parameter, const auto& field) {
  estimate_fields(parameter, field);
  field("value", parameter.value);
  field("identified", parameter.identified);
  field("low", parameter.low);
  field("high", parameter.high);
  field("guess", parameter.guess);
}

void fields(Combination& combination, const auto& field) {
  estimate_fields(combination, field);
  field("parameters", combination.parameters);
}

void fields(OutputNoise& noise, const auto& field) {
  field("name", noise.name);
  field("sd", noise.sd);
  field("correlation", noise.correlation);
  field("correlation_time", noise.correlation_time);
}

void fields(InitialState& state, const auto& field) {
  field("name", state.name);
  field("episode", state.episode);
  field("mean", state.mean);
  field("sd", state.sd);
}

void fields(calibration::ReferenceRun& run, const auto& field) {
  field("time", run.window.time);
  field("actions", run.window.actions);
  field("first", run.window.first);
  field("u", run.u);
  field("state", run.state);
  field("outputs", run.outputs);
}

/// The seconds that it took are left out, so that one seed gives one file.
void fields(calibration::Calibrated& model, const auto& field) {
  CalibrationSummary& summary = model.summary;
  field("columns", model.columns);
  field("options", model.options);
  field("setup", model.setup);
  field("log_fingerprint", model.log_fingerprint);
  field("problem_fingerprint", model.problem_fingerprint);
  field("parameters", summary.parameters);
  field("combinations", summary.combinations);
  field("residuals", summary.noise);
  field("initial_states", summary.initial_states);
  field("warnings", summary.warnings);
  field("converged", summary.converged);
  field("explained", summary.explained);
  field("segment", summary.segment);
  field("rollouts", summary.rollouts);
  field("failures", summary.failures);
  field("before", summary.before);
  field("after", summary.after);
  field("states", model.states);
  field("reference", model.reference);
  field("u", model.u);
  field("precision", model.precision);
  field("noise", model.noise);
  field("warm_up_noise", model.warm_up_noise);
  field("noise_sd", model.noise_sd);
  field("spread", model.spread);
  field("action_spread", model.action_spread);
  field("state_spread", model.state_spread);
  field("sampled", model.sampled);
  field("first_state", model.first_state);
  field("usual_dt", model.usual_dt);
  field("warm_up", model.warm_up);
  field("rows_read", model.rows_read);
  field("restarted", model.restarted);
  field("held", model.held);
  field("whole_state", model.whole_state);
  field("shown_state", model.shown_state);
}

}  // namespace credence::detail

namespace credence::calibration {

namespace {

bool is_noise_of(const Noise& noise, Index outputs) {
  const auto is_whole = [](const Autoregression& model) {
    for (std::size_t order = 0; order < model.coefficients.size(); ++order) {
      if (model.coefficients[order].size() != order) return false;
    }
    return !model.sd.empty() && model.sd.size() == model.coefficients.size();
  };
  const auto couples = [&](const std::optional<Coupling>& coupling) {
    Index terms = 0;
    if (!coupling) return true;
    for (const int lags : coupling->lags) terms += std::max(lags, 0);
    return std::ssize(coupling->lags) == outputs && terms == coupling->coefficients.size();
  };
  return std::ssize(noise.outputs) == outputs && noise.widening.size() == outputs &&
         std::ranges::all_of(noise.outputs, is_whole) &&
         (noise.couplings.empty() || std::ssize(noise.couplings) == outputs) &&
         std::ranges::all_of(noise.couplings, couples) &&
         (noise.correlation.size() == 0 ||
          (noise.correlation.rows() == outputs && noise.correlation.cols() == outputs));
}

void check_sizes(const Calibrated& model) {
  const auto check = [](const char* part, bool fits) {
    detail::require(fits, "its {} do not fit the rest of it", part);
  };
  const Index outputs = std::ssize(model.columns.obs), inputs = std::ssize(model.columns.action),
              dim = model.u.size();
  const Index states = std::ssize(model.states) + (model.options.max_delay > 0 ? inputs : 0);
  const auto& [window, u, state, simulated] = model.reference;
  const auto is_drawn = [&](const CalibratedParameter& parameter) {
    return std::ssize(parameter.draws) == model.options.draws && parameter.low < parameter.high;
  };
  check("parameters", dim > 0 && std::ssize(model.summary.parameters) == dim && u.size() == dim &&
                          model.precision.rows() == dim && model.precision.cols() == dim &&
                          std::ranges::all_of(model.summary.parameters, is_drawn));
  check("columns", outputs > 0 && model.spread.size() == outputs && model.sampled.size() == outputs &&
                       model.action_spread.size() == inputs);
  check("noise models", is_noise_of(model.noise, outputs) && is_noise_of(model.warm_up_noise, outputs) &&
                            std::ssize(model.summary.noise) == outputs && model.noise_sd.rows() == outputs &&
                            model.noise_sd.cols() > 0);
  check("states",
        model.state_spread.size() == states && model.first_state.size() == states && state.size() == states);
  check("rows", 0 <= window.first && window.first + 1 < window.rows() &&
                    std::ssize(window.actions) == window.rows() * inputs &&
                    simulated.size() == (window.rows() - window.first) * outputs && model.usual_dt > 0 &&
                    model.warm_up > 0 && model.rows_read >= 0);
}

}  // namespace

std::vector<Parameter> Calibrated::parameters() const {
  std::vector<Parameter> intervals;
  for (const CalibratedParameter& each : summary.parameters)
    intervals.push_back(bounded(each.name, each.low, each.high));
  return intervals;
}

const std::string& settings_in(const detail::Archive& archive) {
  const auto found =
      archive.metadata.find(archive.metadata.contains(kJournalKey) ? kJournalKey : kCalibrationKey);
  detail::require(found != archive.metadata.end(), "it is not from calibrate, so it has no simulator");
  return found->second;
}

detail::Archive archive_of(Calibrated calibrated) {
  detail::Archive archive;
  detail::store_as(archive, kCalibrationKey, calibrated);
  return archive;
}

Calibrated calibrated_in(const detail::Archive& archive) {
  (void)settings_in(archive);
  detail::require(archive.metadata.contains(kCalibrationKey),
                  "it holds no finished calibration; a checkpoint must first be resumed");
  Calibrated calibrated;
  detail::fetch_from(archive, kCalibrationKey, calibrated);
  detail::check_options(calibrated.options);
  check_sizes(calibrated);
  return calibrated;
}

}  // namespace credence::calibration
