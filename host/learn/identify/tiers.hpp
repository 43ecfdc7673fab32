#pragma once

#include <vector>

#include "host/base/algebra/dense.hpp"

namespace credence::detail {

/// Groups segments that a model misses alike. `variances` is outputs × segments, and positive. Returns each
/// group's segments, in order. No group is empty, and few segments make one.
std::vector<std::vector<std::size_t>> tiers_of(const Matrix& variances);

}  // namespace credence::detail
