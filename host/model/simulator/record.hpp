#pragma once

#include <credence/calibrate.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "host/base/algebra/dense.hpp"

namespace credence::calibration {

using detail::Matrix;
using detail::multiply;
using detail::Vector;
using Eigen::Index;

/// A log as a simulator needs it. A column of a matrix is a row of the log.
struct Record {
  Columns columns;
  Matrix obs;      ///< NaN where a cell is missing
  Matrix actions;  ///< a missing one keeps its last value
  Vector time;     ///< since the episode began
  std::vector<Log::Episode> episodes;
  Vector spread;        ///< by observation: its standard deviation, or 1 if it is constant
  Vector radian;        ///< by observation: its units in a radian, or 0 if it is no angle
  Vector state_spread;  ///< of the prior of each state; empty: it follows from these rows

  /// a − b for this observation: of angles, the short way round.
  [[nodiscard]] double difference(Index output, double a, double b) const;
  [[nodiscard]] std::size_t longest_episode() const;
};

/// The standard deviation of the values that are not NaN, or 1 if they do not vary.
double spread_of(const Vector& values);
/// By observation, as a Record has it.
Vector radians_of(const Columns& columns, const CalibrateOptions& options);

/// The rows alone, with a step of `dt` where there is no clock. Throws InputError if they cannot be
/// simulated.
Record rows_of(const Log& log, double dt);
/// Throws InputError for a log that cannot be simulated or scored.
Record make_record(const Log& log, const CalibrateOptions& options);

/// The first `rows` of one episode, as a record of their own.
Record excerpt(const Record& record, const Log::Episode& episode, std::size_t rows);

/// Rows that are simulated in one run.
struct Segment {
  Index begin = 0;  ///< in the record
  Index rows = 0;
  std::size_t episode = 0;
  Index first_cell = 0;  ///< in a vector of the segments' outputs, one after another and row-major
};

/// A record cut into segments.
struct Layout {
  Index outputs = 0;
  std::vector<Segment> segments;
  Vector logged;  ///< by cell
  /// By observation, the cells that were logged, in series that no restart or long gap breaks.
  std::vector<std::vector<std::vector<Index>>> series;
  std::vector<Index> previous;  ///< by cell: the latest logged one of its series in an earlier row, or −1

  [[nodiscard]] Index cells() const { return logged.size(); }
  [[nodiscard]] Index size() const { return std::ssize(segments); }
  [[nodiscard]] Index samples(Index output) const;
  /// One segment's rows of a matrix whose rows are cells.
  template <typename Cells>
  [[nodiscard]] auto of(Cells& values, Index segment) const {
    return values.middleRows(segments[segment].first_cell, segments[segment].rows * outputs);
  }
};

/// Of segments in the order of their rows, whose `first_cell` it fills in.
Layout layout_of(const Record& record, std::vector<Segment> segments);

/// Segments of about `length` rows. Without `restarts`, only the first of each episode. If they hold more
/// than `most_rows`, only some are kept, spread over the record.
Layout cut(const Record& record, std::size_t length, bool restarts, std::size_t most_rows = SIZE_MAX);

/// Values by cell as the record's rows × observations, with NaN in the rows of no segment.
std::vector<double> by_row(const Record& record, const Layout& layout, const Vector& cells);

/// Whether the log tells nothing of it directly.
inline bool is_hidden(const SimulatorState& state) {
  return state.measured_by.empty() && state.rate_of.empty();
}

/// What is believed of the state at each segment's first row, before any simulation: states × segments.
struct StatePrior {
  Matrix guess;
  Vector spread, low, high;
};

/// With `delayed`, the actions from before the episode began are states too, after the simulator's own.
StatePrior state_prior(const Record& record, const Layout& layout, const std::vector<SimulatorState>& states,
                       bool delayed);

}  // namespace credence::calibration
