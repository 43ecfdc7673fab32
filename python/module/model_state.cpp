#include <credence/export.hpp>
#include <credence/model.hpp>

#include "host/model/draws/network_dynamics.hpp"
#include "kernels/common/require.hpp"
#include "python/module/module.hpp"
#include "python/module/rows.hpp"

namespace credence::python {

using namespace nb::literals;

namespace {

LinearSystem linearize_state(const ModelState& state, nb::handle action, std::optional<double> dt) {
  return state.linearize(Array("action", action).values(), dt.value_or(0));
}

const Columns& with_continuous_actions(const Model& model) {
  detail::require(!model.columns().action.empty() && model.columns().action_choices == 0,
                  "a linear system needs a model with continuous actions");
  return model.columns();
}

nb::object to_control(const LinearSystem& system, const Columns& columns) {
  return nb::module_::import_("credence._control").attr("to_control")(system, columns.action, columns.obs);
}

nb::object fit_to_control(const Posterior& model, nb::handle obs, nb::handle action,
                          const nb::kwargs& given) {
  const Columns& columns = with_continuous_actions(model);
  Keywords keywords(given);
  const Array at("obs", obs), held("action", action), dt("dt", keywords.take("dt")),
      history("history", keywords.take("history"));
  DrawOptions draws{.count = io::ExportOptions{}.draws};
  keywords.take("draws", draws.count);
  keywords.take("seed", draws.seed);
  keywords.finish();
  detail::require_positive("draws", draws.count);
  return to_control(
      detail::linear_system_at(model, {at.values(), held.values(), dt.values(), history.values()}, draws),
      columns);
}

void bind_linear_system(nb::module_& module) {
  // A matrix has a row for each entry of `rows`.
  const auto matrix = [](std::vector<double> LinearSystem::*values, std::vector<double> LinearSystem::*rows,
                         bool by_state) {
    return [=](const LinearSystem& self) {
      return to_numpy(self.*values, {(self.*rows).size(),
                                     by_state ? self.next_state.size() : self.d.size() / self.obs.size()});
    };
  };
  nb::class_<LinearSystem>(
      module, "LinearSystem",
      "x' ≈ next_state + A δx + B δu, and y ≈ obs + C δx + D δu, where x is a state's vector.")
      .def_prop_ro("A", matrix(&LinearSystem::a, &LinearSystem::next_state, true))
      .def_prop_ro("B", matrix(&LinearSystem::b, &LinearSystem::next_state, false))
      .def_prop_ro("C", matrix(&LinearSystem::c, &LinearSystem::obs, true))
      .def_prop_ro("D", matrix(&LinearSystem::d, &LinearSystem::obs, false))
      .def_prop_ro("next_state", [](const LinearSystem& self) { return to_numpy(self.next_state); })
      .def_prop_ro("obs", [](const LinearSystem& self) { return to_numpy(self.obs); })
      .def_ro("dt", &LinearSystem::dt,
              "The time that one step takes; 0 is one row of a log without a clock.");
}

}  // namespace

void bind_model_state(nb::module_& module) {
  bind_linear_system(module);
  const auto estimate = [](ModelState& self, nb::handle obs, nb::handle action, nb::handle dt) {
    const Array logged("obs", obs, /*must_be_finite=*/false), actions("action", action);
    const Columns& columns = self.model().columns();
    actions.require_shape(logged.rows(columns.obs.size()), columns.action.size());
    self.estimate(logged.values(), actions.values(), Array("dt", dt).values());
  };
  const auto step = [](ModelState& self, nb::handle action, std::optional<double> dt) {
    return to_numpy(self.step(Array("action", action).values(), dt.value_or(0)));
  };
  const auto drawn = [](const ModelState& self) {
    const std::size_t width = self.model_sd().size();
    return to_numpy({self.draws().begin(), self.draws().end()}, {self.draws().size() / width, width});
  };
  const auto update = [](ModelState& self, nb::handle obs, nb::handle action, std::optional<double> dt) {
    self.update(Array("obs", obs, /*must_be_finite=*/false).values(), Array("action", action).values(),
                dt.value_or(0));
  };
  const auto as_control = [](const ModelState& self, nb::handle action, std::optional<double> dt) {
    const Columns& columns = with_continuous_actions(self.model());
    return to_control(linearize_state(self, action, dt), columns);
  };
  nb::class_<ModelState>(module, "ModelState",
                         "A model's state at one row, before that row's observations are known.")
      .def("estimate", estimate, "obs"_a, "action"_a = nb::none(), "dt"_a = nb::none(),
           "Starts afresh, and becomes the state after the last of these rows.")
      .def("step", step, "action"_a = nb::none(), "dt"_a = nb::none(),
           "Gives this row's observations under its action, and moves on to the next row.")
      .def("update", update, "obs"_a, "action"_a = nb::none(), "dt"_a = nb::none(),
           "Takes in one more row: what was measured, with NaN for what was not, and the action that "
           "followed.")
      .def("copy", &ModelState::copy)
      .def("linearize", linearize_state, "action"_a = nb::none(), "dt"_a = nb::none(),
           "The model near this state and action.")
      .def("to_control", as_control, "action"_a = nb::none(), "dt"_a = nb::none(),
           "The same as a control.StateSpace.")
      .def_prop_ro(
          "model_sd", [](const ModelState& self) { return to_numpy(self.model_sd()); },
          "Of the last step: what more data would remove.")
      .def_prop_ro(
          "noise_sd", [](const ModelState& self) { return to_numpy(self.noise_sd()); },
          "Of the last step: what it would not.")
      .def_prop_ro("draws", drawn, "What each draw gave at the last step: draws × observations.")
      .def_prop_ro(
          "vector", [](const ModelState& self) { return to_numpy(self.vector()); },
          "What the central prediction depends on.");
  bound<Posterior>().def(
      "to_control", fit_to_control, "obs"_a, "action"_a = nb::none(), "options"_a,
      "The mean's linearisation as a control.StateSpace, whose state is the observation and any history.");
}

}  // namespace credence::python
