#pragma once

#include <credence/compute.hpp>
#include <credence/options.hpp>

#include <array>
#include <string>
#include <string_view>

#include "kernels/common/require.hpp"

// The one spelling of each option's values, shared by the command line, the model file and Python.
namespace credence::detail {

// Each list is in the order of its enum.
constexpr auto names_of(Activation /*tag*/) {
  return std::to_array<std::string_view>({"relu", "silu", "tanh"});
}
constexpr auto names_of(Likelihood /*tag*/) {
  return std::to_array<std::string_view>({"gaussian", "student-t"});
}
constexpr auto names_of(Noise /*tag*/) {
  return std::to_array<std::string_view>({"known", "constant", "per-input"});
}
constexpr auto names_of(Estimator /*tag*/) {
  return std::to_array<std::string_view>(
      {"plain", "baseline", "antithetic", "per-unit", "pathwise", "tangent"});
}
constexpr auto names_of(Optimizer /*tag*/) { return std::to_array<std::string_view>({"adam", "soap"}); }
constexpr auto names_of(Family /*tag*/) {
  return std::to_array<std::string_view>({"mean-field", "mixture", "flow"});
}
constexpr auto names_of(Prior /*tag*/) {
  return std::to_array<std::string_view>({"gaussian", "uniform", "max-entropy"});
}
constexpr auto names_of(Schedule::Kind /*tag*/) {
  return std::to_array<std::string_view>({"bayes", "power", "anneal", "custom"});
}
constexpr auto names_of(BackendKind /*tag*/) {
  return std::to_array<std::string_view>({"auto", "cpu", "cuda"});
}

template <typename Enum>
std::string name_of(Enum value) {
  return std::string(names_of(value).at(static_cast<std::size_t>(value)));
}

/// Throws InputError, naming `what` and listing the choices.
template <typename Enum>
Enum parse_name(std::string_view what, std::string_view text) {
  std::string choices;
  int index = 0;
  for (const std::string_view name : names_of(Enum{})) {
    if (name == text) return static_cast<Enum>(index);
    choices.append(index++ == 0 ? "" : ", ").append(name);
  }
  throw InputError(fmt::format("{} is '{}'; it must be one of {}", what, text, choices));
}

/// Reads `bayes`, `power[:EXPONENT]` or `anneal[:START]`.
Schedule parse_schedule(std::string_view text);

}  // namespace credence::detail
