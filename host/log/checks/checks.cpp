#include "host/log/checks/checks.hpp"

#include <algorithm>

#include "host/log/checks/align.hpp"
#include "host/log/checks/angles.hpp"
#include "host/log/checks/clock.hpp"
#include "host/log/checks/episodes.hpp"
#include "host/log/checks/experiment.hpp"
#include "host/log/checks/held.hpp"
#include "host/log/checks/missing.hpp"
#include "host/log/checks/outliers.hpp"
#include "host/log/checks/resets.hpp"
#include "host/log/checks/text.hpp"

namespace credence::io::detail {

namespace {

bool repairs(const CheckOptions& options, std::string_view kind) {
  return std::ranges::find(options.keep, kind) == options.keep.end();
}

}  // namespace

void require_valid(const CheckOptions& options, const Columns& columns) {
  for (const std::string& kind : options.keep) {
    require(kind == "held" || kind == "outlier" || kind == "clock",
            "--keep is {}; it takes held, outlier and clock", excerpt(kind));
  }
  const auto require_observations = [&](std::string_view flag, const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      require(std::ranges::count(columns.obs, name) > 0, "{} names '{}', which is no observation", flag,
              name);
    }
  };
  require_observations("--angles", options.angles);
  require_observations("--degrees", options.degrees);
  require_observations("--quaternion", options.quaternion);
  require(options.quaternion.size() % 4 == 0,
          "--quaternion names {} columns; each attitude takes four: W,X,Y,Z", options.quaternion.size());
}

void check_file(FileLog& log, const CheckOptions& options, unsigned threads) {
  require(log.rows() > 0, "there are no rows of data");
  if (log.columns.is_regression()) {
    end_at_marks(log);
    report_missing(log);
    if (repairs(options, "outlier")) remove_outliers(log, options, threads);
    return;
  }
  follow_ids(log);
  warn_of_lone_ids(log);
  end_at_marks(log);
  if (!log.next_obs.empty()) end_at_jumps(log);
  remove_autoresets(log);
  if (log.may_hide_resets) end_at_hidden_resets(log);
  if (log.next_obs.empty() && !log.has_successor_rows)
    log.leave_out(log.episodes.size(), "last of an episode, with no successor");

  // An error code must go before it is averaged into an action, and needs its stated successor beside it.
  const bool needs_aligning = has_several_rates(log);
  remove_untimed_rows(log, /*end_episodes=*/!needs_aligning);
  if (needs_aligning) {
    if (repairs(options, "outlier")) remove_outliers(log, options, threads);
    align(log);
  } else {
    report_missing(log);
  }
  const bool takes_turns = warn_of_instances(log);
  if (!log.time.empty()) {
    if (repairs(options, "clock") && !takes_turns) even_out_clock(log);
    end_at_clock_breaks(log, /*loses_rows=*/log.next_obs.empty());
    warn_of_days(log);
  }
  if (!log.next_obs.empty()) add_successor_rows(log);
  if (repairs(options, "outlier") && !needs_aligning) remove_outliers(log, options, threads);
  if (repairs(options, "held")) remove_held_values(log);
  check_angles(log, options);
}

void check_inputs(FileLog& log, const CheckOptions& options) {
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
  if (repairs(options, "clock")) even_out_clock(log);
  end_at_clock_breaks(log, /*loses_rows=*/false);
}

std::vector<Warning> check_together(std::span<FileLog> logs, const CheckOptions& options) {
  std::vector<Warning> warnings;
  if (repairs(options, "clock")) compare_clocks(logs, options.usual_step, warnings);
  if (options.experiment) judge_experiment(logs, options, warnings);
  return warnings;
}

}  // namespace credence::io::detail
