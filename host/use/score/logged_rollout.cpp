#include "host/use/score/logged_rollout.hpp"

#include <algorithm>
#include <iterator>

#include "host/log/history.hpp"

namespace credence::detail {

namespace {

/// How many of the next `horizon` rows, this one included, are in its episode.
int steps_ahead(const ReplayBuffer& data, std::size_t start, int horizon) {
  int steps = 1;
  while (steps < horizon && start + steps < data.size() && data[start + steps].position > 0) ++steps;
  return steps;
}

}  // namespace

LoggedRollout::LoggedRollout(const NetworkModel& model, const ReplayBuffer& data,
                             std::span<const std::size_t> starts, int horizon) {
  for (const std::size_t start : starts) lengths_.push_back(steps_ahead(data, start, horizon));
  longest_ = std::ranges::max(lengths_);
  const bool timed = !model.columns.time.empty() && !data.columns().time.empty();
  std::vector<double> past;
  for (std::size_t c = 0; c < starts.size(); ++c) {
    std::ranges::copy(data[starts[c]].obs, std::back_inserter(obs_));
    std::ranges::copy(gather_history(data, starts[c], model.transform.history(), past),
                      std::back_inserter(history_));
    for (int step = 0; step < longest_; ++step) {
      const Row row = data[starts[c] + std::min(step, lengths_[c] - 1)];
      std::ranges::copy(row.action, std::back_inserter(actions_));
      if (timed) dt_.push_back(row.dt);
      spans_.push_back(row.span);
    }
  }
  if (std::ranges::max(spans_) == 1) spans_.clear();
}

}  // namespace credence::detail
