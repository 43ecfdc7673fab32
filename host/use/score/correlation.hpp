#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace credence::detail {

/// The correlation of `later[t]` with `earlier[t − lag]`, for each lag from 0 to `lags`. NaN is left out.
std::vector<double> lagged_correlation(std::span<const double> later, std::span<const double> earlier,
                                       std::size_t lags);

}  // namespace credence::detail
