#include "host/log/checks/held.hpp"

#include <algorithm>

#include "host/base/statistics.hpp"
#include "host/log/checks/clock.hpp"
#include "host/log/checks/text.hpp"

// A value also repeats when the system is at rest, or moves less than the sensor resolves. Rests differ
// widely in length, where a slow sensor's runs do not; and a coarse sensor moves by one level at least as
// often as by none.
namespace credence::io::detail {

namespace {

constexpr std::size_t kHeldRows = 1 << 14;
constexpr double kLeastRepeats = 20;

/// Calls `visit` with each run of rows in which none of the signals changes.
void for_each_run(std::span<Signal* const> signals, Log::Episode stretch, const auto& visit) {
  for (std::size_t begin = stretch.begin, row = begin + 1; begin < stretch.end; ++row) {
    const auto repeats = [&](const Signal* signal) { return (*signal)[row] == (*signal)[begin]; };
    if (row < stretch.end && std::ranges::all_of(signals, repeats)) continue;
    visit(Log::Episode{std::exchange(begin, row), row});
  }
}

/// The runs of one value in a signal, but for those that a stretch's ends cut short.
struct Runs {
  std::vector<double> lengths, values, jumps;

  Runs(Signal& signal, std::span<const Log::Episode> stretches) {
    Signal* const alone = &signal;
    for (const Log::Episode stretch : stretches) {
      for_each_run({&alone, 1}, stretch, [&](Log::Episode run) {
        if (run.begin == stretch.begin || run.end == stretch.end) return;
        const double jump = std::abs(signal[run.end] - signal[run.begin]);
        if (!is_present(jump)) return;
        lengths.push_back(static_cast<double>(run.rows()));
        values.push_back(signal[run.begin]);
        jumps.push_back(jump);
      });
    }
  }
};

bool has_repeats(const Signal& signal, std::span<const Log::Episode> stretches) {
  return std::ranges::any_of(stretches, [&](Log::Episode stretch) {
    const auto end = signal.begin() + stretch.end;
    return std::adjacent_find(signal.begin() + stretch.begin, end) != end;
  });
}

/// The rows that a held signal usually keeps a value for; 0 if it is not held.
double usual_hold(const Runs& runs) {
  const auto count = static_cast<double>(runs.lengths.size());
  if (count < kLeastRepeats) return 0;
  const double usual = std::floor(credence::detail::median(std::vector(runs.lengths)));
  // Not the very smallest jump, since a sensor's levels may lie closer around zero.
  const double level = 1.5 * credence::detail::quantile(std::vector(runs.jumps), 0.02);
  double repeating = 0, irregular = 0, multiples = 0, single_levels = 0, at_one_value = 0, repeated = NAN;
  for (std::size_t i = 0; i < runs.lengths.size(); ++i) {
    const double length = runs.lengths[i];
    single_levels += runs.jumps[i] < level ? 1 : 0;
    multiples += std::fmod(length, usual) == 0 ? 1 : 0;
    if (length < usual / 2 || length > 2 * usual) {
      ++irregular;
    } else if (length > 1) {
      ++repeating;
      at_one_value += std::exchange(repeated, runs.values[i]) == runs.values[i] ? 1 : 0;
    }
  }
  const bool is_regular = repeating >= std::max({kLeastRepeats, count / 10, 4 * irregular});
  const bool is_too_fine_to_repeat = 3 * single_levels < repeating && 2 * at_one_value < repeating;
  const bool keeps_a_beat = usual > 1 && multiples > 0.9 * count && single_levels < 0.9 * count;
  return (is_regular && is_too_fine_to_repeat) || keeps_a_beat ? usual : 0;
}

/// The share of the rows in which `leader` repeats where `other` changes.
double changes_between_samples(const Signal& leader, const Signal& other,
                               std::span<const Log::Episode> stretches) {
  double repeats = 0, changes = 0;
  for (const Log::Episode stretch : stretches) {
    for (std::size_t row = stretch.begin + 1; row < stretch.end; ++row) {
      if (leader[row] != leader[row - 1]) continue;
      ++repeats;
      changes += other[row] != other[row - 1] ? 1 : 0;
    }
  }
  return changes / repeats;
}

/// The rows that only repeat a sample. In a run of several holds the sensor did report the same value again.
RowList stale_rows(const FileLog& log, std::span<Signal* const> signals, double hold) {
  RowList stale;
  for (const Log::Episode episode : log.episodes) {
    for_each_run(signals, episode, [&](Log::Episode run) {
      const auto length = static_cast<double>(run.rows());
      // A sensor that is nearly as fast as the logger misses a few rows in a row when it is late.
      const bool is_one_sample = hold == 1 ? length <= kGapRatio : length < 1.75 * hold;
      const std::size_t samples = is_one_sample ? 1 : std::lround(length / hold);
      // An episode that begins within a hold begins with a value from before its first row.
      const bool is_late = run.begin == episode.begin && length < hold && run.end < episode.end;
      for (std::size_t i = 0; i < run.rows(); ++i) {
        if (is_late || i * samples % run.rows() >= samples) stale.push_back(run.begin + i);
      }
    });
  }
  return stale;
}

}  // namespace

void remove_held_values(FileLog& log) {
  const std::vector<Log::Episode> stretches = sample_stretches(log, kHeldRows);
  struct Held {
    std::size_t column, changes;
    double hold;
  };
  std::vector<Held> held;
  for (std::size_t i = 0; i < log.obs.size(); ++i) {
    if (!has_repeats(log.obs[i], stretches)) continue;
    const Runs runs(log.obs[i], stretches);
    if (const double hold = usual_hold(runs); hold > 0) held.push_back({i, runs.lengths.size(), hold});
  }
  // The signals of one sensor are new together, and the finest of them shows when.
  std::ranges::stable_sort(held, std::greater(), &Held::changes);
  std::vector<bool> is_settled(log.obs.size());
  for (const Held& leader : held) {
    if (is_settled[leader.column]) continue;
    constexpr double kMostChance = 0.1;
    std::vector<Signal*> signals;
    std::vector<std::size_t> members;
    for (std::size_t i = 0; i < log.obs.size(); ++i) {
      if (is_settled[i] ||
          changes_between_samples(log.obs[leader.column], log.obs[i], stretches) > kMostChance)
        continue;
      // A still slower sensor's changes may all fall on the leader's.
      const auto own = std::ranges::find(held, i, &Held::column);
      if (own != held.end() && own->hold >= 2 * leader.hold && own->hold > 2) continue;
      is_settled[i] = true;
      members.push_back(i);
      signals.push_back(&log.obs[i]);
    }
    const RowList stale = stale_rows(log, signals, leader.hold);
    if (stale.empty()) continue;
    std::vector<std::string> names;
    for (const std::size_t i : members) names.push_back(excerpt(log.columns.obs[i]));
    if (log.use == Use::scoring) {
      log.suspect(stale);
    } else {
      for (Signal* signal : signals) {
        for (const std::size_t row : stale) (*signal)[row] = NAN;
      }
      log.has_blanks = log.has_slow_sensor = true;
    }
    const bool alone = names.size() == 1;
    log.warn(
        "held", log.columns.obs[leader.column],
        fmt::format("{} {} {} new only every {:.2g} rows, as from a sensor that is slower than the logger. "
                    "{} repeats ({}) {}",
                    alone ? "column" : "columns", listing(names), alone ? "is" : "are",
                    static_cast<double>(log.rows()) / static_cast<double>(log.rows() - stale.size()),
                    alone ? "Its" : "Their", log.places.name(stale),
                    log.use == Use::scoring ? "are scored like the other values"
                                            : "count as missing; --keep held takes them as measurements"));
  }
}

}  // namespace credence::io::detail
