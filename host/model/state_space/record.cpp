#include "host/model/state_space/record.hpp"

#include <credence/limits.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "host/base/statistics.hpp"
#include "host/base/turns.hpp"
#include "host/log/columns.hpp"
#include "host/log/episodes.hpp"
#include "kernels/common/require.hpp"
#include "kernels/common/thread_pool.hpp"

namespace credence::detail {

namespace {

/// A value that is this many standard deviations out cannot be simulated in single precision.
constexpr double kFarthestValue = 1e12;

void check_log(const Log& log) {
  require(!log.columns.is_regression() && !log.obs.empty(),
          "a simulation model needs observations in order of time, and this data has none");
  check_rows(log);
}

/// Of `term(value)` over the values that are there.
double mean_where_logged(const Signal& signal, const std::string& name, const auto& term) {
  stop_if_told();
  double sum = 0, count = 0;
  for (const double value : signal) {
    if (std::isnan(value)) continue;
    sum += term(value);
    ++count;
  }
  require(count > 0, "'{}' has no value in any row", name);
  return sum / count;
}

struct Spread {
  double mean, sd;
};

/// A constant signal is scaled by its own size, so that another value of it is far out in any unit.
Spread spread_of(const Signal& signal, const std::string& name) {
  constexpr double kRounding = 1e-12;  // of the mean: what summing leaves of a constant's sd
  const double mean = mean_where_logged(signal, name, [](double value) { return value; });
  const double sd =
      std::sqrt(mean_where_logged(signal, name, [&](double value) { return std::pow(value - mean, 2); }));
  require(std::isfinite(sd), "the values of '{}' are too large to square", name);
  return {mean, sd > kRounding * std::abs(mean) ? sd : mean != 0 ? std::abs(mean) : 1};
}

/// The mean is in the signal's unit, of which `radian` make a radian, and the sd is in radians.
Spread circular_spread_of(const Signal& signal, const std::string& name, double radian) {
  constexpr double kLeastSd = 1e-3;
  const double mean =
      std::atan2(mean_where_logged(signal, name, [&](double a) { return std::sin(a / radian); }),
                 mean_where_logged(signal, name, [&](double a) { return std::cos(a / radian); }));
  const double variance = mean_where_logged(
      signal, name, [&](double a) { return std::pow(nearest_turn(a / radian - mean, 0), 2); });
  return {mean * radian, std::clamp(std::sqrt(variance), kLeastSd, 1.0)};
}

/// The furthest that an episode's stamps lie from an even grid, in its steps.
double unevenness(const Signal& time, const Stretch& episode) {
  const double even = (time[episode.end - 1] - time[episode.begin]) / static_cast<double>(episode.rows() - 1);
  double most = 0;
  for (std::size_t row = episode.begin + 1; row < episode.end; ++row)
    most = std::max(
        most, std::abs((time[row] - time[episode.begin]) / even - static_cast<double>(row - episode.begin)));
  return most;
}

/// Stamps that stray less than this from an even grid were only rounded.
constexpr double kRoundedStamps = 0.02;

/// Whether the stamps stray from an even grid in a way that the observations ignore, as when rows are stamped
/// on arrival. A row that is truly late lies nearer to the next one, and further from the mean of its
/// neighbours.
bool ignores_its_stamps(const Log& log) {
  constexpr double kLeastEvidence = 4;
  bool is_uneven = false;
  for (const Stretch& episode : log.episodes) is_uneven |= unevenness(log.time, episode) > kRoundedStamps;
  for (std::size_t j = 0; is_uneven && j < log.obs.size(); ++j) {
    const Signal &y = log.obs[j], &time = log.time;
    double sum = 0, squares = 0;
    for (const Stretch& episode : log.episodes) {
      for (std::size_t row = episode.begin + 1; row + 1 < episode.end; ++row) {
        const double lateness = (time[row] - time[row - 1]) / (time[row + 1] - time[row - 1]) - 0.5;
        const double product =
            lateness * (y[row + 1] - y[row - 1]) * (y[row] - (y[row - 1] + y[row + 1]) / 2);
        if (!std::isnan(product)) sum += product, squares += product * product;
      }
    }
    if (sum > kLeastEvidence * std::sqrt(squares)) return false;
  }
  return is_uneven;
}

/// The time from each row of an episode to the next.
std::vector<double> time_steps(const Log& log, const Stretch& episode, bool evens_clock) {
  const Signal& time = log.time;
  std::vector<double> steps;
  for (std::size_t row = episode.begin + 1; row < episode.end; ++row)
    steps.push_back(time[row] - time[row - 1]);
  if (repairs(log.columns, "clock") && unevenness(time, episode) < (evens_clock ? 0.5 : kRoundedStamps))
    std::ranges::fill(steps,
                      (time[episode.end - 1] - time[episode.begin]) / static_cast<double>(steps.size()));
  return steps;
}

double usual_time_step(const Log& log, bool evens_clock) {
  std::vector<double> steps;
  for (const Stretch& episode : log.episodes) {
    const std::vector<double> more = time_steps(log, episode, evens_clock);
    steps.insert(steps.end(), more.begin(), more.end());
  }
  require(!steps.empty(), "no episode has more than one row");
  return median(steps);
}

float in_model_units(double value, double shift, double scale, const std::string& name) {
  const double scaled = (value - shift) / scale;
  require(!(std::abs(scaled) > kFarthestValue), "'{}' is {}, which is too far from the training data", name,
          value);
  return static_cast<float>(scaled);
}

Signal indicator(Signal choices, int choice) {
  for (double& value : choices) value = std::isnan(value) ? value : value == choice ? 1 : 0;
  return choices;
}

void write_inputs(const Log& log, const Units& units, const Stretch& episode, Record& record) {
  for (int i = 0; i < record.ports.inputs; ++i) {
    stop_if_told();
    const std::size_t column = units.choices > 0 ? 0 : i;
    const Signal& signal = log.action[column];
    std::size_t first = episode.begin;
    while (first < episode.end && std::isnan(signal[first])) ++first;
    require(first < episode.end || episode.rows() == 1, "'{}' has no value in the episode of rows {} to {}",
            log.columns.action[column], episode.begin, episode.end - 1);
    double held = first < episode.end ? signal[first] : units.input_shift[i];
    for (std::size_t row = episode.begin; row < episode.end; ++row) {
      if (!std::isnan(signal[row])) held = signal[row];
      record.values[row * record.ports.row_size() + i] =
          in_model_units(units.choices == 0 ? held
                         : held == i + 1    ? 1
                                            : 0,
                         units.input_shift[i], units.input_scale[i], log.columns.action[column]);
    }
  }
}

void write_outputs(const Log& log, const Units& units, const Stretch& episode, Record& record) {
  for (int j = 0; j < record.ports.outputs; ++j) {
    stop_if_told();
    const int column = units.obs_of_output[j];
    double last = units.output_shift[j];
    for (std::size_t row = episode.begin; row < episode.end; ++row) {
      double value = log.obs[column][row];
      if (j < units.angles && !std::isnan(value))
        last = value = nearest_turn(value, last, units.output_scale[j]);
      record.values[row * record.ports.row_size() + record.ports.inputs + j] =
          in_model_units(value, units.output_shift[j], units.output_scale[j], log.columns.obs[column]);
    }
  }
}

Record in_parts(Record record, const Units& units) {
  std::size_t count = 0;
  for (std::size_t row = 0; row < record.rows(); ++row) count += units.parts(record.pace(row));
  if (count == record.rows()) return record;
  require(count <= limits::kRows, "the log spans {} of the model's time steps; the limit is {}", count,
          limits::kRows);
  Record cut{.ports = record.ports, .flows = record.flows};
  const StateSpace& ports = record.ports;
  for (const Stretch& episode : record.episodes) {
    const std::size_t begin = cut.rows();
    for (std::size_t row = episode.begin; row < episode.end; ++row) {
      const int parts = units.parts(record.pace(row));
      cut.first_parts.push_back(cut.rows());
      for (int part = 0; part < parts; ++part) {
        for (int i = 0; i < ports.inputs; ++i) cut.values.push_back(record.input(row, i));
        for (int j = 0; j < ports.outputs; ++j) cut.values.push_back(part == 0 ? record.output(row, j) : NAN);
        cut.values.push_back(record.pace(row) / static_cast<float>(parts));
      }
    }
    cut.episodes.push_back({begin, cut.rows()});
  }
  return cut;
}

}  // namespace

Units measure_units(const Log& log, std::span<const std::string> radians,
                    std::span<const std::string> degrees) {
  check_log(log);
  std::vector<std::string> angles(radians.begin(), radians.end());
  angles.insert(angles.end(), degrees.begin(), degrees.end());
  const std::vector<std::string>& names = log.columns.obs;
  for (const std::string& angle : angles) {
    require(std::ranges::count(names, angle) > 0, "the angle '{}' is not one of the observations", angle);
    require(std::ranges::count(angles, angle) == 1, "'{}' is named as an angle twice", angle);
  }
  Units units;
  for (const bool as_angle : {true, false}) {
    for (int c = 0; c < std::ssize(names); ++c) {
      if ((std::ranges::count(angles, names[c]) > 0) != as_angle) continue;
      const double radian = std::ranges::count(degrees, names[c]) > 0 ? 180 / std::numbers::pi : 1;
      const Spread spread =
          as_angle ? circular_spread_of(log.obs[c], names[c], radian) : spread_of(log.obs[c], names[c]);
      units.obs_of_output.push_back(c);
      units.angles += as_angle ? 1 : 0;
      units.output_shift.push_back(spread.mean);
      units.output_scale.push_back(as_angle ? radian : spread.sd);
      units.output_sd.push_back(as_angle ? spread.sd : 1);
    }
  }
  if (log.columns.action_choices > 2) units.choices = log.columns.action_choices;
  for (int i = 0; i < (units.choices > 0 ? units.choices - 1 : std::ssize(log.action)); ++i) {
    const Spread spread = units.choices > 0
                              ? spread_of(indicator(log.action[0], i + 1), log.columns.action[0])
                              : spread_of(log.action[i], log.columns.action[i]);
    units.input_shift.push_back(spread.mean);
    units.input_scale.push_back(spread.sd);
  }
  units.flows = true;
  units.evens_clock = !log.time.empty() && ignores_its_stamps(log);
  if (!log.time.empty()) units.usual_dt = usual_time_step(log, units.evens_clock);
  return units;
}

Record make_record(const Log& log, const Units& units) {
  check_log(log);
  Record record{.ports = units.shape(0, 0), .episodes = log.episodes, .flows = units.flows};
  require(std::ssize(log.obs) == record.ports.outputs && log.action.size() == units.actions(),
          "the data has {} observations and {} actions, but the model has {} and {}", log.obs.size(),
          log.action.size(), record.ports.outputs, units.actions());
  record.values.assign(log.rows() * record.ports.row_size(), 1);
  for (const Stretch& episode : log.episodes) {
    write_inputs(log, units, episode, record);
    write_outputs(log, units, episode, record);
    if (units.usual_dt == 0 || log.time.empty()) continue;
    std::size_t row = episode.begin;
    for (const double step : time_steps(log, episode, units.evens_clock)) {
      record.values[++row * record.ports.row_size() - 1] =
          in_model_units(units.pace(step), 0, 1, "the time step");
    }
  }
  return in_parts(std::move(record), units);
}

bool Record::is_logged(std::size_t row) const {
  for (int j = 0; j < ports.outputs; ++j) {
    if (!std::isnan(output(row, j))) return true;
  }
  return false;
}

Record delayed(Record record, std::span<const int> delays) {
  for (int i = 0; i < std::ssize(delays); ++i) {
    stop_if_told();
    for (const Stretch& episode : record.episodes) {
      DelayLine line;
      std::vector<double> cells(delays[i], record.input(episode.begin, i));
      for (std::size_t row = episode.begin; row < episode.end && delays[i] > 0; ++row) {
        record.values[row * record.ports.row_size() + i] =
            static_cast<float>(line.pass(cells, record.input(row, i), record.flows ? record.pace(row) : 1));
      }
    }
  }
  return record;
}

std::vector<double> interpolated_output(const Record& record, int output) {
  stop_if_told();
  std::vector<double> values(record.rows());
  for (const Stretch& episode : record.episodes) {
    std::size_t next = episode.begin;  // the first row without a value yet
    for (std::size_t row = episode.begin; row < episode.end; ++row) {
      const double value = record.output(row, output);
      if (std::isnan(value)) continue;
      const double before = next == episode.begin ? value : values[next - 1];
      for (std::size_t gap = next; gap <= row; ++gap) {
        values[gap] = std::lerp(before, value, (gap + 1.0 - next) / (row + 1.0 - next));
      }
      next = row + 1;
    }
    if (next > episode.begin) std::fill(values.data() + next, values.data() + episode.end, values[next - 1]);
  }
  return values;
}

}  // namespace credence::detail
