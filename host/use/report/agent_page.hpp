#pragma once

#include <string_view>
#include <vector>

#include "host/use/report/chart.hpp"

namespace credence::report {

/// An agent's return in each episode.
Chart learning_chart(std::string_view environment, const std::vector<double>& returns);

}  // namespace credence::report
