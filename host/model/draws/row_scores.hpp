#pragma once

#include <credence/evaluate.hpp>

#include <cstdint>
#include <span>
#include <vector>

#include "host/model/network/state.hpp"

// One-step scores, which a fit needs for its own choices.
namespace credence::detail {

struct RowScores : Evaluation {
  std::vector<double> coverage_by_output;  ///< of the central 90% intervals
};

/// `evaluate` on some rows of the data, which rise, with the components mixed in the given shares.
RowScores score_rows(const PosteriorState& state, std::span<const double> shares, const ReplayBuffer& data,
                     std::span<const std::uint32_t> rows, const DrawOptions& options);

}  // namespace credence::detail
