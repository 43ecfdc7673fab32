#pragma once

#include <credence/options.hpp>
#include <credence/posterior.hpp>

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <string>
#include <type_traits>

#include "host/base/options/names.hpp"
#include "python/module/interpreter.hpp"

namespace credence::python {

namespace nb = nanobind;

/// The keyword arguments of a call, taken one by one. None stands for the default.
class Keywords {
 public:
  explicit Keywords(const nb::dict& given) : left_(nb::borrow<nb::dict>(given.attr("copy")())) {}

  /// None if it was not given.
  nb::object take(const char* name) { return left_.attr("pop")(name, nb::none()); }

  /// Leaves `target` as it is if the keyword was not given. Raises TypeError, naming it, for a wrong type.
  template <typename Value>
  void take(const char* name, Value& target) {
    if (const nb::object given = take(name); !given.is_none()) convert(name, given, target);
  }

  [[nodiscard]] bool has(const char* name) const { return left_.contains(name); }
  /// Adds a keyword for a later `take`, unless it is there already or `value` is None.
  void offer(const char* name, nb::handle value) {
    if (!value.is_none()) left_.attr("setdefault")(name, value);
  }

  void take(Compute& compute);
  void take(DrawOptions& draws);
  /// Takes a keyword for each row of the options' table.
  template <typename Options>
  void take_table(Options& options);

  /// Whether a keyword that is still to be taken is "auto".
  [[nodiscard]] bool is_automatic(const char* name) const;

  /// Raises TypeError for a keyword that nothing has taken.
  void finish() const;

  /// The functions that have been taken.
  [[nodiscard]] const std::vector<Callback>& callbacks() const { return callbacks_; }

 private:
  template <typename Value>
  void convert(const char* name, nb::handle given, Value& target) {
    if constexpr (std::is_enum_v<Value>) {
      std::string text;
      convert(name, given, text);
      target = detail::parse_name<Value>(name, text);
    } else if (!nb::try_cast(given, target)) {
      nb::raise_type_error("%s cannot be %s", name, nb::repr(given).c_str());
    }
  }

  template <typename Value>
  void convert(const char* name, nb::handle given, std::optional<Value>& target) {
    convert(name, given, target.emplace());
  }

  void convert(const char* name, nb::handle given, Schedule& schedule);
  void convert(const char* name, nb::handle given, Callback& callback);

  nb::dict left_;
  std::vector<Callback> callbacks_;
};

/// The flag, the stand-in for its value, the help and "count" or "number", of each option of `calibrate` that
/// is no column flag.
nb::list calibrate_flags();

}  // namespace credence::python
