#pragma once

#include <vector>

#include "host/model/state_space/record.hpp"

namespace credence::detail {

/// Of a change's variance: the most that the other outputs may leave of a position's, and the most that a
/// position may explain of any.
inline constexpr double kNegligibleChange = 0.1;

/// The outputs that only add up others, and on which no change depends: a vehicle's place, or the distance
/// that a wheel has gone. The others may be turned by an angle first, as a speed is by a heading.
std::vector<int> find_positions(const Record& record);

}  // namespace credence::detail
