// What every model does on a log.
#include <nanobind/stl/filesystem.h>

#include "host/base/file/whole_file.hpp"
#include "host/use/report/page.hpp"
#include "python/module/logs.hpp"
#include "python/module/module.hpp"
#include "python/module/rows.hpp"

namespace credence::python {

using namespace nb::literals;

namespace {

RunOptions last_run_options(Keywords& keywords) {
  RunOptions options;
  keywords.take("warm_up", options.warm_up);
  keywords.take(options.draws);
  keywords.finish();
  return options;
}

/// Calls `work()` without the GIL, and issues the warnings of its result.
auto with_warnings(const auto& work) {
  auto result = without_gil(work);
  issue_warnings(result.warnings);
  return result;
}

struct SimulationArrays {
  nb::object median, q05, q95;
};

SimulationArrays simulate_log(const Model& model, const nb::args& arguments, const nb::kwargs& given) {
  Keywords keywords(given);
  const Log log = take_log(arguments, keywords, &model).log;
  const RunOptions options = last_run_options(keywords);
  Simulation run = with_warnings([&] { return model.simulate(log, options); });
  const auto table = [&](std::vector<double>& values) {
    return to_numpy(std::move(values), {log.rows(), log.obs.size()});
  };
  return {table(run.median), table(run.q05), table(run.q95)};
}

FreeRunEvaluation free_run_log(const Model& model, const nb::args& arguments, const nb::kwargs& given) {
  Keywords keywords(given);
  const Log log = take_scored(arguments, keywords, model).log;
  const RunOptions options = last_run_options(keywords);
  return with_warnings([&] { return model.free_run(log, options); });
}

HorizonEvaluation horizon_log(const Model& model, const nb::args& arguments, const nb::kwargs& given) {
  Keywords keywords(given);
  std::optional<int> horizon;
  keywords.take("horizon", horizon);
  if (!horizon) nb::raise_type_error("give the number of steps as horizon=");
  const Log log = take_scored(arguments, keywords, model).log;
  const RunOptions options = last_run_options(keywords);
  return with_warnings([&] { return model.evaluate_horizon(log, *horizon, options); });
}

/// The page takes its title from its own name.
void write_report(const Model& model, const std::filesystem::path& path, const nb::args& arguments,
                  const nb::kwargs& given) {
  std::filesystem::path source = "the data that it was given";
  if (arguments.size() == 1 &&
      (nb::isinstance<nb::str>(arguments[0]) || nb::hasattr(arguments[0], "__fspath__")))
    source = nb::cast<std::filesystem::path>(arguments[0]);
  std::error_code absent;
  detail::require(!equivalent(path, source, absent), "the report would overwrite its data, {}",
                  path.string());
  Keywords keywords(given);
  const GivenLog data = take_scored(arguments, keywords, model);
  std::optional<int> horizon;
  keywords.take("horizon", horizon);
  const RunOptions options = last_run_options(keywords);
  const report::Findings findings = without_gil([&] {
    return report::examine(model, data.log, data.transitions ? &*data.transitions : nullptr, horizon,
                           options);
  });
  const std::string page = without_gil([&] {
    return render_page(findings, data.log, options, {path.stem(), {&source, 1}, data.warnings});
  });
  write_or_raise([&] { detail::write_file(path, page); });
  issue_warnings(findings.warnings);
}

ModelState make_state(const Model& model, const nb::kwargs& given) {
  Keywords keywords(given);
  DrawOptions draws{.count = 0};
  keywords.take(draws);
  keywords.finish();
  return model.state(draws);
}

template <typename Scores>
nb::class_<Scores> bind_scores(nb::module_& module, const char* name, const char* doc) {
  return nb::class_<Scores>(module, name, doc)
      .def_prop_ro("rmse", [](const Scores& self) { return to_numpy(self.rmse); })
      .def_ro("coverage_90", &Scores::coverage_90)
      .def_ro("suspect_share", &Scores::suspect_share)
      .def_prop_ro("repaired_rmse", [](const Scores& self) { return to_numpy(self.repaired_rmse); })
      .def_prop_ro("width_90", [](const Scores& self) { return to_numpy(self.width_90); })
      .def_prop_ro("warnings", [](const Scores& self) { return to_list(self.warnings); });
}

}  // namespace

void bind_model(nb::module_& module) {
  bind_scores<FreeRunEvaluation>(module, "FreeRunEvaluation",
                                 "Scores of episodes simulated from their actions alone.")
      .def_ro("warm_up", &FreeRunEvaluation::warm_up)
      .def_ro("rows", &FreeRunEvaluation::rows);
  bind_scores<HorizonEvaluation>(module, "HorizonEvaluation", "Scores of predictions several steps ahead.")
      .def_ro("starts", &HorizonEvaluation::starts, "Rows that were rolled out from.");
  nb::class_<SimulationArrays>(module, "Simulation",
                               "Rows × observations, with NaN in each episode's warm-up.")
      .def_ro("median", &SimulationArrays::median)
      .def_ro("q05", &SimulationArrays::q05)
      .def_ro("q95", &SimulationArrays::q95);
  nb::class_<Model>(module, "Model",
                    "A model from fit, identify or calibrate, with its uncertainty. It never changes.")
      .def(nb::init<const Model&>(), "model"_a)
      .def("simulate", simulate_log,
           "Runs each episode from its actions alone. obs is read only in the warm-up, and may end there.")
      .def("free_run", free_run_log, "Scores the same simulation against the logged observations.")
      .def("evaluate_horizon", horizon_log,
           "Scores predictions horizon= steps ahead, under the logged actions.")
      .def("report", write_report, "path"_a, "data"_a, "options"_a,
           "Writes one HTML page of the model's scores and predictions on the data that follows the path.")
      .def("state", make_state,
           "A state to estimate, update and step. With draws=, it carries that many from the posterior.")
      .def_prop_ro("warm_up", &Model::warm_up, "The rows that an estimate of its state needs.")
      .def_prop_ro("columns", [](const Model& self) { return to_dict(self.columns()); });
}

}  // namespace credence::python
