#pragma once

#include <cmath>
#include <concepts>
#include <string>

#include "host/base/file/archive.hpp"
#include "host/base/options/json.hpp"
#include "host/model/simulator/whitening.hpp"

// Structs with arrays, in an archive. Their keys are listed as in host/base/options/json.hpp. An array of
// reals becomes a tensor that is named by its path, such as "calibration.noise.widening", and the rest is
// JSON.
namespace credence::detail {

void fields(calibration::Autoregression& model, const auto& field) {
  field("coefficients", model.coefficients);
  field("sd", model.sd);
}

void fields(calibration::Coupling& coupling, const auto& field) {
  field("lags", coupling.lags);
  field("coefficients", coupling.coefficients);
  field("sd", coupling.sd);
}

void fields(calibration::Noise& noise, const auto& field) {
  field("outputs", noise.outputs);
  field("widening", noise.widening);
  field("couplings", noise.couplings);
  field("correlation", noise.correlation);
}

/// The fields that `list(field)` names, as one struct.
template <typename List>
struct Listed {
  List list;
};

template <typename List>
void fields(Listed<List>& listed, const auto& field) {
  listed.list(field);
}

template <typename Value>
nlohmann::json store(Archive& archive, const std::string& path, Value& value) {
  nlohmann::json json;
  if constexpr (std::same_as<Value, std::vector<double>>) {
    archive.tensors[path] = {{value.size()}, value};
  } else if constexpr (requires { value.cols(); }) {
    archive.tensors[path] = {{static_cast<std::size_t>(value.cols()), static_cast<std::size_t>(value.rows())},
                             std::vector<double>(value.data(), value.data() + value.size())};
  } else if constexpr (std::is_arithmetic_v<Value> || std::same_as<Value, std::string> ||
                       requires { typename Value::mapped_type; }) {
    json = value;
  } else if constexpr (requires { value.has_value(); }) {
    if (value) json = store(archive, path, *value);
  } else if constexpr (requires { value.emplace_back(); }) {
    json = nlohmann::json::array();
    for (auto& item : value) json.push_back(store(archive, fmt::format("{}.{}", path, json.size()), item));
  } else {
    fields(value,
           [&](const char* key, auto& member) { json[key] = store(archive, path + '.' + key, member); });
  }
  return json;
}

/// Throws InputError or nlohmann::json::exception for what `store` did not write.
template <typename Value>
void fetch(const Archive& archive, const std::string& path, const nlohmann::json& json, Value& value) {
  if constexpr (std::same_as<Value, std::vector<double>> || requires { value.cols(); }) {
    const auto found = archive.tensors.find(path);
    require(found != archive.tensors.end() && found->second.values.index() == 1, "it has no F64 tensor '{}'",
            path);
    const std::vector<double>& values = std::get<1>(found->second.values);
    if constexpr (requires { value.cols(); }) {
      const std::vector<std::size_t>& shape = found->second.shape;
      require(shape.size() == 2 && (shape[0] == 1 || !Value::IsVectorAtCompileTime),
              "its tensor '{}' has the wrong shape", path);
      value = Eigen::Map<const Matrix>(values.data(), shape[1], shape[0]);
    } else {
      value = values;
    }
  } else if constexpr (std::same_as<Value, double>) {
    value = json.is_null() ? NAN : json.get<double>();
  } else if constexpr (std::is_arithmetic_v<Value> || std::same_as<Value, std::string>) {
    from_value(json, value);
  } else if constexpr (requires { typename Value::mapped_type; }) {
    json.get_to(value);
  } else if constexpr (requires { value.has_value(); }) {
    value.reset();
    if (!json.is_null()) fetch(archive, path, json, value.emplace());
  } else if constexpr (requires { value.emplace_back(); }) {
    value.assign(json.size(), {});
    for (std::size_t i = 0; i < value.size(); ++i)
      fetch(archive, fmt::format("{}.{}", path, i), json.at(i), value[i]);
  } else {
    fields(value,
           [&](const char* key, auto& member) { fetch(archive, path + '.' + key, json.at(key), member); });
  }
}

/// Under the metadata key `name`, with which its tensors' names begin.
void store_as(Archive& archive, const std::string& name, auto&& value) {
  archive.metadata[name] =
      store(archive, name, value).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void fetch_from(const Archive& archive, const std::string& name, auto&& value) try {
  fetch(archive, name, nlohmann::json::parse(archive.metadata.at(name)), value);
} catch (const nlohmann::json::exception& error) {
  throw InputError(fmt::format("its settings cannot be read: {}", error.what()));
}

}  // namespace credence::detail
