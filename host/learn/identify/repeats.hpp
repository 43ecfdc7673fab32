#pragma once

#include <vector>

#include "host/model/state_space/record.hpp"

namespace credence::detail {

/// Of an episode that is too short to be compared with the others.
inline constexpr int kNoMotion = -1;

/// The motion that each episode makes, numbered from 0, where a log repeats a few motions, as one does whose
/// controller follows the same references again. It is empty for any other log, and where the motions are so
/// few that the others could not stand in for one.
std::vector<int> repeated_motions(const Record& record, int warm_up);

}  // namespace credence::detail
