#pragma once

#include <span>
#include <vector>

#include "host/learn/fit/training.hpp"

namespace credence::detail {

/// Nats a row that a longer run, a wider network or a linear component must gain to be worth having.
inline constexpr double kLeastGain = 0.015;

/// How well one network for each fold predicts that fold's held-out rows, in nats a row and network units.
struct HeldOutScore {
  double log_likelihood = 0;   ///< −∞ if a network has diverged
  double linear_share = 0;     ///< with which that is the highest
  std::vector<double> blocks;  ///< the same, on runs of neighbouring rows
};

/// Component c has trained on fold c modulo their number. Gives one score for each set of components.
std::vector<HeldOutScore> score_held_out(Training& training, const ReplayBuffer& data,
                                         std::span<const Fold> folds);

/// The share of held-out values that one set of components has inside its central 90% intervals.
double held_out_coverage(Training& training, const ReplayBuffer& data, std::span<const Fold> folds,
                         std::size_t set);

/// The standard error of the difference of two scores. Neighbouring rows are correlated, so it is taken from
/// the differences of their blocks.
double standard_error(std::span<const double> blocks, std::span<const double> other_blocks);

}  // namespace credence::detail
