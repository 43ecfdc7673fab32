#pragma once

#include "host/learn/estimator/trainer.hpp"
#include "host/model/network/state.hpp"

namespace credence::detail {

/// A model without hidden layers can fit its first rows so closely that its noise, its σ and its steps are
/// all far too small for later ones, and the scatter of Eq. (6) then hides the way to them. For each output
/// that misses `rows` by far more than its steps allow for, this scales all three up to the miss.
void rescale_linear(const EncodedRows& rows, Group& linear, TrainerState& trainer);

}  // namespace credence::detail
