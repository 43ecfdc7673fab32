#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <string_view>

#include "host/log/checks/file_log.hpp"

namespace credence::io::detail {

/// Python writes an unbounded space's limits as Infinity, which JSON lacks. They are not needed, and become
/// 0.
inline nlohmann::json parse_python_json(std::string text, std::string_view what) {
  constexpr std::string_view kInfinity = "Infinity";
  for (std::size_t at = text.find(kInfinity); at != std::string::npos; at = text.find(kInfinity, at))
    text.replace(at, kInfinity.size(), "0       ");
  nlohmann::json value = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  require(value.is_object(), "{} is damaged: it is not a JSON object", what);
  return value;
}

}  // namespace credence::io::detail
