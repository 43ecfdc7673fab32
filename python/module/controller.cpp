#include <credence/controller.hpp>

#include <fmt/ranges.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>

#include <array>
#include <chrono>
#include <functional>
#include <map>
#include <mutex>

#include "host/model/dynamics.hpp"
#include "kernels/common/require.hpp"
#include "kernels/common/thread_pool.hpp"
#include "python/module/arrays.hpp"
#include "python/module/module.hpp"
#include "python/module/planner.hpp"

namespace credence::python {

using namespace nb::literals;

namespace {

/// Rows × names, from a dictionary of numbers or sequences. A sequence's last value holds from then on.
std::vector<double> rows_by_name(const char* what, nb::handle given, const std::vector<std::string>& names,
                                 bool may_be_missing) {
  std::map<std::string, nb::object> entries;
  if (!given.is_none() && !nb::try_cast(given, entries))
    nb::raise_type_error("%s must be a dictionary by column, and cannot be %s", what,
                         nb::repr(given).c_str());
  std::vector<double> rows(names.size(), NAN);
  for (const auto& [name, entry] : entries) {
    const std::size_t column = std::ranges::find(names, name) - names.begin();
    detail::require(column < names.size(), "{} names '{}', which is not among [{}]", what, name,
                    fmt::join(names, ", "));
    const Array array(what, entry, false);
    const std::span<const double> values = array.values();
    // NaN in a preview is a row without a target. Alone it is more likely a fault in the caller's arithmetic.
    detail::require(may_be_missing || values.size() != 1 || std::isfinite(values[0]),
                    "{} of '{}' must be finite; leave the name out for none", what, name);
    detail::require(!values.empty() && array.width() == 1,
                    "{} of '{}' must be a number or a sequence of them", what, name);
    while (rows.size() < values.size() * names.size()) rows.push_back(rows[rows.size() - names.size()]);
    for (std::size_t row = 0; row * names.size() < rows.size(); ++row)
      rows[row * names.size() + column] = values[std::min(row, values.size() - 1)];
  }
  detail::require(!may_be_missing || entries.size() == names.size(),
                  "{} needs each of {}, with NaN for one that is missing", what, fmt::join(names, ", "));
  return rows;
}

std::vector<double> values_of(const char* name, nb::handle given) {
  const Array array(name, given, false);
  return {array.values().begin(), array.values().end()};
}

/// Calls from several threads wait for each other, so that one can renew the model while another steps.
class ArrayController {
 public:
  ArrayController(const Model& model, nb::handle low, nb::handle high, Keywords keywords)
      : controller_(make(model, low, high, keywords)),
        obs_(model.columns().obs),
        measured_(controller_.options().measured) {}

  auto use(const auto& work) {
    return without_gil([&] {
      const std::scoped_lock lock(mutex_);
      return work(controller_);
    });
  }

  /// For long work, which must not hold up a step.
  Controller copy() {
    return use([](const Controller& own) { return own; });
  }

  nb::object step(nb::handle obs, nb::handle targets, nb::handle inputs) {
    const Array measured("obs", obs, false);
    const std::vector<double> wanted = rows_by_name("targets", targets, obs_, false),
                              known = rows_by_name("inputs", inputs, measured_, true);
    return to_numpy(use([&](Controller& own) {
      const std::span<const double> action = own.step(measured.values(), wanted, known);
      return std::vector(action.begin(), action.end());
    }));
  }

  void renew(const Model& model) {
    Controller renewed = copy();
    without_gil([&] { renewed.reset(), renewed.renew(model); });
    use([&](Controller& own) { renewed.take_over(own), std::swap(own, renewed); });
  }

 private:
  static Controller make(const Model& model, nb::handle low, nb::handle high, Keywords& keywords) {
    ControllerOptions options{values_of("low", low), values_of("high", high),
                              values_of("rate", keywords.take("rate"))};
    options.limits = take_limits(keywords);
    keywords.take("measured", options.measured);
    keywords.take("probability", options.probability);
    keywords.take("horizon", options.horizon);
    keywords.take("weights", options.weights);
    keywords.take("dt", options.dt);
    keywords.finish();
    return without_gil([&] { return Controller(model, options); });
  }

  Controller controller_;
  std::vector<std::string> obs_, measured_;
  std::mutex mutex_;
};

/// A long horizon may take minutes, so this thread watches for Ctrl-C meanwhile. But a simulator stays on
/// this thread, where a call that hangs can be ended.
ClosedLoop closed_loop_of(const Controller& controller, std::uint64_t seed) {
  constexpr std::chrono::milliseconds kBetweenChecks{100};
  if (detail::dynamics_of(controller.model()).signature().is_simulator)
    return without_gil([&] { return controller.closed_loop(seed); });
  ClosedLoop loop;
  detail::BackgroundWork work(1, [&](int /*part*/) { loop = controller.closed_loop(seed); });
  while (!without_gil([&] { return work.wait(kBetweenChecks); })) check_signals();
  return loop;
}

double report_loop(ArrayController& self, const std::filesystem::path& path, std::uint64_t seed) {
  const ClosedLoop loop = closed_loop_of(self.copy(), seed);
  write_or_raise([&] { loop.report(path); });
  issue_warnings(loop.warnings);
  return loop.stable_share;
}

}  // namespace

void bind_controller(nb::module_& module) {
  using Self = ArrayController;
  static constexpr std::array kStatusNames{"ok", "out_of_reach", "missing", "unconverged"};
  const auto construct = [](Self* self, const Model& model, nb::handle low, nb::handle high,
                            const nb::kwargs& options) {
    new (self) Self(model, low, high, Keywords(options));
  };
  const auto export_c = [](Self& self, const std::filesystem::path& path, const std::string& prefix) {
    const Controller controller = self.copy();
    write_or_raise([&] { controller.export_c(path, prefix); });
  };
  nb::class_<Self>(module, "Controller", "Tracks targets without offset, within bounds, rates and limits.",
                   nb::is_weak_referenceable())
      .def("__init__", construct, "model"_a, "low"_a, "high"_a, "options"_a)
      .def("step", &Self::step, "obs"_a, "targets"_a, "inputs"_a = nb::none(),
           "The actions to apply now, given what was just measured. A target or an input may be a sequence, "
           "as a preview.")
      .def(
          "set_action",
          [](Self& self, nb::handle action) {
            self.use([values = values_of("action", action)](Controller& own) { own.set_action(values); });
          },
          "action"_a, "Says what is acting now, at the start or under manual control.")
      .def(
          "reset", [](Self& self) { self.use(std::mem_fn(&Controller::reset)); }, "Forgets the past.")
      .def("renew", &Self::renew, "model"_a,
           "Goes on with another model of the same columns, without a bump.")
      .def("export", export_c, "path"_a, nb::kw_only(), "prefix"_a = "",
           "Writes the whole controller as one file of C99.")
      .def("report", report_loop, "path"_a, nb::kw_only(), "seed"_a = 0,
           "Writes a page of its responses over the posterior's draws, and gives the share on which the loop "
           "is stable.")
      .def_prop_ro(
          "status",
          [](Self& self) {
            return kStatusNames.at(static_cast<std::size_t>(self.use(std::mem_fn(&Controller::status))));
          },
          "Of the last step: 'ok', 'out_of_reach', 'missing' or 'unconverged'.")
      .def_prop_ro(
          "meets_limits", [](Self& self) { return self.use(std::mem_fn(&Controller::meets_limits)); },
          "False if the risk is more than is allowed, or a measurement is past a limit.")
      .def_prop_ro(
          "risk", [](Self& self) { return self.use(std::mem_fn(&Controller::risk)); },
          "The chance of passing a limit, at the plan's worst step.")
      .def_prop_ro(
          "surprised", [](Self& self) { return self.use(std::mem_fn(&Controller::surprised)); },
          "Whether the measurements contradict the model.")
      .def_prop_ro(
          "horizon", [](Self& self) { return *self.use(std::mem_fn(&Controller::options)).horizon; },
          "In steps.")
      .def_prop_ro(
          "dt", [](Self& self) { return self.use(std::mem_fn(&Controller::options)).dt; },
          "The time between steps; None for a row of a log without a clock.")
      .def_prop_ro(
          "weights", [](Self& self) { return self.use(std::mem_fn(&Controller::options)).weights; },
          "By column, as they were stated or chosen.")
      .def_prop_ro(
          "actions", [](Self& self) { return self.use(std::mem_fn(&Controller::actions)); },
          "The names of those that it sets.");
}

}  // namespace credence::python
