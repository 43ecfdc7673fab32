#pragma once

#include "host/learn/identify/search.hpp"
#include "host/model/state_space/mixture.hpp"

namespace credence::detail {

/// Its noise is the first candidate's held-out error, until calibrated_mixture() has measured it.
Mixture mixture_of(std::span<const Candidate> candidates);

/// The refitted starts as a mixture, with noise such that its 90% bands would have held 90% of what the
/// validated ones missed on held-out rows, less what training on all rows is expected to gain. Where they
/// missed most just where they were least sure, their own variance is scaled up in place of the noise. Past
/// the longest held-out run, the noise grows as the error on the training rows does.
Mixture calibrated_mixture(const Problem& problem, const FinalFits& final_fits, TrajectoryBackend& backend);

}  // namespace credence::detail
