// Simulations of a state-space model under a log's actions, and their scores.
#include <credence/evaluate.hpp>
#include <credence/limits.hpp>

#include <algorithm>
#include <cmath>

#include "host/base/turns.hpp"
#include "host/compute/select.hpp"
#include "host/model/state_space/identified.hpp"
#include "host/use/score/band_scores.hpp"
#include "kernels/common/require.hpp"

namespace credence {

namespace detail {
namespace {

/// Scored rows that are traced at a time, unless one segment has more.
constexpr std::size_t kTracedRows = 1 << 16;

/// One observation of one simulated row, in the data's units. An angle is on the record's turn.
struct SimulatedValue {
  std::size_t segment, step;
  int obs;
  double logged, median, sd;

  [[nodiscard]] Band band() const { return {median - kZ90 * sd, median, median + kZ90 * sd}; }
};

class LogSimulator {
 public:
  LogSimulator(const StateSpaceModel& model, const Log& log, const Compute& compute)
      : model_(state_of(model)),
        record_(delayed(make_record(log, model_.units), model_.mixture.delays)),
        backend_(make_trajectory_backend(compute)),
        ranges_(std::ssize(log.obs)) {
    backend_->write_rows(record_.values);
    for (int j = 0; j < record_.ports.outputs; ++j) {
      const int obs = model_.units.obs_of_output[j];
      if (j < model_.units.angles) ranges_.set_angle(obs, model_.units.output_scale[j]);
      for (const double value : log.obs[obs]) ranges_.include(obs, value);
      for (const double sds : {-1.0, 1.0}) ranges_.include(obs, model_.units.to_log(j, sds));
    }
  }

  [[nodiscard]] int warm_up() const { return model_.summary.warm_up; }
  [[nodiscard]] const OutputRanges& ranges() const { return ranges_; }
  [[nodiscard]] BandScores scores() const { return {ranges_, model_.columns.outputs()}; }

  /// Calls `visit` with every value of the segments, and `progress` with the share of them that is done.
  void run(std::span<const Segment> segments, int warm_up, const FractionCallback& progress,
           const auto& visit) {
    const Units& units = model_.units;
    const int outputs = record_.ports.outputs;
    for (std::size_t first = 0, end = 0; first < segments.size(); first = end) {
      for (std::size_t rows = 0; end < segments.size() && rows < kTracedRows; ++end)
        rows += segments[end].rows;
      const std::span<const Segment> some = segments.subspan(first, end - first);
      const MixtureTrace trace =
          trace_mixture(model_.mixture, *backend_, warm_up, some, /*with_probes=*/true);
      for_each_scored_row(
          some, warm_up, [&](const Segment& segment, std::size_t step, std::size_t row, std::size_t place) {
            for (int j = 0; j < outputs; ++j) {
              const double sd = std::sqrt(trace.variance[place * outputs + j] +
                                          std::pow(model_.mixture.noise_at(step, j), 2));
              visit(SimulatedValue{static_cast<std::size_t>(&segment - segments.data()), step,
                                   units.obs_of_output[j], units.to_log(j, record_.output(row, j)),
                                   units.to_log(j, trace.median[place * outputs + j]),
                                   sd * units.output_scale[j]});
            }
          });
      if (progress) progress(1.0 * end / segments.size());
    }
  }

 private:
  const Identified& model_;
  Record record_;
  std::unique_ptr<TrajectoryBackend> backend_;
  OutputRanges ranges_;
};

Segment segment_of(std::size_t first, std::size_t rows) {
  return {static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(rows)};
}

/// Moves a fan's angles by whole turns, to go on from the last value that was logged before it.
void align_turns(const Log& log, const Stretch& episode, const OutputRanges& ranges, Fan& fan) {
  const std::size_t outputs = log.obs.size();
  for (std::size_t obs = 0; obs < outputs && fan.horizon > 0; ++obs) {
    std::size_t row = fan.start;
    while (row > episode.begin && std::isnan(log.obs[obs][row])) --row;
    if (ranges.radian(obs) == 0 || std::isnan(log.obs[obs][row])) continue;
    const double turns = nearest_turn(fan.q50[obs], log.obs[obs][row], ranges.radian(obs)) - fan.q50[obs];
    for (std::vector<double>* values : {&fan.mean, &fan.q05, &fan.q25, &fan.q50, &fan.q75, &fan.q95}) {
      for (std::size_t i = obs; i < values->size(); i += outputs) (*values)[i] += turns;
    }
  }
}

}  // namespace
}  // namespace detail

FreeRunEvaluation evaluate_free_run(const StateSpaceModel& model, const Log& log, const Compute& compute,
                                    const FractionCallback& progress) {
  detail::LogSimulator simulator(model, log, compute);
  const int warm_up = simulator.warm_up();
  std::vector<detail::Segment> segments;
  for (const detail::Stretch& rest : detail::after_warm_up(log.episodes, warm_up)) {
    segments.push_back(detail::segment_of(rest.begin - warm_up, rest.rows()));
  }
  detail::require(!segments.empty(), "no episode is longer than the model's warm-up of {} rows", warm_up);
  detail::BandScores scores = simulator.scores();
  simulator.run(segments, warm_up, progress, [&](const detail::SimulatedValue& value) {
    scores.add(value.obs, value.step, value.logged, value.band());
  });
  return scores.of_free_run(warm_up, detail::scored_rows(segments));
}

HorizonEvaluation evaluate_horizon(const StateSpaceModel& model, const Log& log, int horizon,
                                   const Compute& compute, const FractionCallback& progress) {
  detail::require_range("the horizon", horizon, 1, limits::kHorizon);
  detail::LogSimulator simulator(model, log, compute);
  const int warm_up = simulator.warm_up();
  std::vector<std::size_t> firsts;
  for (const detail::Stretch& episode : log.episodes) {
    for (std::size_t row = episode.begin; row + warm_up + horizon <= episode.end; ++row)
      firsts.push_back(row);
  }
  detail::require(!firsts.empty(),
                  "no episode has {} steps after a warm-up of {} rows: use a shorter horizon", horizon,
                  warm_up);
  std::vector<detail::Segment> segments;
  for (const std::size_t first : detail::spread_starts(firsts))
    segments.push_back(detail::segment_of(first, horizon));
  detail::BandScores scores = simulator.scores();
  simulator.run(segments, warm_up, progress, [&](const detail::SimulatedValue& value) {
    if (value.step + 1 == static_cast<std::size_t>(horizon))
      scores.add(value.obs, value.step, value.logged, value.band());
  });
  return scores.of_horizon(segments.size());
}

std::vector<Fan> replay(const StateSpaceModel& model, const Log& log, std::span<const std::size_t> starts,
                        int horizon, const Compute& compute) {
  detail::require_positive("the horizon", horizon);
  detail::LogSimulator simulator(model, log, compute);
  const std::size_t outputs = log.obs.size();
  std::vector<Fan> fans;
  for (const std::size_t start : starts) {
    detail::require(start < log.rows(), "the start is row {}, but the log has {} rows", start, log.rows());
    const detail::Stretch& episode =
        *std::ranges::upper_bound(log.episodes, start, {}, &detail::Stretch::end);
    const int warm_up =
        static_cast<int>(std::min<std::size_t>(simulator.warm_up(), start + 1 - episode.begin));
    Fan& fan = fans.emplace_back(
        Fan{.start = start,
            .horizon = static_cast<int>(std::min<std::size_t>(horizon, episode.end - 1 - start))});
    if (fan.horizon == 0) continue;
    fan.mean = fan.q05 = fan.q25 = fan.q50 = fan.q75 = fan.q95 = std::vector<double>(fan.horizon * outputs);
    const detail::Segment segment = detail::segment_of(start + 1 - warm_up, fan.horizon);
    simulator.run({&segment, 1}, warm_up, {}, [&](const detail::SimulatedValue& value) {
      const std::size_t at = value.step * outputs + value.obs;
      fan.mean[at] = fan.q50[at] = value.median;
      fan.q05[at] = value.band().low, fan.q95[at] = value.band().high;
      fan.q25[at] = value.median - detail::kZ50 * value.sd,
      fan.q75[at] = value.median + detail::kZ50 * value.sd;
    });
    detail::align_turns(log, episode, simulator.ranges(), fan);
    fan.runaway = detail::first_runaway(fan, simulator.ranges());
  }
  return fans;
}

}  // namespace credence
