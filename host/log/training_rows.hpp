#pragma once

#include <credence/log.hpp>

#include <optional>
#include <vector>

#include "host/log/saturation.hpp"

// What every model's training does to its data, whether or not a reader has checked it: counters run on, and
// a value at the end of a sensor's range is not taken for a measurement.
namespace credence::detail {

/// By observation, what the columns say.
std::vector<Saturation> clips_of(const Columns& columns);

/// Does that to one row after another, by what the columns already say.
class RowFilter {
 public:
  explicit RowFilter(const Columns& columns);

  [[nodiscard]] bool is_idle() const { return sensors_.empty(); }
  /// The row, valid until the next call, or nothing if it has a clipped value.
  std::optional<Row> operator()(Row row, bool goes_on);

 private:
  struct Sensor {
    std::size_t obs;
    std::optional<double> modulus;
    Saturation clip;
  };

  std::vector<Sensor> sensors_;
  std::vector<double> obs_, next_obs_;
};

/// The same for a whole buffer, under those columns. Nothing if the filter is idle.
std::optional<ReplayBuffer> filtered_rows(const ReplayBuffer& data, const Columns& columns);

/// The transitions without a clipped value, under a model's columns, to which it adds what the data knows and
/// shows of its sensors. Nothing if that is `data` as it is. Throws InputError if no row has a successor of
/// its own.
std::optional<ReplayBuffer> training_rows(const ReplayBuffer& data, Columns model);

/// The log with its clipped values missing, and its columns saying where. Nothing if that is `log` as it is.
std::optional<Log> training_log(const Log& log, const Columns& model);

Columns with_clips(Columns columns, const RangeEnds& ends);
void warn_of_clips(const Columns& columns, std::vector<Warning>& warnings);

}  // namespace credence::detail
