#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "host/model/network/model.hpp"

// Correlation is measured on ranks (where a target falls in its predictive distribution, from 0 to 1), which
// unlike residuals have no outliers to rule the sum.
namespace credence::detail {

struct ResidualCorrelation {
  std::vector<double> by_output;  ///< of successive rows
  std::string warning;            ///< empty unless one is large enough to matter over many steps
};

/// `ranks` is rows × outputs, for the listed rows of the data.
ResidualCorrelation correlate_residuals(const NetworkModel& model, const ReplayBuffer& data,
                                        std::span<const std::uint32_t> rows, std::span<const float> ranks);

}  // namespace credence::detail
