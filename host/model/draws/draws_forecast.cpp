#include "host/model/draws/draws_forecast.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "host/model/network/state.hpp"

namespace credence::detail {

void DrawsForecast::operator()(Draws& draws, const Rollout& rollout, const Plans& plans, Forecast& forecast) {
  draws.rollout(rollout, trajectories_);
  forecast.resize(plans, draws.size(), trajectories_.outputs());
  forecast.known_rows = rollout.horizon == plans.horizon ? 1 : 0;
  const int skipped = rollout.horizon + forecast.known_rows - forecast.rows;
  for (int draw = 0; draw < draws.size(); ++draw) {
    double* value = forecast.path(draw).data();
    for (int candidate = 0; candidate < plans.candidates; ++candidate) {
      if (forecast.known_rows > 0)
        std::ranges::copy(rollout.obs, std::exchange(value, value + forecast.outputs));
      for (int step = skipped; step < rollout.horizon; ++step) {
        for (int j = 0; j < forecast.outputs; ++j) *value++ = trajectories_(draw, candidate, step, j);
      }
    }
  }
  if (plans.bands) find_bands(draws, rollout, forecast);
}

// The noise is measured along the first candidate alone. With noise of its own, the candidate with the
// luckiest would win.
void DrawsForecast::find_bands(Draws& draws, const Rollout& rollout, Forecast& forecast) {
  constexpr int kNoisyRepeats = 32;  // of each draw
  for (const float dof : state_of(draws.posterior()).groups.front().dof)
    forecast.dof = std::min<double>(forecast.dof, dof);
  const std::span<const double> first = rollout.actions.first(rollout.actions.size() / rollout.candidates);
  repeated_.clear();
  for (int r = 0; r < kNoisyRepeats; ++r) repeated_.insert(repeated_.end(), first.begin(), first.end());
  const std::size_t actions = repeated_.size();
  for (int r = 0; r < kNoisyRepeats && rollout.dt.size() > 1; ++r)
    repeated_.insert(repeated_.end(), rollout.dt.begin(), rollout.dt.begin() + rollout.horizon);
  const std::span<const double> dt =
      rollout.dt.size() > 1 ? std::span(repeated_).subspan(actions) : rollout.dt;
  draws.rollout({rollout.obs, std::span(repeated_).first(actions), kNoisyRepeats, rollout.horizon, dt,
                 rollout.history, /*noise=*/true},
                noisy_);

  const double count = draws.size();
  const int skipped = rollout.horizon + forecast.known_rows - forecast.rows;
  for (int step = skipped; step < rollout.horizon; ++step) {
    for (int j = 0; j < std::ssize(rollout.obs); ++j) {
      double noise = 0;
      for (int draw = 0; draw < draws.size(); ++draw) {
        for (int r = 0; r < kNoisyRepeats; ++r)
          noise += std::pow(noisy_(draw, r, step, j) - trajectories_(draw, 0, step, j), 2);
      }
      for (int candidate = 0; candidate < rollout.candidates; ++candidate) {
        double mean = 0, squares = 0;
        for (int draw = 0; draw < draws.size(); ++draw)
          mean += trajectories_(draw, candidate, step, j) / count;
        for (int draw = 0; draw < draws.size(); ++draw)
          squares += std::pow(trajectories_(draw, candidate, step, j) - mean, 2);
        const std::size_t at = forecast.place(candidate, step - skipped + forecast.known_rows, j);
        forecast.centre[at] = mean;
        forecast.sd[at] = std::sqrt(squares / std::max(count - 1, 1.0) + noise / (count * kNoisyRepeats));
      }
    }
  }
}

}  // namespace credence::detail
