#pragma once

#include <credence/evaluate.hpp>

#include <cstddef>
#include <string>
#include <vector>

namespace credence::report {

/// What followed `steps` rows from `start`: steps × outputs, row-major. Angles run on from the first
/// observation without wrapping, as they do in a rollout.
std::vector<double> logged_outputs(const Posterior& model, const ReplayBuffer& data, std::size_t start,
                                   int steps);

/// The same for a state-space model's fan, with NaN where nothing was logged.
std::vector<double> logged_outputs(const StateSpaceModel& model, const Log& log, const Fan& fan);

/// A warning about a fan that has run away.
std::string describe_runaway(const Fan& fan, const Columns& columns);

}  // namespace credence::report
