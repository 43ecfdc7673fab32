// The core of `calibrate`. The package's Python code adapts simulators to it, and wraps what it finds.
#include <credence/calibrate.hpp>
#include <credence/identify.hpp>

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <map>

#include "host/base/file/model_bytes.hpp"
#include "host/base/file/whole_file.hpp"
#include "host/base/options/table.hpp"
#include "host/log/column_fields.hpp"
#include "host/log/columns.hpp"
#include "host/model/simulator/hybrid.hpp"
#include "host/use/report/calibration_page.hpp"
#include "python/module/arrays.hpp"
#include "python/module/data.hpp"
#include "python/module/files.hpp"
#include "python/module/interpreter.hpp"
#include "python/module/module.hpp"

namespace credence::python {

using namespace nb::literals;

namespace {

/// Of a `Rows` of credence/_calibrate/logs.py.
Log log_of_rows(nb::handle rows) {
  Log log;
  for (const auto length : nb::cast<std::vector<std::size_t>>(rows.attr("lengths")))
    log.episodes.push_back({log.rows(), log.rows() + length});
  const auto signals_of = [&](const char* key, std::size_t width) {
    const Array table(key, rows.attr(key), /*must_be_finite=*/false);
    std::vector<Signal> signals(width);
    for (std::size_t i = 0; i < table.values().size(); ++i) signals[i % width].push_back(table.values()[i]);
    return signals;
  };
  Keywords columns(nb::cast<nb::dict>(rows.attr("columns")));
  detail::fields(log.columns, [&](const char* key, auto& field) { columns.take(key, field); });
  for (const nb::handle name : rows.attr("obs_names")) log.columns.obs.push_back(nb::cast<std::string>(name));
  for (const nb::handle name : rows.attr("action_names"))
    log.columns.action.push_back(nb::cast<std::string>(name));
  log.obs = signals_of("obs", log.columns.obs.size());
  log.action = signals_of("action", log.columns.action.size());
  log.time = signals_of("time", 1)[0];
  if (!log.time.empty() && log.columns.time.empty()) log.columns.time = "time";
  return log;
}

/// Gives `batch` runs of one length as arrays, and takes back their outputs and the first error so far.
void simulate_alike(const Callback& batch, const std::vector<SimulatorRun*>& runs) {
  const std::size_t count = runs.size(), rows = runs[0]->rows(), cells = runs[0]->outputs.size();
  const auto stacked = [&](std::span<const double> SimulatorRun::*part,
                           std::initializer_list<std::size_t> shape) {
    std::vector<double> values;
    values.reserve(count * (runs[0]->*part).size() + 1);  // NumPy needs an address even for no values
    for (const SimulatorRun* run : runs)
      values.insert(values.end(), (run->*part).begin(), (run->*part).end());
    return to_numpy(std::move(values), shape);
  };
  const nb::object answer =
      batch(stacked(&SimulatorRun::parameters, {count, runs[0]->parameters.size()}),
            stacked(&SimulatorRun::state, {count, runs[0]->state.size()}),
            stacked(&SimulatorRun::actions, {count, rows, runs[0]->actions.size() / rows}),
            stacked(&SimulatorRun::time, {count, rows}));
  const Array outputs("the simulator's outputs", answer[0], /*must_be_finite=*/false);
  detail::require(outputs.values().size() == count * cells, "the simulator gave {} outputs for {} cells",
                  outputs.values().size(), count * cells);
  const auto error = nb::cast<std::string>(answer[1]);
  for (std::size_t k = 0; k < count; ++k) {
    std::ranges::copy(outputs.values().subspan(k * cells, cells), runs[k]->outputs.begin());
    if (std::isnan(runs[k]->outputs[0])) runs[k]->error = error;
  }
}

/// The simulator is Python's, so it takes the GIL, and gives it up while that runs or waits.
void make_spec(SimulatorSpec* spec, const nb::callable& function, std::vector<SimulatorState> states,
               std::optional<bool> restarts, std::string setup) {
  const auto simulate_batch = [batch = Callback(function)](std::span<SimulatorRun> runs) {
    const WithGil gil;
    check_signals();
    std::map<std::size_t, std::vector<SimulatorRun*>> by_length;
    for (SimulatorRun& run : runs) by_length[run.rows()].push_back(&run);
    for (const auto& [rows, alike] : by_length) simulate_alike(batch, alike);
  };
  new (spec) SimulatorSpec{nullptr, simulate_batch, std::move(states), restarts, std::move(setup)};
}

Calibration calibrate_rows(const SimulatorSpec& spec, const std::vector<Parameter>& parameters,
                           nb::handle rows, const nb::kwargs& given) {
  CalibrateOptions options;
  bool shown = true;
  Keywords keywords(given);
  keywords.take_table(options);
  keywords.take("checkpoint", options.checkpoint);
  keywords.take("checkpoint_every", options.checkpoint_every);
  keywords.take("resume", options.resume);
  keywords.take("progress", shown);
  keywords.finish();
  console::ProgressLine line = make_progress_line(shown);
  options.progress = std::ref(line);
  return calibrate(spec, parameters, log_of_rows(rows), options);
}

std::string_view text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
nb::bytes bytes_of(std::string_view text) { return nb::bytes(text.data(), text.size()); }

std::tuple<Calibration, std::optional<StateSpaceModel>> load_parts(const SimulatorSpec& spec,
                                                                   const nb::bytes& file) {
  const detail::Archive archive = detail::decode_archive(text_of(file));
  return {Calibration(calibration::model_in(archive, spec, {})), calibration::residual_in(archive)};
}

/// The model keeps them before its own, for its file and its report.
Calibration with_warnings_of_log(const Calibration& found, const std::vector<nb::dict>& earlier) {
  const calibration::SimulatorModel& model = calibration::simulator_of(found);
  calibration::Calibrated calibrated = model.calibrated();
  std::vector<Warning>& all = calibrated.summary.warnings = {};
  for (const nb::dict& each : earlier) {
    all.push_back({nb::cast<std::string>(each["kind"]),
                   nb::cast<std::optional<std::string>>(each["column"]).value_or(""),
                   nb::cast<std::string>(each["message"])});
  }
  for (const Warning& own : found.warnings) {
    if (std::ranges::count(all, own) == 0) all.push_back(own);
  }
  calibrated.summary.seconds = found.seconds;
  return Calibration(
      Model(std::make_shared<calibration::SimulatorModel>(std::move(calibrated), model.simulator())));
}

/// As the observations, the actions, the clock and the episodes that `identify` takes.
nb::tuple residual_arrays(const Calibration& found, nb::handle rows) {
  const Log log = found.residual_log(log_of_rows(rows));
  const auto table = [&](std::span<const Signal> signals) {
    std::vector<double> values;
    for (std::size_t row = 0; row < log.rows(); ++row) {
      for (const Signal& signal : signals) values.push_back(signal[row]);
    }
    return to_numpy(std::move(values), {log.rows(), signals.size()});
  };
  Signal episodes;
  for (const Log::Episode& episode : log.episodes) episodes.resize(episode.end, episode.begin);
  return nb::make_tuple(table(log.obs), table(log.action),
                        log.time.empty() ? nb::none() : table({&log.time, 1}), table({&episodes, 1}));
}

void bind_estimates(nb::module_& module) {
  nb::class_<Estimate>(module, "Estimate", "The posterior of one quantity.")
      .def_ro("name", &Estimate::name)
      .def_ro("mean", &Estimate::mean)
      .def_ro("sd", &Estimate::sd)
      .def_ro("q05", &Estimate::q05)
      .def_ro("q95", &Estimate::q95)
      .def_prop_ro("draws", [](const Estimate& self) { return to_numpy(self.draws); })
      .def("__repr__", [](const Estimate& self) {
        return fmt::format("<{} = {:.6g} ± {:.2g}>", self.name, self.mean, self.sd);
      });
  nb::class_<CalibratedParameter, Estimate>(module, "CalibratedParameter")
      .def_ro("value", &CalibratedParameter::value,
              "To simulate with: the mean, or the mode on a curved ridge.")
      .def_ro("identified", &CalibratedParameter::identified, "False if bounds decide its interval.");
  nb::class_<Combination, Estimate>(module, "Combination", "A formula that the log determines.")
      .def_ro("parameters", &Combination::parameters);
  nb::class_<OutputNoise>(module, "OutputNoise", "What is left of one observation.")
      .def_ro("name", &OutputNoise::name)
      .def_ro("sd", &OutputNoise::sd)
      .def_ro("correlation", &OutputNoise::correlation, "Between one sample and the next.")
      .def_ro("correlation_time", &OutputNoise::correlation_time, "In samples.");
  nb::class_<InitialState>(module, "InitialState")
      .def_ro("name", &InitialState::name)
      .def_ro("episode", &InitialState::episode)
      .def_ro("mean", &InitialState::mean)
      .def_ro("sd", &InitialState::sd);
  nb::class_<InputRank>(module, "InputRank", "What an experiment is expected to teach.")
      .def_ro("candidate", &InputRank::candidate, "Its place among those given.")
      .def_ro("information", &InputRank::information, "In nats.")
      .def_ro("sd", &InputRank::sd, "Of each parameter, after this experiment as well.");
}

void bind_found(nb::module_& module) {
  const auto page = [](const Calibration& self, nb::handle rows, const std::filesystem::path& title,
                       const std::vector<std::filesystem::path>& data) {
    return bytes_of(report::render_page(self, log_of_rows(rows), {title, data, self.warnings}));
  };
  nb::class_<Calibration, Model>(module, "FoundCalibration")
      .def_ro("parameters", &Calibration::parameters, nb::rv_policy::copy)
      .def_ro("combinations", &Calibration::combinations, nb::rv_policy::copy)
      .def_ro("noise", &Calibration::noise, nb::rv_policy::copy)
      .def_ro("initial_states", &Calibration::initial_states, nb::rv_policy::copy)
      .def_prop_ro("warnings", [](const Calibration& self) { return to_list(self.warnings); })
      .def_ro("converged", &Calibration::converged)
      .def_ro("explained", &Calibration::explained)
      .def_ro("segment", &Calibration::segment)
      .def_ro("rollouts", &Calibration::rollouts)
      .def_ro("failures", &Calibration::failures)
      .def_ro("seconds", &Calibration::seconds)
      .def("page", page)
      .def("with_warnings", with_warnings_of_log)
      .def("residual_log", residual_arrays)
      .def("with_residual", &Calibration::with_residual);
}

}  // namespace

void bind_calibration(nb::module_& module) {
  bind_estimates(module);
  bind_found(module);
  nb::class_<SimulatorState>(module, "SimulatorState")
      .def(nb::init<std::string, std::string, std::string, double, double, double, double>(), "name"_a,
           "measured_by"_a = "", "rate_of"_a = "", "guess"_a = 0.0, "spread"_a = 1.0, "low"_a = -HUGE_VAL,
           "high"_a = HUGE_VAL)
      .def_ro("measured_by", &SimulatorState::measured_by);
  nb::class_<SimulatorSpec>(module, "SimulatorSpec")
      .def("__init__", make_spec, "batch"_a, "states"_a, "restarts"_a.none(), "setup"_a)
      .def("calibrate", calibrate_rows)
      .def("load", load_parts)
      .def("rank_inputs", [](const SimulatorSpec& self, const Calibration& found,
                             const std::vector<std::vector<double>>& candidates) {
        return rank_inputs(found, self, candidates);
      });
  module.attr("REPAIRS") = detail::kRepairs;
  module.def("bytes_of", [](const Model& model) { return bytes_of(detail::to_bytes(model)); });
  module.def("read_file",
             [](const std::filesystem::path& path) { return bytes_of(detail::read_file(path)); });
  module.def("calibration_settings", [](const nb::bytes& file) {
    return calibration::settings_in(detail::decode_archive(text_of(file)));
  });
  module.def("episodes_of", [](const Data& data) {
    std::vector<std::size_t> lengths;
    lengths.reserve(data.log.episodes.size());
    for (const Log::Episode& episode : data.log.episodes) lengths.push_back(episode.rows());
    return std::tuple(lengths, data.checks.angles, data.checks.degrees, data.checks.quaternion);
  });
  bind_files(module);
}

}  // namespace credence::python
