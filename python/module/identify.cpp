#include <credence/identify.hpp>

#include "host/model/description.hpp"
#include "host/model/state_space/identified.hpp"
#include "python/module/data.hpp"
#include "python/module/logs.hpp"
#include "python/module/module.hpp"
#include "python/module/rows.hpp"
#include "python/module/watch.hpp"

namespace credence::python {

using namespace nb::literals;

namespace {

std::optional<StateSpaceModel> take_start(Keywords& keywords) {
  const Model* model = nullptr;
  keywords.take("start", model);
  if (model == nullptr) return std::nullopt;
  std::optional<StateSpaceModel> start = detail::identified_model(*model);
  detail::require(start.has_value(),
                  "start must be a model from identify, and not one from fit or calibrate");
  return start;
}

/// The data of a model that is trained further. Arrays have no names, and take the model's.
Log take_more(const nb::args& arguments, Keywords& keywords, const StateSpaceModel& model) {
  const bool are_arrays = arguments.size() != 1 || !is_source(arguments[0]);
  Log log = take_log(arguments, keywords, &model, io::Use::more_training).log;
  if (are_arrays && log.action.size() == model.columns().action.size())
    log.columns.action = model.columns().action;
  return log;
}

StateSpaceModel identify_log(const nb::args& arguments, const nb::kwargs& given) {
  Keywords keywords(given);
  const std::optional<StateSpaceModel> start = take_start(keywords);
  const Log log = start ? take_more(arguments, keywords, *start) : take_log(arguments, keywords).log;
  IdentifyOptions options;
  keywords.take_table(options);
  keywords.take(options.compute);
  return watch_training(keywords, [&](const ProgressCallback& callback) {
    return start ? identify(*start, log, options, callback) : identify(log, options, callback);
  });
}

StateSpaceModel resume_log(const StateSpaceModel& stopped, const nb::args& arguments,
                           const nb::kwargs& given) {
  Keywords keywords(given);
  const Log log = take_more(arguments, keywords, stopped);
  Compute compute;
  keywords.take(compute);
  return watch_training(
      keywords, [&](const ProgressCallback& callback) { return resume(stopped, log, compute, callback); });
}

void bind_identify_results(nb::module_& module) {
  nb::class_<ModelStructure>(module, "ModelStructure", "A structure that identify tried.")
      .def_ro("states", &ModelStructure::states)
      .def_ro("hidden", &ModelStructure::hidden)
      .def_ro("integrators", &ModelStructure::integrators)
      .def_ro("measured", &ModelStructure::measured, "Its states began as the observations themselves.")
      .def_ro("affine", &ModelStructure::affine)
      .def_ro("odd", &ModelStructure::odd)
      .def_ro("delays", &ModelStructure::delays, "Rows, by action.")
      .def_ro("horizon", &ModelStructure::horizon,
              "If not 0, it was trained on free runs of only so many rows.")
      .def_ro("disturbances", &ModelStructure::disturbances,
              "States beside those, which follow unlogged loads.")
      .def_ro("predicts", &ModelStructure::predicts,
              "It was trained and scored one row ahead, and not on free runs.")
      .def_ro("weights", &ModelStructure::weights)
      .def_ro("error", &ModelStructure::error, "On held-out rows, as a share of a standard deviation.");
  nb::class_<Interval>(module, "Interval", "A value with its central 90% interval.")
      .def_ro("value", &Interval::value)
      .def_ro("q05", &Interval::q05)
      .def_ro("q95", &Interval::q95)
      .def("__repr__", detail::describe_interval);
  nb::class_<Pole>(module, "Pole", "Of one usual time step, so a magnitude over 1 is unstable.")
      .def_ro("real", &Pole::real)
      .def_ro("imag", &Pole::imag)
      .def_ro("magnitude", &Pole::magnitude);
  nb::class_<Channel>(module, "Channel", "How one observation answers a small step of one action.")
      .def_ro("action", &Channel::action)
      .def_ro("obs", &Channel::obs)
      .def_ro("gain", &Channel::gain, nb::rv_policy::copy,
              "None if the model integrates, or the log cannot tell.")
      .def_ro("delay", &Channel::delay, "The apparent dead time, in the clock's unit or else in rows.");
  nb::class_<IdentifySummary>(module, "IdentifySummary", "How a state-space model was identified.")
      .def_ro("chosen", &IdentifySummary::chosen)
      .def_ro("tried", &IdentifySummary::tried, nb::rv_policy::copy)
      .def_ro("poles", &IdentifySummary::poles, nb::rv_policy::copy, "The slowest first.")
      .def_ro("channels", &IdentifySummary::channels, nb::rv_policy::copy)
      .def_ro("components", &IdentifySummary::components)
      .def_ro("warm_up", &IdentifySummary::warm_up, "Rows from which a state is estimated.")
      .def_ro("rows", &IdentifySummary::rows)
      .def_ro("evaluations", &IdentifySummary::evaluations)
      .def_ro("finished", &IdentifySummary::finished)
      .def_prop_ro("warnings", [](const IdentifySummary& self) { return to_list(self.warnings); });
}

}  // namespace

void bind_identify(nb::module_& module) {
  bind_identify_results(module);
  nb::class_<StateSpaceModel, Model>(module, "StateSpaceModel",
                                     "A simulation model with a state of its own. It never changes.")
      .def("resume", resume_log,
           "Finishes a stopped identify on the same data, to the same bits as an unbroken one.")
      .def("best", &StateSpaceModel::best, "components"_a,
           "The model with its best components alone. One is smooth and small.")
      .def_prop_ro("linear_baseline", &StateSpaceModel::linear_baseline)
      .def_prop_ro("summary", &StateSpaceModel::summary);
  module.def(
      "identify", identify_log,
      "Learns a model that simulates obs from action alone. It takes the two as arrays, with NaN for a "
      "missing\n"
      "value and perhaps time= and episode=; or the result of read; or a data frame or a file with read's\n"
      "keywords. states and hidden (0 is linear) are chosen on held-out rows unless they are given.\n"
      "With start=model it renews that model on this data, and keeps its structure.");
}

}  // namespace credence::python
