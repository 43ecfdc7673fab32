#pragma once

#include <credence/options.hpp>

#include <algorithm>
#include <charconv>
#include <concepts>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/base/options/list.hpp"
#include "host/base/options/names.hpp"

// The text of a flag's value as a typed value. Each overload throws InputError, naming the flag.
namespace credence::cli {

using detail::require;

/// The whole of `text` as a decimal number, if it is one that a Number can hold.
template <typename Number>
std::optional<Number> to_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// Every whole number that a flag takes is a count, an index or a seed.
template <std::integral Count>
void parse_value(std::string_view flag, std::string_view text, Count& value) {
  const std::optional<Count> count = to_number<Count>(text);
  require(count && !text.starts_with('-'), "{} is '{}'; it must be a whole number from 0 to {}", flag, text,
          std::numeric_limits<Count>::max());
  value = *count;
}

inline void parse_value(std::string_view flag, std::string_view text, double& value) {
  const std::optional<double> number = to_number<double>(text);
  require(number && std::isfinite(*number), "{} is '{}'; it must be a finite number", flag, text);
  value = *number;
}

inline void parse_value(std::string_view /*flag*/, std::string_view text, std::string& value) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  value = text.substr(0, text.find_last_not_of(' ') + 1);
}

inline void parse_value(std::string_view flag, std::string_view text, std::filesystem::path& value) {
  require(!text.empty(), "{} is empty; it must be a path", flag);
  value = text;
}

inline void parse_value(std::string_view /*flag*/, std::string_view text, Schedule& value) {
  value = detail::parse_schedule(text);
}

template <typename Enum>
requires std::is_enum_v<Enum>
void parse_value(std::string_view flag, std::string_view text, Enum& value) {
  value = detail::parse_name<Enum>(flag, text);
}

/// A comma-separated list.
template <typename Item>
void parse_value(std::string_view flag, std::string_view text, std::vector<Item>& values) {
  values.clear();
  for (const std::string& entry : detail::split_list(text)) {
    require(!entry.empty(), "{} is '{}', which has an empty entry", flag, text);
    parse_value(flag, entry, values.emplace_back());
  }
}

template <typename Value>
void parse_value(std::string_view flag, std::string_view text, std::optional<Value>& value) {
  parse_value(flag, text, value.emplace());
}

}  // namespace credence::cli
