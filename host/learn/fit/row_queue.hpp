#pragma once

#include <credence/replay_buffer.hpp>

#include <mutex>
#include <vector>

#include "host/log/training_rows.hpp"

namespace credence::detail {

/// Rows on their way from any thread to the one that trains. Its lock is held for one copy, never for a step.
class RowQueue {
 public:
  explicit RowQueue(const ReplayBuffer& data)
      : filter_(data.columns()), rows_(data.size()), capacity_(data.capacity()) {}

  /// `row` has been checked.
  void add(const Row& row);
  /// All at once, with their episodes; the last is ended.
  void add(const ReplayBuffer& rows);
  void end_episode();

  /// Appends what has arrived, calling `added` after each row. One thread at a time.
  void deliver(ReplayBuffer& data, const auto& added) {
    taken_.clear();
    {
      const std::scoped_lock lock(mutex_);
      taken_.swap(waiting_);
    }
    for (std::size_t at = 0; at < taken_.size(); added()) at = append_taken(at, data);
  }

  /// |D| once everything has been delivered.
  [[nodiscard]] std::size_t rows() const;

 private:
  void push(const Row& given);
  std::size_t append_taken(std::size_t at, ReplayBuffer& data) const;

  mutable std::mutex mutex_;
  std::vector<double> waiting_,
      taken_;  // each row: 1 if it starts an episode, dt, span, obs, action, next_obs, targets
  RowFilter filter_;
  std::size_t rows_, capacity_;
  bool episode_ended_ = false;
};

}  // namespace credence::detail
