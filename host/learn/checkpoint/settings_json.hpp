#pragma once

#include <array>
#include <string>

#include "host/learn/checkpoint/checkpoint.hpp"

// The part of a model file that is not a tensor.
namespace credence::detail {

/// By GroupIndex.
inline constexpr std::array kGroupNames{"networks", "linear"};

/// Throws InputError for a column name that JSON cannot hold.
std::string write_settings(const Checkpoint& checkpoint);

/// A checkpoint whose tensors are still to be filled. Throws InputError for settings that make no model.
Checkpoint read_settings(const std::string& text);

}  // namespace credence::detail
