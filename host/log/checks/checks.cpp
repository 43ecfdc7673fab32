#include "host/log/checks/checks.hpp"

#include <algorithm>

#include "host/log/checks/align.hpp"
#include "host/log/checks/clock.hpp"
#include "host/log/checks/episodes.hpp"
#include "host/log/checks/experiment.hpp"
#include "host/log/checks/held.hpp"
#include "host/log/checks/missing.hpp"
#include "host/log/checks/outliers.hpp"
#include "host/log/checks/resets.hpp"
#include "host/log/checks/wraps.hpp"

namespace credence::io::detail {

namespace {

/// An array that is changed in place, and stored twice, gives a buffer in which nothing ever happens.
void require_successors(const FileLog& log) {
  const auto is_same = [](double stated, double seen) {
    return stated == seen || !is_present(stated + seen);
  };
  const auto are_same = [&](const Signal& stated, const Signal& seen) {
    return std::ranges::equal(stated, seen, is_same);
  };
  const auto varies = [](const Signal& seen) {
    return std::ranges::adjacent_find(seen, std::not_equal_to()) != seen.end();
  };
  require(!std::ranges::equal(log.next_obs, log.obs, are_same) || std::ranges::none_of(log.obs, varies), "{}",
          credence::detail::kNoSuccessors);
}

}  // namespace

void check_file(FileLog& log, unsigned threads) {
  require(log.rows() > 0, "there are no rows of data");
  if (log.columns.is_regression()) {
    end_at_marks(log);
    report_missing(log);
    if (log.repairs("outlier")) remove_outliers(log, threads);
    return;
  }
  if (log.repairs("successors")) require_successors(log);
  require_unit_quaternions(log);
  follow_ids(log);
  warn_of_lone_ids(log);
  end_at_marks(log);
  if (!log.next_obs.empty()) end_at_jumps(log);
  if (log.repairs("reset")) remove_autoresets(log);
  if (log.repairs("reset") && log.may_hide_resets) end_at_hidden_resets(log);
  if (log.next_obs.empty() && !log.has_successor_rows)
    log.leave_out(log.episodes.size(), "last of an episode, with no successor");

  // An error code must go before it is averaged into an action, and needs its stated successor beside it.
  const bool needs_aligning = has_several_rates(log);
  remove_untimed_rows(log, /*end_episodes=*/!needs_aligning);
  // A wrap would pass for an outlier, and would hide from the clock's check how far a signal moves.
  const bool states_successors = !log.next_obs.empty();
  if (!states_successors) check_wraps(log);
  if (needs_aligning) {
    if (log.repairs("outlier")) remove_outliers(log, threads);
    align(log);
  } else {
    report_missing(log);
  }
  const bool takes_turns = log.repairs("instances") && find_instances(log);
  if (!log.time.empty()) {
    if (log.repairs("clock") && !takes_turns) even_out_clock(log);
    end_at_clock_breaks(log, /*loses_rows=*/log.next_obs.empty());
    warn_of_days(log);
  }
  if (states_successors) {
    add_successor_rows(log);
    check_wraps(log);
  }
  if (log.repairs("outlier") && !needs_aligning) remove_outliers(log, threads);
  if (log.repairs("held")) remove_held_values(log);
}

void check_inputs(FileLog& log) {
  require(log.rows() > 0, "there are no rows of data");
  require_whole_inputs(log);
  log.has_blanks = false;  // but in next observations, which a question need not state
  end_at_marks(log);
  if (!log.next_obs.empty()) end_at_jumps(log);
  if (log.time.empty()) return;
  if (log.episodes.size() == log.rows()) {
    log.time.clear();
    log.columns.time.clear();
    return;
  }
  if (log.repairs("clock")) even_out_clock(log);
  end_at_clock_breaks(log, /*loses_rows=*/false);
}

std::vector<Warning> check_together(std::span<FileLog> logs, const CheckOptions& options) {
  std::vector<Warning> warnings;
  if (logs[0].repairs("clock")) compare_clocks(logs, options.usual_step, warnings);
  if (options.experiment) judge_experiment(logs, options, warnings);
  return warnings;
}

}  // namespace credence::io::detail
