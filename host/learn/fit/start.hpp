#pragma once

#include <credence/learner.hpp>

#include <optional>
#include <span>

#include "host/learn/checkpoint/checkpoint.hpp"
#include "host/learn/fit/folds.hpp"
#include "host/learn/fit/weight_plan.hpp"
#include "host/model/network/standardise.hpp"

// Where the components of a run begin, and their prior.
namespace credence::detail {

/// The linear component is Bayes's own, whatever the networks' temperature and schedule.
inline constexpr double kLinearTemperature = 1;

/// A checkpoint with its model, standardiser and options, and no components yet. Throws InputError for bad
/// options.
Checkpoint fresh_checkpoint(const ReplayBuffer& data, const FitOptions& options, Scaling scaling);

/// A checkpoint with the start's model, and those of its groups that go on.
Checkpoint continued_checkpoint(const Start& start, const ReplayBuffer& data, const TrainingOptions& training,
                                std::uint64_t seed);

/// Throws InputError unless the model's last fit was on this data. Gives the rows that it was trained on, if
/// they differ.
std::optional<ReplayBuffer> require_same_data(const Posterior& fitted, const ReplayBuffer& data);

/// Independently started components for a group, one for each temperature. Component c starts from the
/// least-squares fit to the training rows of fold c modulo the number of folds, or to all rows if there are
/// none.
TrainedGroup fresh_group(const Checkpoint& checkpoint, std::size_t group, const ReplayBuffer& data,
                         std::span<const Fold> folds, std::span<const double> temperatures, Extent extent);

/// Makes the checkpoint ready to train on all rows, with the choices of its run. A group that has no
/// components gets fresh ones.
void begin_training(Checkpoint& checkpoint, const ReplayBuffer& data, Extent extent);

}  // namespace credence::detail
