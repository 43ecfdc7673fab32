#pragma once

#include <credence/infer.hpp>

#include <span>

// q lives on an unconstrained scale u: θ is u itself, an end ± e^u, or a logistic between two ends.
namespace credence::detail {

/// Throws InputError for names that are empty or repeat, an empty interval, or a guess outside it.
void check_parameters(std::span<const Parameter> parameters);

/// θ, finite and strictly inside its interval whatever u is.
double constrain(const Parameter& parameter, double u);

/// log |dθ/du|.
double log_jacobian(const Parameter& parameter, double u);

/// Where the search for one parameter begins, on the unconstrained scale.
struct Origin {
  double mean = 0;
  double sd = 1;
};

Origin origin_of(const Parameter& parameter);

}  // namespace credence::detail
