#pragma once

#include <credence/model.hpp>

#include <cstddef>
#include <string>

namespace credence::report {

/// How the model's draws answer a step and small sines, about the log's mean. The step response is drawn at
/// every `stride`-th step. Empty for a model without continuous actions, or whose draws cannot be linearised.
std::string response_section(const Model& model, const Log& log, std::size_t stride,
                             const DrawOptions& draws);

}  // namespace credence::report
