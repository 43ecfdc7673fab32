#pragma once

#include <credence/warning.hpp>

#include <nlohmann/json.hpp>

#include <string>
#include <type_traits>

#include "host/base/options/names.hpp"

// Structs as JSON. A struct lists its keys once, for reading and for writing, in a function
//   void fields(Struct& value, const auto& field) { field("key", value.member); ... }
// which is in credence::detail or in the struct's own namespace.
namespace credence::detail {

void fields(Warning& warning, const auto& field) {
  field("kind", warning.kind);
  field("column", warning.column);
  field("message", warning.message);
}

/// A value that the JSON library converts itself.
template <typename Value>
concept PlainValue = std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string> || requires {
  typename Value::mapped_type;
};

template <typename Value>
nlohmann::json to_value(Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    return name_of(value);
  } else if constexpr (PlainValue<Value>) {
    return value;
  } else if constexpr (requires { value.has_value(); }) {
    return value ? to_value(*value) : nlohmann::json();
  } else if constexpr (requires { value.emplace_back(); }) {
    nlohmann::json list = nlohmann::json::array();
    for (auto& item : value) list.push_back(to_value(item));
    return list;
  } else {
    nlohmann::json object;
    fields(value, [&](const char* key, auto& member) { object[key] = to_value(member); });
    return object;
  }
}

/// A member whose key is absent is left as it is, so a file outlives the options that came after it. Throws
/// InputError or nlohmann::json::exception for a value of the wrong kind.
template <typename Value>
void from_value(const nlohmann::json& source, Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    value = parse_name<Value>("a setting", source.get<std::string>());
  } else if constexpr (PlainValue<Value>) {
    require(!std::is_integral_v<Value> || !source.is_number_float(), "a count in its settings is not whole");
    source.get_to(value);
  } else if constexpr (requires { value.has_value(); }) {
    value.reset();
    if (!source.is_null()) from_value(source, value.emplace());
  } else if constexpr (requires { value.emplace_back(); }) {
    value.clear();
    for (const nlohmann::json& item : source) from_value(item, value.emplace_back());
  } else {
    if constexpr (std::is_same_v<Value, Warning>) {
      // Format versions 1 and 2 hold the message alone.
      if (source.is_string()) return void(value = {"model", "", source.get<std::string>()});
    }
    require(source.is_object(), "its settings hold a value of type {} where an object belongs",
            source.type_name());
    fields(value, [&](const char* key, auto& member) {
      if (const auto found = source.find(key); found != source.end()) from_value(*found, member);
    });
  }
}

/// Throws InputError, naming the first option that is not as the file `source` has it.
template <typename Options>
void require_same_options(Options given, Options saved, std::string_view source) {
  const nlohmann::json now = to_value(given), before = to_value(saved);
  for (const auto& [key, value] : now.items())
    require(value == before.at(key), "{} is {}, but {} was begun with {}", key, value.dump(), source,
            before.at(key).dump());
}

}  // namespace credence::detail
