#include <credence/evaluate.hpp>

#include <algorithm>
#include <cmath>

#include "python/module/logs.hpp"
#include "python/module/module.hpp"
#include "python/module/rows.hpp"
#include "python/module/watch.hpp"

namespace credence::python {

using namespace nb::literals;

namespace {

StateSpaceModel watch_identify(Keywords& keywords,
                               const std::function<StateSpaceModel(const IdentifyCallback&)>& job) {
  Watch watch(keywords);
  keywords.finish();
  std::optional<StateSpaceModel> model;
  watch.run<IdentifyProgress>([&](const IdentifyCallback& callback) { model = job(callback); });
  issue_warnings(model->summary().warnings);
  return *model;
}

StateSpaceModel identify_log(const nb::args& arguments, const nb::kwargs& given) {
  Keywords keywords(given);
  const Log log = take_log(arguments, keywords);
  IdentifyOptions options;
  keywords.take("states", options.states);
  keywords.take("hidden", options.hidden);
  keywords.take("angles", options.angles);
  keywords.take("degrees", options.degrees);
  keywords.take("quaternion", options.quaternion);
  keywords.take("seed", options.seed);
  keywords.take(options.compute);
  return watch_identify(keywords,
                        [&](const IdentifyCallback& callback) { return identify(log, options, callback); });
}

StateSpaceModel resume_log(const StateSpaceModel& stopped, const nb::args& arguments,
                           const nb::kwargs& given) {
  Keywords keywords(given);
  const Log log = take_log(arguments, keywords, &stopped);
  Compute compute;
  keywords.take(compute);
  return watch_identify(
      keywords, [&](const IdentifyCallback& callback) { return resume(stopped, log, compute, callback); });
}

/// Calls `use(log, compute)` without the GIL.
auto with_log(const StateSpaceModel& model, const nb::args& arguments, Keywords keywords, const auto& use) {
  const Log log = take_log(arguments, keywords, &model);
  Compute compute;
  keywords.take(compute);
  keywords.finish();
  return without_gil([&] { return use(log, compute); });
}

FreeRunEvaluation free_run_log(const StateSpaceModel& model, const nb::args& arguments,
                               const nb::kwargs& given) {
  FreeRunEvaluation scores = with_log(
      model, arguments, Keywords(given),
      [&](const Log& log, const Compute& compute) { return evaluate_free_run(model, log, compute); });
  issue_warnings(scores.warnings);
  return scores;
}

HorizonEvaluation horizon_log(const StateSpaceModel& model, const nb::args& arguments,
                              const nb::kwargs& given) {
  Keywords keywords(given);
  const int horizon = take_horizon(keywords);
  HorizonEvaluation scores = with_log(
      model, arguments, std::move(keywords),
      [&](const Log& log, const Compute& compute) { return evaluate_horizon(model, log, horizon, compute); });
  issue_warnings(scores.warnings);
  return scores;
}

ModelState make_state(const StateSpaceModel& model, const nb::kwargs& given) {
  Keywords keywords(given);
  DrawOptions draws{.count = 0};
  keywords.take(draws);
  keywords.finish();
  return ModelState(model, draws);
}

/// Each is rows × observations, with NaN in each episode's warm-up.
struct SimulatedLog {
  std::size_t rows, width;
  std::vector<double> median, q05, q95;
  bool runs_away = false;
};

SimulatedLog simulate_episodes(const StateSpaceModel& model, const Log& log, const Compute& compute) {
  const std::size_t warm_up = model.summary().warm_up, width = log.obs.size();
  std::vector<std::size_t> starts;
  for (const Log::Episode& episode : log.episodes) {
    if (episode.rows() > warm_up) starts.push_back(episode.begin + warm_up - 1);
  }
  detail::require(!starts.empty(), "no episode is longer than the model's warm-up of {} rows", warm_up);
  const std::vector<double> unknown(log.rows() * width, std::nan(""));
  SimulatedLog simulated{log.rows(), width, unknown, unknown, unknown};
  for (const Fan& fan : replay(model, log, starts, std::numeric_limits<int>::max(), compute)) {
    const std::size_t first = (fan.start + 1) * width;
    std::ranges::copy(fan.q50, &simulated.median[first]);
    std::ranges::copy(fan.q05, &simulated.q05[first]);
    std::ranges::copy(fan.q95, &simulated.q95[first]);
    simulated.runs_away |= fan.runaway.has_value();
  }
  return simulated;
}

SimulatedLog simulate_log(const StateSpaceModel& model, const nb::args& arguments, const nb::kwargs& given) {
  SimulatedLog simulated = with_log(
      model, arguments, Keywords(given),
      [&](const Log& log, const Compute& compute) { return simulate_episodes(model, log, compute); });
  if (simulated.runs_away)
    issue_warnings({{"unstable", "", "the simulation runs away, far outside the logged range"}});
  return simulated;
}

void bind_identify_results(nb::module_& module) {
  nb::class_<ModelStructure>(module, "ModelStructure", "A structure that identify tried.")
      .def_ro("states", &ModelStructure::states)
      .def_ro("hidden", &ModelStructure::hidden)
      .def_ro("integrators", &ModelStructure::integrators)
      .def_ro("affine", &ModelStructure::affine)
      .def_ro("odd", &ModelStructure::odd)
      .def_ro("delays", &ModelStructure::delays, "Rows, by action.")
      .def_ro("weights", &ModelStructure::weights)
      .def_ro("error", &ModelStructure::error,
              "Of free runs on held-out rows, as a share of a standard deviation.");
  nb::class_<IdentifySummary>(module, "IdentifySummary", "How a state-space model was identified.")
      .def_ro("chosen", &IdentifySummary::chosen)
      .def_ro("tried", &IdentifySummary::tried, nb::rv_policy::copy)
      .def_ro("components", &IdentifySummary::components)
      .def_ro("warm_up", &IdentifySummary::warm_up, "Rows from which a state is estimated.")
      .def_ro("rows", &IdentifySummary::rows)
      .def_ro("evaluations", &IdentifySummary::evaluations)
      .def_ro("finished", &IdentifySummary::finished)
      .def_prop_ro("warnings", [](const IdentifySummary& self) { return to_list(self.warnings); });
  nb::class_<FreeRunEvaluation>(module, "FreeRunEvaluation",
                                "Scores of episodes simulated from their actions alone.")
      .def_ro("warm_up", &FreeRunEvaluation::warm_up)
      .def_ro("rows", &FreeRunEvaluation::rows)
      .def_prop_ro("rmse", [](const FreeRunEvaluation& self) { return to_numpy(self.rmse); })
      .def_ro("coverage_90", &FreeRunEvaluation::coverage_90)
      .def_prop_ro("width_90", [](const FreeRunEvaluation& self) { return to_numpy(self.width_90); });
  const auto part = [](std::vector<double> SimulatedLog::*values) {
    return [=](const SimulatedLog& self) { return to_numpy(self.*values, {self.rows, self.width}); };
  };
  nb::class_<SimulatedLog>(module, "Simulation", "Rows × observations, with NaN in each episode's warm-up.")
      .def_prop_ro("median", part(&SimulatedLog::median))
      .def_prop_ro("q05", part(&SimulatedLog::q05))
      .def_prop_ro("q95", part(&SimulatedLog::q95));
}

void bind_model_state(nb::module_& module) {
  const auto estimate = [](ModelState& self, nb::handle obs, nb::handle action, nb::handle dt) {
    const Array logged("obs", obs, /*must_be_finite=*/false), actions("action", action);
    const Columns& columns = self.model().columns();
    actions.require_shape(logged.rows(columns.obs.size()), columns.action.size());
    self.estimate(logged.values(), actions.values(), Array("dt", dt).values());
  };
  const auto step = [](ModelState& self, nb::handle action, double dt) {
    return to_numpy(self.step(Array("action", action).values(), dt));
  };
  const auto drawn = [](const ModelState& self) {
    const std::size_t width = self.model_sd().size();
    return to_numpy({self.draws().begin(), self.draws().end()}, {self.draws().size() / width, width});
  };
  nb::class_<ModelState>(module, "ModelState", "A state-space model's state at one moment.")
      .def("estimate", estimate, "obs"_a, "action"_a = nb::none(), "dt"_a = nb::none(),
           "Becomes the state after the last of these rows.")
      .def("step", step, "action"_a = nb::none(), "dt"_a = 0.0,
           "Gives this row's observations under its action, and moves on to the next row.")
      .def("copy", [](const ModelState& self) { return self; })
      .def_prop_ro(
          "model_sd", [](const ModelState& self) { return to_numpy(self.model_sd()); },
          "Of the last step: what more data would remove.")
      .def_prop_ro(
          "noise_sd", [](const ModelState& self) { return to_numpy(self.noise_sd()); },
          "Of the last step: what it would not.")
      .def_prop_ro("draws", drawn, "What each draw gave at the last step: draws × observations.")
      .def_prop_ro(
          "vector", [](const ModelState& self) { return to_numpy(self.vector()); },
          "The state as an exported model takes it.");
}

}  // namespace

void bind_identify(nb::module_& module) {
  bind_identify_results(module);
  bind_model_state(module);
  nb::class_<StateSpaceModel>(module, "StateSpaceModel",
                              "A simulation model with a state of its own. It never changes.")
      .def("simulate", simulate_log,
           "Runs each episode from its actions alone. obs is read only in the warm-up, and may end there.")
      .def("free_run", free_run_log, "Scores the same simulation against the logged observations.")
      .def("evaluate_horizon", horizon_log,
           "Scores predictions horizon= steps ahead, under the logged actions.")
      .def("state", make_state,
           "A state to estimate and to step. With draws=, it carries that many from the posterior.")
      .def("resume", resume_log,
           "Finishes a stopped identify on the same data, to the same bits as an unbroken one.")
      .def("best", &StateSpaceModel::best, "components"_a,
           "The model with its best components alone. One is smooth and small.")
      .def_prop_ro("linear_baseline", &StateSpaceModel::linear_baseline)
      .def_prop_ro("columns", [](const StateSpaceModel& self) { return to_dict(self.columns()); })
      .def_prop_ro("summary", &StateSpaceModel::summary);
  module.def(
      "identify", identify_log,
      "Learns a model that simulates obs from action alone. It takes the two as arrays, with NaN for a "
      "missing\n"
      "value and perhaps time= and episode=; or the result of read; or a data frame or a file with read's\n"
      "keywords. states and hidden (0 is linear) are chosen on held-out rows unless they are given.");
}

}  // namespace credence::python
