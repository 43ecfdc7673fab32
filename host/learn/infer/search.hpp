#pragma once

#include <vector>

#include "host/learn/infer/ascent.hpp"

namespace credence::detail {

/// The plan that the options ask for.
AscentPlan plan_ascent(const InferOptions& options, Eigen::Index dim, const InferenceBudget& budget);

/// Ascends from several starts, and gives each mode that they find once, the highest first.
/// Throws Error if none finds a finite density.
std::vector<PosteriorMode> search_modes(Target& target, const std::vector<Parameter>& parameters,
                                        const InferOptions& options, const InferenceBudget& budget);

}  // namespace credence::detail
