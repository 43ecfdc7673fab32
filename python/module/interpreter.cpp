#include "python/module/interpreter.hpp"

#include <unistd.h>

#include <atomic>
#include <thread>

namespace credence::python {

namespace {

std::atomic<std::thread::id> exiting_thread;

bool is_finalizing() {
#if PY_VERSION_HEX >= 0x030D0000
  return Py_IsFinalizing() != 0;
#else
  return _Py_IsFinalizing() != 0;
#endif
}

void wait_if_left_behind() {
  while (is_finalizing() && std::this_thread::get_id() != exiting_thread) pause();
}

/// The frame that the unwinding meets first. Inlined into a destructor, its clean-up would be dropped.
template <typename Work>
[[gnu::noinline]] auto shielded(Work work) {
  const struct Shield {
    ~Shield() { wait_if_left_behind(); }
  } shield{};
  wait_if_left_behind();
  return work();
}

nb::object standard_error() { return nb::module_::import_("sys").attr("stderr"); }

void write_progress(std::string_view text) {
  const WithGil gil;
  try {
    call_python(standard_error().attr("write"), nb::make_tuple(nb::str(text.data(), text.size())));
    call_python(standard_error().attr("flush"), nb::make_tuple());
  } catch (const nb::python_error& error) {
    // A closed stream is no reason to give up a fit, but Ctrl-C must not be lost with it.
    if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
  }
}

}  // namespace

WithGil::WithGil() : state_(shielded(PyGILState_Ensure)) {}

WithGil::~WithGil() {
  shielded([this] { PyGILState_Release(state_); });
}

WithoutGil::~WithoutGil() {
  shielded([this] { PyEval_RestoreThread(state_); });
}

nb::object call_python(nb::handle function, const nb::tuple& arguments) {
  PyObject* result = shielded([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

void watch_for_exit() {
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function([] { exiting_thread = std::this_thread::get_id(); }));
}

Callback::Callback(nb::object function)
    : function_(new nb::object(std::move(function)), [](const nb::object* held) {
        const WithGil gil;
        delete held;
      }) {}

void check_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void issue_warnings(const std::vector<Warning>& warnings) {
  for (const std::string& warning : warnings) {
    if (shielded([&] { return PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%s", warning.c_str()); }) != 0)
      throw nb::python_error();
  }
}

console::ProgressLine make_progress_line(bool shown) {
  if (!shown) return {false, [](std::string_view /*text*/) {}};
  const nb::object stream = standard_error();
  return {nb::hasattr(stream, "isatty") && nb::bool_(stream.attr("isatty")()), write_progress};
}

}  // namespace credence::python
