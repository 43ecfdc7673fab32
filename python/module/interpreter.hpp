#pragma once

#include <credence/error.hpp>
#include <credence/warning.hpp>

#include <nanobind/nanobind.h>

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "host/base/console/progress_line.hpp"

// How long work lives with the interpreter: its lock, its threads and its standard error.
namespace credence::python {

namespace nb = nanobind;

// An interpreter that is exiting ends any other thread that asks for its lock, by unwinding that thread's
// stack, which C++ frames do not survive. So these make such a thread wait for the process to end, as
// Python 3.14 does.

/// Holds the GIL, on any thread.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil();

 private:
  PyGILState_STATE state_;
};

class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

template <typename Work>
auto without_gil(Work work) {
  const WithoutGil released;
  return work();
}

/// Calls a user's function, which may give the GIL up and ask for it again. Needs the GIL.
nb::object call_python(nb::handle function, const nb::tuple& arguments);

/// Call it once, when the module is imported.
void watch_for_exit();

/// A user's function, which any thread may copy or destroy. Its copies share one reference.
class Callback {
 public:
  Callback() = default;
  explicit Callback(nb::object function);

  explicit operator bool() const { return function_ != nullptr; }
  /// Needs the GIL.
  nb::object operator()(auto&&... arguments) const {
    return call_python(*function_, nb::make_tuple(arguments...));
  }
  /// For the garbage collector.
  [[nodiscard]] nb::object& reference() const { return *function_; }

 private:
  std::shared_ptr<nb::object> function_;
};

/// Lets the garbage collector see a cycle through an object of this class, whose `for_each_reference(visit)`
/// gives each Python object that it holds.
template <typename Bound>
nb::type_slots collected() {
  static constexpr traverseproc traverse = [](PyObject* self, visitproc visit, void* argument) {
    int status = visit(reinterpret_cast<PyObject*>(Py_TYPE(self)), argument);
    if (!nb::inst_ready(self)) return status;
    nb::inst_ptr<Bound>(self)->for_each_reference([&](const nb::object& held) {
      if (status == 0) status = visit(held.ptr(), argument);
    });
    return status;
  };
  static constexpr inquiry clear = [](PyObject* self) {
    if (nb::inst_ready(self))
      nb::inst_ptr<Bound>(self)->for_each_reference([](nb::object& held) { held = nb::none(); });
    return 0;
  };
  static const std::array<PyType_Slot, 3> slots{{{Py_tp_traverse, reinterpret_cast<void*>(traverse)},
                                                 {Py_tp_clear, reinterpret_cast<void*>(clear)},
                                                 {}}};
  return {slots.data()};
}

/// Marks an object that one thread at a time may use. It is made and destroyed under the GIL.
class InUse {
 public:
  explicit InUse(bool& flag) : flag_(flag) {
    if (flag) throw Error("another call is still using this object");
    flag = true;
  }
  InUse(const InUse&) = delete;
  InUse& operator=(const InUse&) = delete;
  ~InUse() { flag_ = false; }

 private:
  bool& flag_;
};

/// A message may quote a file's bytes, or its name. Python's formatting marks those that are not UTF-8.
inline void set_error(PyObject* type, const char* message) { PyErr_Format(type, "%s", message); }

/// Writes files without the GIL. Raises OSError if they cannot be written.
auto write_or_raise(const auto& write) {
  try {
    return without_gil(write);
  } catch (const InputError&) {
    throw;
  } catch (const Error& error) {
    set_error(PyExc_OSError, error.what());
    throw nb::python_error();
  }
}

/// Throws KeyboardInterrupt after Ctrl-C. Needs the GIL.
void check_signals();

/// As RuntimeWarning.
void issue_warnings(const std::vector<Warning>& warnings);

/// On sys.stderr, or silent unless `shown`. It may be updated without the GIL.
console::ProgressLine make_progress_line(bool shown);

}  // namespace credence::python
