#include "python/module/watch.hpp"

#include "host/model/draws/network_dynamics.hpp"
#include "host/model/state_space/identified.hpp"

namespace credence::python {

namespace {

/// Taking the GIL from a busy thread costs 5 ms, so without a callback it is taken only this often.
constexpr double kSignalSeconds = 0.1;

/// Progress that Python may keep after the call.
struct KeptProgress : Progress {
  std::string stage_name;
};

nb::object model_so_far(const KeptProgress& progress) {
  if (!progress.model) throw Error("a Progress gives its model only during the callback");
  const Model model = progress.model();
  if (const auto identified = detail::identified_model(model)) return nb::cast(*identified);
  const auto posterior = detail::one_step_model(model);
  return posterior ? nb::cast(*posterior) : nb::cast(model);
}

}  // namespace

Watch::Watch(Keywords& keywords) {
  keywords.take("progress", shown_);
  keywords.take("callback", callback_);
}

void Watch::run(const std::function<void(const ProgressCallback&)>& train) {
  console::ProgressLine line = make_progress_line(shown_);
  without_gil([&] {
    train([&](const Progress& progress) {
      line.update(progress);
      const bool due = callback_.is_valid() || since_python_.seconds() >= kSignalSeconds;
      return !due || consult_python(progress);
    });
  });
  if (raised_) std::rethrow_exception(raised_);
}

bool Watch::consult_python(const Progress& progress) {
  const WithGil gil;
  since_python_ = {};
  if (!progress.model) return check_signals(), true;
  const nb::object kept = nb::cast(KeptProgress{progress, std::string(progress.stage)});
  bool go_on = false;
  try {
    check_signals();
    const nb::object answer =
        callback_.is_valid() ? call_python(callback_, nb::make_tuple(kept)) : nb::none();
    go_on = answer.is_none() || nb::bool_(answer);
  } catch (const nb::python_error&) {
    raised_ = std::current_exception();
  }
  nb::cast<KeptProgress&>(kept).model = nullptr;
  return go_on;
}

void bind_progress(nb::module_& module) {
  constexpr const char* kModelDoc = "The model as it stands. Saved, it is a checkpoint.";
  nb::class_<KeptProgress>(
      module, "Progress",
      "What a callback is told: after each step of fit, and several times a second by identify.")
      .def_ro("stage", &KeptProgress::stage_name, "In fit, 'search' while settings are chosen, then 'train'.")
      .def_ro("fraction", &KeptProgress::fraction, "Of all the work.")
      .def_ro("step", &KeptProgress::step)
      .def_ro("steps", &KeptProgress::steps)
      .def_ro("elbo", &KeptProgress::elbo, "A row, smoothed over recent steps.")
      .def_ro("gradient_variance", &KeptProgress::gradient_variance)
      .def_ro("temperature", &KeptProgress::temperature)
      .def_ro("leader", &KeptProgress::leader, "In identify, the best structure so far.")
      .def("model", model_so_far, kModelDoc)
      .def("posterior", model_so_far, kModelDoc);
}

}  // namespace credence::python
