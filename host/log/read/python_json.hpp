#pragma once

#include <nlohmann/json.hpp>

#include <cstring>
#include <sstream>
#include <string>

#include "host/log/checks/file_log.hpp"

// JSON as Python writes it, whose numbers may also be Infinity, -Infinity or NaN. The library refuses those,
// so it reads only the other scalars.
namespace credence::io::detail {

/// Throws the library's exception, or sets the stream's fail bit.
inline nlohmann::json read_python_value(std::istream& text, int depth) {
  constexpr int kMostDepth = 64;
  const auto takes = [&](char mark) { return (text >> std::ws).peek() == mark && text.ignore(); };
  nlohmann::json value;
  if (const bool is_object = takes('{'); depth < kMostDepth && (is_object || takes('['))) {
    value = is_object ? nlohmann::json::object() : nlohmann::json::array();
    for (bool is_first = true; text && !takes(is_object ? '}' : ']'); is_first = false) {
      if (!is_first && !takes(',')) text.setstate(std::ios::failbit);
      nlohmann::json& member =
          is_object ? value[read_python_value(text, depth + 1).get<std::string>()] : value.emplace_back();
      if (is_object && !takes(':')) text.setstate(std::ios::failbit);
      member = read_python_value(text, depth + 1);
    }
  } else if (!is_object && text.peek() == '"') {
    text >> value;
  } else {
    std::string word = is_object ? "{" : "";
    while (text.peek() > ' ' && !std::strchr(",]}", text.peek())) word += static_cast<char>(text.get());
    const bool is_special = word == "Infinity" || word == "-Infinity" || word == "NaN";
    value = is_special ? nlohmann::json(std::stod(word)) : nlohmann::json::parse(word);
  }
  return value;
}

inline nlohmann::json parse_python_json(const std::string& text, std::string_view what) try {
  std::istringstream stream(text + '\n');
  nlohmann::json value = read_python_value(stream, 0);
  require(stream && (stream >> std::ws).eof() && value.is_object(), "{} is damaged: it is not a JSON object",
          what);
  return value;
} catch (const nlohmann::json::exception&) {
  throw InputError(fmt::format("{} is damaged: it is not JSON", what));
}

}  // namespace credence::io::detail
