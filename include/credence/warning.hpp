#pragma once

#include <string>

namespace credence {

/// Something about a log, a model or a result that its user should know.
struct Warning {
  std::string kind;     ///< such as `outlier`, `budget` or `unstable`; docs/checks.md lists them
  std::string column;   ///< empty if it is about no one column
  std::string message;  ///< says where, what was done, and what would change that

  /// A warning reads as its message.
  operator const std::string&() const { return message; }
  bool operator==(const Warning&) const = default;
};

}  // namespace credence
