#include "host/learn/identify/record_reach.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "host/model/measure_reach.hpp"

namespace credence::detail {

namespace {

/// Of an action that the log never moved by itself, in outputs' sds for each of its own. A tight loop holds
/// its outputs still, so their spread is no measure of what the action could do.
constexpr double kUnknownGain = 30;
/// Hidden units have learned how the plant bends, and their own posterior widens beyond the log.
constexpr double kWeightBesideUnits = 0.5;
/// Time constants that a log must hold to show where an output stays.
constexpr double kSettlings = 10;

/// An output's mean square change over so many rows, and 0 where the log has no such pair.
double squared_change(const Record& record, int output, std::size_t lag) {
  double sum = 0, pairs = 0;
  for (const Stretch& episode : record.episodes) {
    for (std::size_t row = episode.begin + lag; row < episode.end; ++row) {
      const double change = record.output(row, output) - record.output(row - lag, output);
      if (!std::isnan(change)) sum += change * change, ++pairs;
    }
  }
  return sum / std::max(pairs, 1.0);
}

/// The share of its sd by which an output moves in a row. It is taken over the rows that it needs for half of
/// its sd, since over one row the noise may be all.
double usual_change(const Problem& problem, int output) {
  const double sd = problem.units.output_sd[output];
  std::size_t lag = 1;
  while (4 * lag < longest_of(problem.record.episodes) &&
         4 * squared_change(problem.record, output, lag) < sd * sd)
    lag *= 2;
  return std::max(std::sqrt(squared_change(problem.record, output, lag)) / sd, 0.5) /
         static_cast<double>(lag);
}

/// Whether it still wanders further over the longest runs, as a position does whose speed is driven. Its next
/// run will be somewhere else, and that is no sign of anything new.
bool wanders(const Problem& problem, int output) {
  constexpr double kWalk = 2.5;  // over four times the rows, a random walk's variance grows 4 times
  const std::size_t lag = longest_of(problem.record.episodes) / 16;
  return lag > 0 && squared_change(problem.record, output, 4 * lag) >
                        kWalk * squared_change(problem.record, output, lag);
}

}  // namespace

void read_logged(const Problem& problem, std::size_t row, std::span<double> values) {
  const Units& units = problem.units;
  const Record& record = problem.record;
  for (int j = 0; j < record.ports.outputs; ++j)
    values[units.obs_of_output[j]] = units.to_log(j, record.output(row, j));
  for (std::size_t i = 0; i < units.actions(); ++i) {
    values[record.ports.outputs + i] =
        units.choices > 0
            ? 0
            : record.input(row, static_cast<int>(i)) * units.input_scale[i] + units.input_shift[i];
  }
}

Reach reach_of(const Problem& problem, std::span<const Stretch> stretches, const Candidate& best,
               double memory) {
  const Units& units = problem.units;
  const std::size_t outputs = units.obs_of_output.size();
  const double weight = best.shape.hidden > 0 ? kWeightBesideUnits : 1;
  Reach plan{.columns = std::vector<Reach::Column>(outputs), .obs = outputs};
  for (int j = 0; j < static_cast<int>(outputs); ++j) {
    Reach::Column& column = plan.columns[units.obs_of_output[j]] = {
        units.output_shift[j], units.output_scale[j] * units.output_sd[j],
        j < units.angles ? 2 * std::numbers::pi * units.output_scale[j] : 0};
    column.own.weight =
        kSettlings * memory > static_cast<double>(problem.record.rows()) && wanders(problem, j) ? 0 : weight;
    set_rates(column, usual_change(problem, j), best.delays.empty() ? 0 : std::ranges::max(best.delays));
  }
  for (std::size_t i = 0; i < units.actions(); ++i) {
    plan.columns.push_back(units.choices > 0 ? Reach::Column{}
                                             : Reach::Column{units.input_shift[i], units.input_scale[i]});
    plan.columns.back().own.weight = units.choices > 0 ? 0 : weight;
  }
  Reach reach = measure_reach(
      std::move(plan),
      {stretches, [&](std::size_t row, std::span<double> values) { read_logged(problem, row, values); },
       best.error, problem.warm_up});
  for (std::size_t i = 0; i < units.actions(); ++i) {
    Reach::Face& own = reach.columns[outputs + i].own;
    if (own.weight > 0 && (own.half == Reach::kLeastHalf || problem.feedback[i] == Feedback::exact))
      own = {0, Reach::kLeastHalf, kUnknownGain};
  }
  return reach;
}

}  // namespace credence::detail
