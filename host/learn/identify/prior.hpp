#pragma once

#include <span>
#include <vector>

#include "host/learn/identify/candidate.hpp"

namespace credence::detail {

/// The precision of each weight's prior about its mean. The prior is Student's t, and this is the Gaussian
/// that touches it at `theta`: its tails let a few weights grow far, as dry friction or a hard stop needs.
/// After centre_unit_prior(), a feature that no hidden unit uses, or a result that uses none,
/// has its scale shrunk, which takes it out of the model.
std::vector<double> prior_precision(const Candidate& candidate, std::span<const double> theta);

/// The diagonal that Levenberg-Marquardt's damping multiplies: the shape of the trust region. It is the
/// prior's, but narrower for the outputs' rows: in a log that is sampled fast, the observer amplifies a step
/// in those weights a thousandfold.
std::vector<double> damping_scale(const Candidate& candidate, std::span<const double> theta);

/// A new unit is silent, so the data says nothing of its weights, and the prior holds them where they were
/// drawn. This centres the prior on 0, once the units have had time to find a use.
void centre_unit_prior(Candidate& candidate);

}  // namespace credence::detail
