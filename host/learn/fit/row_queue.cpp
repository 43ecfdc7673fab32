#include "host/learn/fit/row_queue.hpp"

#include <algorithm>
#include <utility>

#include "host/log/columns.hpp"

namespace credence::detail {

void RowQueue::push(const Row& given) {
  const std::optional<Row> kept = filter_(given, !episode_ended_);
  episode_ended_ |= !kept;
  if (!kept) return;
  const Row& row = *kept;
  waiting_.push_back(std::exchange(episode_ended_, false) ? 1 : 0);
  waiting_.push_back(row.dt);
  waiting_.push_back(row.span);
  for (const auto part : {row.obs, row.action, row.next_obs, row.targets}) {
    waiting_.insert(waiting_.end(), part.begin(), part.end());
  }
  ++rows_;
}

void RowQueue::add(const Row& row) {
  const std::scoped_lock lock(mutex_);
  push(row);
}

void RowQueue::add(const ReplayBuffer& rows) {
  const std::scoped_lock lock(mutex_);
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (rows[index].position == 0) episode_ended_ = true;
    push(rows[index]);
  }
  episode_ended_ = true;
}

void RowQueue::end_episode() {
  const std::scoped_lock lock(mutex_);
  episode_ended_ = true;
}

std::size_t RowQueue::rows() const {
  const std::scoped_lock lock(mutex_);
  return capacity_ > 0 ? std::min(rows_, capacity_) : rows_;
}

std::size_t RowQueue::append_taken(std::size_t at, ReplayBuffer& data) const {
  const Columns& columns = data.columns();
  const auto next = [&](std::size_t count) {
    return std::span(taken_).subspan(std::exchange(at, at + count), count);
  };
  const auto head = next(3);
  const auto obs = next(columns.obs.size());
  const auto action = next(action_names(columns).size());
  const auto next_obs = next(obs.size());
  const auto targets = next(target_count(columns));
  if (head[0] != 0) data.end_episode();
  if (columns.is_regression()) {
    data.append(action, targets);
  } else {
    data.append(
        {obs, action, next_obs, targets.empty() ? 0 : targets[0], head[1], static_cast<int>(head[2])});
  }
  return at;
}

}  // namespace credence::detail
