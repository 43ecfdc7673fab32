#pragma once

#include <credence/log.hpp>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "host/log/split.hpp"
#include "kernels/common/state_space.hpp"
#include "kernels/trajectory.hpp"

namespace credence::detail {

/// The stage between a log's units and a model's, in which a value is (logged − shift) / scale. An angle is
/// in radians about its circular mean.
struct Units {
  std::vector<int> obs_of_output;  ///< the model's outputs are the angles, and then the other observations
  int angles = 0;
  std::vector<double> input_shift, input_scale;
  std::vector<double> output_shift, output_scale;
  std::vector<double> output_sd;  ///< in the model's units: 1, or less for an angle that moves little
  double usual_dt = 0;            ///< 0 without a clock

  bool operator==(const Units&) const = default;
  [[nodiscard]] double to_model(int output, double logged) const {
    return (logged - output_shift[output]) / output_scale[output];
  }
  [[nodiscard]] double to_log(int output, double value) const {
    return value * output_scale[output] + output_shift[output];
  }
  [[nodiscard]] StateSpace shape(int states, int hidden) const {
    return {states, static_cast<int>(input_shift.size()), static_cast<int>(output_shift.size()), hidden,
            angles};
  }
};

/// Throws InputError for a log that is malformed or has a column without values, or for an unknown angle.
Units measure_units(const Log& log, std::span<const std::string> radians,
                    std::span<const std::string> degrees);

/// A log as the trajectory kernels store it. Angles run on without wrapping, and a missing input is held.
struct Record {
  StateSpace ports;  ///< without states or hidden units
  std::vector<float> values;
  std::vector<Stretch> episodes;

  [[nodiscard]] std::size_t rows() const { return values.size() / ports.row_size(); }
  [[nodiscard]] float input(std::size_t row, int i) const { return values[row * ports.row_size() + i]; }
  [[nodiscard]] float output(std::size_t row, int j) const { return input(row, ports.inputs + j); }
  [[nodiscard]] float pace(std::size_t row) const { return output(row, ports.outputs); }
  /// Whether the row has any output.
  [[nodiscard]] bool is_logged(std::size_t row) const;
};

/// Throws InputError for a log that is malformed or does not have the columns that `units` has.
Record make_record(const Log& log, const Units& units);

/// The record with each input acting that many rows later. Before an episode, its first input is taken to
/// hold.
Record delayed(Record record, std::span<const int> delays);

/// One output in every row, with straight lines across what is missing, and 0 in an episode that has none.
std::vector<double> interpolated_output(const Record& record, int output);

/// Calls `visit(segment, step, row, place)` for each scored row, where `place` counts them as a trace does.
void for_each_scored_row(std::span<const Segment> segments, int warm_up, const auto& visit) {
  std::size_t place = 0;
  for (const Segment& segment : segments) {
    for (std::size_t step = 0; step < segment.rows; ++step)
      visit(segment, step, segment.first + warm_up + step, place++);
  }
}

}  // namespace credence::detail
