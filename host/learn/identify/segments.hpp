#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "host/model/state_space/record.hpp"
#include "kernels/trajectory.hpp"

// Which rows are fitted, which are held out, and how they are cut into segments.
namespace credence::detail {

/// Each fold holds out another fifth of the log.
inline constexpr int kFolds = 5;

/// The rows from which a state is estimated: limits::kWarmUp, or fewer for a short log or short episodes.
int choose_warm_up(const Record& record);

/// Holds out blocks of successive rows that are spread over the log. Each has a whole warm-up of its episode
/// before it.
Split split_record(const Record& record, int warm_up, int fold);

/// How to cut stretches into segments.
struct Cut {
  int warm_up = 1;
  std::size_t length = 1;     ///< scored rows of a segment, at most
  std::size_t most_rows = 0;  ///< beyond this, an even sample of the segments is taken
  /// Where there are fewer, the stretches are cut again at other places, up to four times over.
  std::size_t wanted_segments = 1;
  std::size_t least_sampled = 16;  ///< segments that a sample keeps, however long they are
};

struct Segments {
  std::vector<Segment> list;  ///< longest first
  double overlap = 1;         ///< how many of them hold a row that any holds
  std::vector<double> cells;  ///< by output
};

/// Each segment's warm-up ends on a row with a logged output.
Segments cut_segments(const Record& record, std::span<const Stretch> stretches, const Cut& cut);

/// Those at these places, which are in order.
Segments some_segments(const Record& record, const Segments& all, std::span<const std::size_t> places,
                       int warm_up);

}  // namespace credence::detail
