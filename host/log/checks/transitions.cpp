#include "host/log/checks/transitions.hpp"

#include <algorithm>

#include "host/log/checks/align.hpp"
#include "host/log/checks/clock.hpp"
#include "host/log/columns.hpp"

namespace credence::io::detail {

namespace {

/// Takes the rows off the front of a log, a block at a time, so that it shrinks as fast as the buffer grows.
class RowDrain {
 public:
  explicit RowDrain(FileLog& log)
      : signals_(log.all_signals()),
        obs_(log.obs.size()),
        actions_(log.action.size()),
        targets_(log.targets.size()),
        block_rows_(std::max<std::size_t>(kBlockValues / signals_.size(), 2)) {}

  /// Moves on to the next row. That row and the one after it, if there is one, can then be read.
  void advance() {
    at_ += signals_.size();
    if (at_ + signals_.size() >= block_.size()) refill();
  }
  [[nodiscard]] std::span<const double> obs(std::size_t ahead = 0) const { return cells(ahead).first(obs_); }
  [[nodiscard]] std::span<const double> action() const { return cells(0).subspan(obs_, actions_); }
  [[nodiscard]] std::span<const double> targets() const {
    return cells(0).subspan(obs_ + actions_, targets_);
  }
  /// With a clock.
  [[nodiscard]] double step() const { return cells(1).back() - cells(0).back(); }
  [[nodiscard]] bool is_whole() const { return std::ranges::all_of(cells(0), is_present); }

 private:
  static constexpr std::size_t kBlockValues = 1 << 12;

  [[nodiscard]] std::span<const double> cells(std::size_t ahead) const {
    return {&block_[at_ + ahead * signals_.size()], signals_.size()};
  }

  void refill() {
    const std::size_t width = signals_.size(), rows = std::min(block_rows_, signals_[0]->size());
    block_.erase(block_.begin(), block_.begin() + std::min(at_, block_.size()));
    const std::size_t kept = block_.size();
    block_.resize(kept + rows * width);
    for (std::size_t column = 0; column < width; ++column) {
      auto cell = signals_[column]->begin();
      for (std::size_t row = 0; row < rows; ++row, ++cell) block_[kept + row * width + column] = *cell;
      signals_[column]->erase(signals_[column]->begin(), cell);
    }
    at_ = 0;
  }

  std::vector<Signal*> signals_;
  std::size_t obs_, actions_, targets_, block_rows_;
  std::vector<double> block_;  // row-major
  std::size_t at_ = 0;
};

/// Calls `append(drain, row, is_last)` for each row, and ends the buffer's episode wherever it gives false.
void drain_rows(FileLog& log, ReplayBuffer& buffer, const auto& append) {
  RowDrain drain(log);
  for (const Log::Episode episode : log.episodes) {
    bool is_open = false;
    for (std::size_t row = episode.begin; row < episode.end; ++row) {
      drain.advance();
      const bool was_open = std::exchange(is_open, append(drain, row, row + 1 == episode.end));
      log.summary.transitions += is_open ? 1 : 0;
      log.summary.episodes += is_open && !was_open ? 1 : 0;
      if (!is_open) buffer.end_episode();
    }
    buffer.end_episode();
  }
}

}  // namespace

void move_transitions(FileLog& log, ReplayBuffer& buffer) {
  const bool is_regression = log.columns.is_regression(), is_timed = !log.time.empty();
  const std::vector<int> spans = keep_measured_rows(log);
  std::size_t incomplete = 0;
  drain_rows(log, buffer, [&](const RowDrain& drain, std::size_t row, bool is_last) {
    if (is_last && !is_regression) return false;
    if (log.has_blanks &&
        !(drain.is_whole() && (is_regression || std::ranges::all_of(drain.obs(1), is_present)))) {
      ++incomplete;
      return false;
    }
    if (is_regression) {
      buffer.append(drain.action(), drain.targets());
    } else {
      buffer.append({.obs = drain.obs(),
                     .action = drain.action(),
                     .next_obs = drain.obs(1),
                     .reward = drain.targets().empty() ? 0 : drain.targets()[0],
                     .dt = is_timed ? drain.step() : 0,
                     .span = spans.empty() ? 1 : spans[row]});
    }
    return true;
  });
  log.leave_out(incomplete,
                is_regression ? "with a missing cell" : "with a missing cell, or just before one");
}

void move_inputs(FileLog& log, ReplayBuffer& buffer) {
  log.next_obs.clear();
  const bool is_timed = !log.time.empty();
  const double usual = is_timed ? usual_step(log) : 0;
  const std::vector<double> placeholders(credence::detail::target_count(log.columns));
  drain_rows(log, buffer, [&](const RowDrain& drain, std::size_t /*row*/, bool is_last) {
    if (is_last && log.has_successor_rows) return false;
    if (log.columns.is_regression()) {
      buffer.append(drain.action(), placeholders);
    } else {
      buffer.append({.obs = drain.obs(),
                     .action = drain.action(),
                     .next_obs = drain.obs(),
                     .dt = is_timed && !is_last ? drain.step() : usual});
    }
    return true;
  });
}

void move_rows(FileLog& log, Log& all) {
  const auto extend = [](Signal& signal, Signal& more) {
    if (signal.empty()) return signal.swap(more);
    signal.insert(signal.end(), more.begin(), more.end());
    more = {};
  };
  for (const auto group : {&Log::obs, &Log::action, &Log::targets}) {
    (all.*group).resize((log.*group).size());
    for (std::size_t i = 0; i < (log.*group).size(); ++i) extend((all.*group)[i], (log.*group)[i]);
  }
  extend(all.time, log.time);
  for (const Log::Episode episode : log.episodes) {
    all.episodes.push_back({all.rows(), all.rows() + episode.rows()});
    const std::size_t steps = episode.rows() - (log.columns.is_regression() ? 0 : 1);
    log.summary.transitions += steps;
    log.summary.episodes += steps > 0 ? 1 : 0;
  }
}

}  // namespace credence::io::detail
