#pragma once

#include <credence/log.hpp>

#include <cstddef>
#include <optional>
#include <vector>

// Where an observation's values pile up at their highest or lowest. A tank overflows and a joint meets its
// stop: the system itself goes no further. A sensor reaches the end of its range: the system goes on unseen.
namespace credence::detail {

/// Where an observation stops, in the data's units.
struct Saturation {
  std::optional<double> low, high;
};

/// Each is by observation.
struct RangeEnds {
  std::vector<Saturation> walls;  ///< where the log shows that the system stops
  std::vector<Saturation> clips;  ///< where the sensor does
};

RangeEnds find_range_ends(const Log& log);
/// `columns` stand for those of the data.
RangeEnds find_range_ends(const ReplayBuffer& data, const Columns& columns);

}  // namespace credence::detail
