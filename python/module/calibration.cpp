// The core of `calibrate`. The package's Python code adapts simulators to it, and wraps what it finds.
#include <credence/calibrate.hpp>

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <map>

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
  for (const nb::handle name : rows.attr("obs_names")) log.columns.obs.push_back(nb::cast<std::string>(name));
  for (const nb::handle name : rows.attr("action_names"))
    log.columns.action.push_back(nb::cast<std::string>(name));
  log.obs = signals_of("obs", log.columns.obs.size());
  log.action = signals_of("action", log.columns.action.size());
  log.time = signals_of("time", 1)[0];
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

/// The simulator is Python's, so the GIL is held throughout, and given up while that runs or waits.
void make_spec(SimulatorSpec* spec, const nb::callable& function, std::vector<SimulatorState> states,
               std::optional<bool> restarts) {
  const auto simulate_batch = [batch = Callback(function)](std::span<SimulatorRun> runs) {
    check_signals();
    std::map<std::size_t, std::vector<SimulatorRun*>> by_length;
    for (SimulatorRun& run : runs) by_length[run.rows()].push_back(&run);
    for (const auto& [rows, alike] : by_length) simulate_alike(batch, alike);
  };
  new (spec)
      SimulatorSpec{.simulate_batch = simulate_batch, .states = std::move(states), .restarts = restarts};
}

Calibration calibrate_rows(const SimulatorSpec& spec, const std::vector<Parameter>& parameters,
                           nb::handle rows, const nb::kwargs& given) {
  CalibrateOptions options{.angles = nb::cast<std::vector<std::string>>(rows.attr("angles")),
                           .degrees = nb::cast<std::vector<std::string>>(rows.attr("degrees"))};
  bool shown = true;
  Keywords keywords(given);
  keywords.take("dt", options.dt);
  keywords.take("delay", options.max_delay);
  keywords.take("segment", options.segment);
  keywords.take("starts", options.starts);
  keywords.take("draws", options.draws);
  keywords.take("seed", options.seed);
  keywords.take("progress", shown);
  keywords.finish();
  console::ProgressLine line = make_progress_line(shown);
  options.progress = [&](std::string_view stage, double fraction) { line.update(stage, fraction); };
  return calibrate(spec, parameters, log_of_rows(rows), options);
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
  const auto report = [](const Calibration& self, nb::handle rows, const std::filesystem::path& title,
                         const std::vector<std::filesystem::path>& data,
                         const std::vector<std::string>& messages) {
    std::vector<Warning> warnings;
    for (const std::string& message : messages) warnings.push_back({.message = message});
    const std::string page = report::render_page(self, log_of_rows(rows), {title, data, warnings});
    return nb::bytes(page.data(), page.size());
  };
  nb::class_<Calibration>(module, "FoundCalibration")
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
      .def("report", report);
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
      .def("__init__", make_spec, "batch"_a, "states"_a, "restarts"_a.none())
      .def("calibrate", calibrate_rows)
      .def("simulate",
           [](const SimulatorSpec& self, const Calibration& found, nb::handle rows, std::size_t warm_up) {
             const Log log = log_of_rows(rows);
             return to_numpy(simulate(found, self, log, warm_up), {log.rows(), log.obs.size()});
           })
      .def("rank_inputs", [](const SimulatorSpec& self, const Calibration& found,
                             const std::vector<std::vector<double>>& candidates) {
        return rank_inputs(found, self, candidates);
      });
  module.def("episodes_of", [](const Data& data) {
    std::vector<std::size_t> lengths;
    lengths.reserve(data.log.episodes.size());
    for (const Log::Episode& episode : data.log.episodes) lengths.push_back(episode.rows());
    return std::tuple(lengths, data.checks.angles, data.checks.degrees);
  });
  bind_files(module);
}

}  // namespace credence::python
