#include <credence/limits.hpp>
#include <credence/replay_buffer.hpp>

#include <algorithm>
#include <cassert>
#include <utility>

#include "host/log/columns.hpp"
#include "kernels/common/require.hpp"

namespace credence {

namespace {

constexpr std::size_t kBlockValues = 1 << 15;
/// A row's span and its position share one double, which holds whole numbers of up to 53 bits.
constexpr int kPositionBits = 31;
constexpr std::int64_t kPositionMask = (std::int64_t{1} << kPositionBits) - 1;
static_assert(limits::kRows >> kPositionBits == 0 && limits::kSpan < 1L << (53 - kPositionBits));

}  // namespace

// A stored row is obs, action, next_obs, targets, dt if timed, and its span and position in its episode.
ReplayBuffer::ReplayBuffer(Columns columns, std::size_t capacity)
    : columns_(std::move(columns)),
      capacity_(capacity),
      obs_(columns_.obs.size()),
      action_(detail::action_names(columns_).size()),
      targets_(detail::target_count(columns_)),
      stride_(2 * obs_ + action_ + targets_ + (columns_.time.empty() ? 1 : 2)),
      block_rows_(std::max<std::size_t>(1, kBlockValues / stride_)) {
  detail::check_columns(columns_);
  detail::require(capacity <= limits::kRows, "a capacity of {} rows is past the limit of {}", capacity,
                  limits::kRows);
}

void ReplayBuffer::append(const Transition& transition) { store(detail::checked_row(columns_, transition)); }

void ReplayBuffer::append(std::span<const double> inputs, std::span<const double> targets) {
  store(detail::checked_row(columns_, inputs, targets));
}

void ReplayBuffer::append(const ReplayBuffer& other) {
  if (&other == this) return append(ReplayBuffer(other));
  detail::require_same_shape(columns_, other.columns_);
  for (std::size_t index = 0; index < other.size(); ++index) {
    const Row row = other[index];
    if (row.position == 0) end_episode();
    store(row);
  }
  if (!other.empty()) end_episode();
}

void ReplayBuffer::store(const Row& row) {
  detail::require(size_ < limits::kRows, "the buffer is at its limit of {} rows", limits::kRows);
  std::int64_t position = 0;
  if (episode_open_)
    position =
        std::min((static_cast<std::int64_t>(blocks_.back().back()) & kPositionMask) + 1, kPositionMask);
  if (blocks_.empty() || blocks_.back().size() == block_rows_ * stride_) blocks_.emplace_back();
  std::vector<double>& block = blocks_.back();
  // A copied block has no room to spare, and `row` may point into it, so it has to outlive its replacement.
  std::vector<double> outgrown;
  if (block.capacity() < block_rows_ * stride_) {
    outgrown.swap(block);
    block.reserve(block_rows_ * stride_);
    block.assign(outgrown.begin(), outgrown.end());
  }
  block.resize(block.size() + stride_);
  auto at = block.end() - stride_;
  for (const auto part : {row.obs, row.action, row.next_obs, row.targets}) {
    for (const double value : part) *at++ = value;
  }
  if (!columns_.time.empty()) *at++ = row.dt;
  *at = static_cast<double>(std::int64_t{row.span} << kPositionBits | position);
  episode_open_ = true;

  if (size_ < capacity_ || capacity_ == 0) {
    ++size_;
  } else if (++first_ == block_rows_) {
    blocks_.pop_front();
    first_ = 0;
  }
}

Row ReplayBuffer::operator[](std::size_t index) const {
  assert(index < size_);
  const std::size_t place = first_ + index;
  const std::span<const double> values(blocks_[place / block_rows_].data() + place % block_rows_ * stride_,
                                       stride_);
  const auto packed = static_cast<std::int64_t>(values.back());
  return {.obs = values.first(obs_),
          .action = values.subspan(obs_, action_),
          .next_obs = values.subspan(obs_ + action_, obs_),
          .targets = values.subspan(2 * obs_ + action_, targets_),
          .dt = columns_.time.empty() ? 0 : values[stride_ - 2],
          .position = std::min<std::size_t>(index, packed & kPositionMask),
          .span = static_cast<int>(packed >> kPositionBits)};
}

std::size_t ReplayBuffer::episodes() const {
  std::size_t count = 0;
  for (std::size_t end = size_; end > 0; end -= (*this)[end - 1].position + 1) ++count;
  return count;
}

}  // namespace credence
