#pragma once

#include <credence/warning.hpp>

#include <credence/options.hpp>

#include <string>
#include <vector>

#include "host/model/network/model.hpp"

// Warnings about a fit that will run, but could be better.
namespace credence::detail {

/// Says when a network is so wide that another estimator would serve much better.
void advise_on_width(const Network& network, const TrainingOptions& training, std::vector<Warning>& warnings);

/// Says when new data lies far outside the range that fixed the standardiser.
void advise_on_range(const NetworkModel& model, const ReplayBuffer& data, std::vector<Warning>& warnings);

}  // namespace credence::detail
