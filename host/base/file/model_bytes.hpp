#pragma once

#include <string>
#include <string_view>

namespace credence {

class Model;
class Posterior;
class StateSpaceModel;

// The contents of a model file, for a model that travels without one.
namespace detail {

std::string to_bytes(const Model& model);

/// These throw InputError as `load` does.
Posterior posterior_from(std::string_view bytes);
StateSpaceModel state_space_model_from(std::string_view bytes);

}  // namespace detail

}  // namespace credence
