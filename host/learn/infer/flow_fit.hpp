#pragma once

#include "host/learn/infer/approximation.hpp"
#include "host/learn/infer/ascent.hpp"

namespace credence::detail {

/// Puts a flow under the one Gaussian of q, and trains it by Eq. (6) until the ELBO stops rising.
AscentStatus fit_flow(Target& target, Approximation& q, const InferOptions& options,
                      const InferenceBudget& budget);

}  // namespace credence::detail
