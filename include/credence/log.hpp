#pragma once

#include <credence/replay_buffer.hpp>
#include <credence/warning.hpp>

#include <cstddef>
#include <deque>
#include <string>
#include <vector>

namespace credence {

/// One column's value in each row, or NaN where it has none. It grows without being moved, and frees its
/// memory as rows are taken from the front.
using Signal = std::deque<double>;

/// What was logged, row by row, with cells that may be missing. A row's action acts from that row until the
/// next, so an episode's last row needs none.
struct Log {
  /// The rows `begin` up to `end` of a log: one unbroken run of the system.
  struct Episode {
    std::size_t begin = 0;
    std::size_t end = 0;

    [[nodiscard]] std::size_t rows() const { return end - begin; }
    bool operator==(const Episode&) const = default;
  };

  Columns columns;
  std::vector<Signal> obs;        ///< `obs[column][row]`, in the order of `columns.obs`
  std::vector<Signal> action;     ///< or a regression's inputs
  std::vector<Signal> targets;    ///< the reward if there is one, or a regression's targets
  Signal time;                    ///< empty without a time column; never NaN, and rising within an episode
  std::vector<Episode> episodes;  ///< in order, and together they hold every row
  Signal span;                    ///< of each row's step, as a Transition's; empty: all are 1

  Suspects<Log> suspects;

  [[nodiscard]] std::size_t rows() const { return episodes.empty() ? 0 : episodes.back().end; }
};

/// The rows of a buffer's episodes. Each episode gains a last row, with its last `next_obs` and no action.
/// Its clock, if it has one, starts at 0.
[[nodiscard]] Log to_log(const ReplayBuffer& buffer);

}  // namespace credence
