#pragma once

#include <credence/options.hpp>

#include "host/model/network/model.hpp"

namespace credence::detail {

template <typename Value>
bool is_stated(const std::optional<Value>& value) {
  return value.has_value();
}

inline bool is_stated(const Schedule& schedule) {
  return schedule.stated || schedule.kind != Schedule::Kind::bayes;
}

/// Whether a gradient is quiet enough for a preconditioner to gain from it.
inline bool has_low_variance(Estimator estimator) {
  return estimator == Estimator::tangent || estimator == Estimator::pathwise;
}

/// Each row of `tangent` has its own noise, so more rows serve it better than more particles.
inline int default_particles(Estimator estimator) { return estimator == Estimator::tangent ? 2 : 8; }

/// The steps in which these options bring a linear model to rest, and a network near its best score.
std::size_t short_run_steps(const TrainingOptions& training);

/// The stated rate, or the default for weights that will have had so many steps by the end of their run.
/// `length_share`, at most 1, is the run's length beside that of the runs that have settled those weights.
double peak_learning_rate(const TrainingOptions& training, std::size_t steps, double length_share);

/// Fills what `training` leaves out from `base`, except where that would conflict with what it states. The
/// steps belong to one run, and a custom schedule to its caller, so those are never taken.
TrainingOptions inherit(TrainingOptions training, TrainingOptions base);

/// Fills in all but the steps, the learning rate and the temperature. Throws InputError for options that are
/// wrong or in conflict.
TrainingOptions with_defaults(TrainingOptions training, const NetworkModel& model);

}  // namespace credence::detail
