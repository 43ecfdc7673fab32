#include "host/model/simulator/row_map.hpp"

#include <algorithm>
#include <cmath>

namespace credence::calibration {

RowMap::RowMap(const SimulatorModel& model, Window window, Vector start, Vector central, Vector drawn)
    : model_(&model),
      windows_{std::move(window), {}},
      start_(std::move(start)),
      central_(std::move(central)),
      drawn_(std::move(drawn)) {}

const Restart& RowMap::anchor(std::span<const double> state, std::span<const double> action) {
  const Calibrated& model = model_->calibrated();
  const std::size_t own = model.states.size();
  anchor_.assign(state.begin(), state.end());
  anchor_.insert(anchor_.end(), action.begin(), action.end());
  Window& whole = windows_[0];
  std::ranges::copy(state.first(own), start_.begin());
  for (auto out = std::ranges::copy(state.subspan(own), whole.actions.begin()).out;
       out != whole.actions.end();)
    out = std::ranges::copy(action, out).out;
  Rollouts rollouts = model_->rollouts();
  // An angle takes the turn of the state that it measures, however far that is from the last anchor.
  const std::vector<std::string>& names = model.columns.obs;
  whole.obs.resize((whole.first + 1) * names.size(), NAN);
  for (std::size_t i = 0; i < own; ++i) {
    const auto output = std::ranges::find(names, rollouts.states()[i].measured_by);
    if (output != names.end()) whole.obs.end()[output - names.end()] = state[i];
  }
  const Paths paths = WindowRuns(model, rollouts, {&whole, 1}).run(central_, start_);
  require_run(paths, 0, rollouts);
  const Matrix later = paths.of(0).rightCols(restart_rows(model));
  std::ranges::copy(paths.of(0).col(0), whole.obs.end() - later.rows());  // so that angles keep their turn
  Window& rest = windows_[1] = {whole.time, whole.actions, {}, whole.first + 1};
  next_ = restart_at(model, rollouts, model.u, rest, later);
  rest.obs.assign(rest.first * later.rows(), NAN);
  rest.obs.insert(rest.obs.end(), later.col(0).begin(), later.col(0).end());
  return next_;
}

bool RowMap::is_near(std::span<const double> state, std::span<const double> action,
                     std::span<const double> scales) const {
  constexpr double kNear = 1e-3;
  for (std::size_t k = 0; k < anchor_.size(); ++k) {
    const double value = k < state.size() ? state[k] : action[k - state.size()];
    if (std::abs(value - anchor_[k]) > kNear * scales[k]) return false;
  }
  return true;
}

void RowMap::step(std::span<double> state, std::span<const double> action, std::span<double> obs) const {
  const Calibrated& model = model_->calibrated();
  const std::size_t own = model.states.size();
  std::vector<Window> both = windows_;
  for (Window& window : both)
    std::ranges::copy(action, std::ranges::copy(state.subspan(own), window.actions.begin()).out);
  Vector starts(2 * start_.size());
  starts << start_, next_.state;
  std::ranges::copy(state.first(own), starts.begin());
  Rollouts runs = model_->rollouts();
  const Paths paths = WindowRuns(model, runs, both).run(drawn_, starts);
  for (const Index window : {0, 1}) require_run(paths, window, runs);
  const Matrix gap = paths.of(0).rightCols(restart_rows(model)) - paths.of(1);
  const Vector next = next_.state + multiply(next_.inverse, gap.reshaped());
  std::copy_n(paths.of(0).data(), obs.size(), obs.begin());
  std::copy_n(both[0].actions.begin() + action.size(), state.size() - own,
              std::copy_n(next.begin(), own, state.begin()));
}

}  // namespace credence::calibration
