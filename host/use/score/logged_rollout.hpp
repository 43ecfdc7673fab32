#pragma once

#include <credence/draws.hpp>

#include <span>
#include <vector>

#include "host/model/network/model.hpp"

namespace credence::detail {

/// A log's own actions from some of its rows on, as the candidates of a rollout.
class LoggedRollout {
 public:
  LoggedRollout(const NetworkModel& model, const ReplayBuffer& data, std::span<const std::size_t> starts,
                int horizon);

  /// Valid while this object is. A candidate whose episode ends early repeats its last action.
  [[nodiscard]] Rollout rollout(bool noise) const {
    return {obs_, actions_, static_cast<int>(lengths_.size()), longest_, dt_, history_, noise, spans_};
  }
  /// How many of a candidate's steps are in the log.
  [[nodiscard]] int length(int candidate) const { return lengths_[candidate]; }

 private:
  std::vector<int> lengths_, spans_;
  int longest_ = 0;
  std::vector<double> obs_, actions_, dt_, history_;
};

}  // namespace credence::detail
