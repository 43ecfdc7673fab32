#include "host/log/checks/wraps.hpp"

#include <algorithm>
#include <array>
#include <numbers>
#include <optional>

#include "host/base/statistics.hpp"
#include "host/log/checks/text.hpp"

namespace credence::io::detail {

namespace {

using credence::detail::quantile;
using Parts = std::array<std::size_t, 4>;

constexpr double kTurnInRadians = 2 * std::numbers::pi;
constexpr double kTurnInDegrees = 360;
/// One byte. What counts to less, as the minutes of an hour do, is more often a phase than a distance.
constexpr double kLeastModulus = 256;
/// How far a quaternion's squared length may be from 1: to be found, by rounding to three decimals; to be
/// declared, by a filter's drift too.
constexpr double kExactLength = 0.002, kRoughLength = 0.1;
constexpr std::size_t kSampledRows = 4096;

/// Calls `visit(row, step, earlier_step)` wherever a signal changes. A stretch's first has no earlier one:
/// NaN.
void for_each_change(const Signal& signal, std::span<const Log::Episode> stretches, const auto& visit) {
  for (const Log::Episode stretch : stretches) {
    double last = NAN, step = NAN;
    auto cell = signal.begin() + stretch.begin;
    for (std::size_t row = stretch.begin; row < stretch.end; ++row, ++cell) {
      if (!is_present(*cell) || *cell == last) continue;
      const double earlier = std::exchange(step, *cell - last);
      last = *cell;
      if (is_present(step)) visit(row, step, earlier);
    }
  }
}

/// Whether the jumps at these rows are the system's own, as a refill's or a bounce's are. A wrap changes
/// nothing but the number, so its row is like its neighbours once the period is taken out, and it lands
/// wherever the step happens to end.
bool jumps_are_events(const Signal& signal, std::span<const Log::Episode> episodes, const RowList& jumps,
                      double period) {
  RowList rows;
  std::vector<double> steps;
  for_each_change(signal, episodes, [&](std::size_t row, double step, double /*earlier*/) {
    rows.push_back(row);
    steps.push_back(std::remainder(step, period));
  });
  // How far a step is from the mean of the two beside it, which a steady acceleration does not move.
  const auto kink = [&](std::size_t i) { return std::abs(steps[i] - (steps[i - 1] + steps[i + 1]) / 2); };
  constexpr std::size_t kEachSide = 4;
  double judged = 0, sharpest = 0, shorter = 0, log_chance_of_landing = 0;
  bool lands_alike = true, leaves_alike = true;
  for (const std::size_t row : jumps) {
    const std::size_t i = std::ranges::lower_bound(rows, row) - rows.begin(),
                      first = std::ranges::lower_bound(rows, jumps[0]) - rows.begin();
    lands_alike &= signal[row] == signal[jumps[0]];
    leaves_alike &= steps[i] == steps[first];
    if (i < kEachSide + 2 || i + kEachSide + 2 >= steps.size()) continue;
    double others = 0, least_step = HUGE_VAL;
    for (std::size_t away = 2; away < kEachSide + 2; ++away) {
      others = std::max({others, kink(i - away), kink(i + away)});
      least_step = std::min(least_step, (std::abs(steps[i - away]) + std::abs(steps[i + away])) / 2);
    }
    ++judged;
    sharpest += kink(i) > others ? 1 : 0;
    // A reset loses what overshot its level, while a longer step is the likelier to hold a wrap.
    shorter += std::abs(steps[i]) < std::abs(steps[i - 1] + steps[i + 1]) / 2 ? 1 : 0;
    // A whole number that moves by n lands on one of n values.
    if (judged > 1) log_chance_of_landing -= std::log(std::max(least_step, 1.0));
  }
  // Each test errs for about one true wrap in a thousand.
  constexpr double kChance = 1.0 / (2 * kEachSide + 1);
  const bool stand_out =
      sharpest > std::max(judged / 2, judged * kChance + 4 * std::sqrt(judged * kChance * (1 - kChance)));
  const bool fall_short = shorter > judged / 2 + 3.1 * std::sqrt(judged / 4);
  return stand_out || fall_short || (lands_alike && !leaves_alike && log_chance_of_landing < std::log(1e-3));
}

/// How a signal moves, as far as that tells whether it wraps.
class Motion {
 public:
  Motion(const FileLog& log, const Signal& signal)
      : log_(log), signal_(signal), stretches_(sample_stretches(log, kSampledRows)) {
    for_each_change(signal, stretches_, [&](std::size_t row, double step, double /*earlier*/) {
      values_.push_back(signal[row]);
      steps_.push_back(std::abs(step));
    });
    constexpr std::size_t kLeastChanges = 10;
    if (values_.size() < kLeastChanges) return;
    // Not the very extremes, which may be error codes.
    low = quantile(values_, 0.02);
    high = quantile(values_, 0.98);
    large_step = quantile(steps_, 0.9);
    for_each_change(signal, log.episodes, [&](std::size_t, double step, double) {
      largest_step_ = std::max(largest_step_, std::abs(step));
    });
  }

  /// The rows at which a signal that stays within one period jumps by all of it, and goes on as it was going.
  struct Wraps {
    RowList rows;
    double misfit = 0;  ///< the mean square of what the period leaves unexplained of those jumps
    double usual = 0;   ///< nine steps in ten differ by less from the one before
  };

  [[nodiscard]] Wraps wraps(double period) const {
    const double rounding = period / 1000, start = low < -rounding ? -period / 2 : 0;
    const auto is_within = [&](double value) {
      return value >= start - rounding && value <= start + period + rounding;
    };
    if (largest_step_ < period / 2 || !is_within(low) || !is_within(high)) return {};
    const auto surprise_of = [&](double step, double earlier) {
      return std::abs(std::remainder(step - (is_present(earlier) ? earlier : 0), period));
    };
    std::vector<double> surprises;
    for_each_change(signal_, stretches_, [&](std::size_t, double step, double earlier) {
      surprises.push_back(surprise_of(step, earlier));
    });
    Wraps wraps{.usual = quantile(surprises, 0.9)};
    if (wraps.usual > period / 8) return {};
    std::size_t changes = 0, other_jumps = 0;
    for_each_change(signal_, log_.episodes, [&](std::size_t row, double step, double earlier) {
      ++changes;
      if (std::abs(step) < period / 2 || !is_within(signal_[row]) || !is_within(signal_[row] - step)) return;
      const double surprise = surprise_of(step, earlier);
      // Three times a normal's 90% point is 5 standard deviations. A fast move may change by half as well.
      if (surprise >
          std::min(std::max(3 * wraps.usual, std::abs(std::remainder(step, period)) / 2), period / 5)) {
        ++other_jumps;
      } else {
        wraps.rows.push_back(row);
        wraps.misfit += (surprise * surprise - wraps.misfit) / static_cast<double>(wraps.rows.size());
      }
    });
    // A switch between the two ends of a range would wrap at every change.
    const bool is_switch = 2 * wraps.rows.size() > changes;
    const bool holds = other_jumps < wraps.rows.size() && !is_switch &&
                       !jumps_are_events(signal_, log_.episodes, wraps.rows, period);
    return holds ? wraps : Wraps();
  }

  /// The power of two, or else the round number, at which a whole number wraps. 0 if there is none.
  [[nodiscard]] double modulus() const {
    if (!std::ranges::all_of(values_, [](double value) { return value == std::floor(value); })) return 0;
    std::vector<double> jumps;
    for_each_change(signal_, log_.episodes, [&](std::size_t row, double step, double) {
      if (std::abs(step) > std::max(largest_step_ / 2, kLeastModulus / 2))
        jumps.push_back(std::max({std::abs(step), signal_[row], signal_[row] - step}));
    });
    if (jumps.empty()) return 0;
    const double least = std::max(credence::detail::median(jumps) + 1, kLeastModulus);
    const double binary = std::exp2(std::ceil(std::log2(least)));
    const double unit = std::pow(10, std::floor(std::log10(least)) - 1);
    const Wraps by_binary = wraps(binary);
    // A round number must explain the jumps clearly better, since one is always near.
    double best = by_binary.rows.empty() ? 0 : binary;
    double to_beat = best > 0 ? by_binary.misfit - by_binary.usual * by_binary.usual : HUGE_VAL;
    for (int more = 0; more < 10; ++more) {
      const double round = unit * (std::ceil(least / unit) + more);
      if (const Wraps by_round = wraps(round); !by_round.rows.empty() && by_round.misfit < to_beat) {
        best = round;
        to_beat = by_round.misfit;
      }
    }
    // An index that rises evenly and starts again is no measurement.
    return best > 0 && wraps(best).usual > 0 ? best : 0;
  }

  double low = 0, high = 0;
  double large_step = 0;  ///< nine steps in ten are smaller

 private:
  const FileLog& log_;
  const Signal& signal_;
  std::vector<Log::Episode> stretches_;
  std::vector<double> values_, steps_;
  double largest_step_ = 0;
};

/// Warns of something that wraps or flips, and says whether the columns are to declare it from now on.
bool adopts(FileLog& log, const std::string& kind, const std::string& column, std::string_view evidence,
            std::string_view flag) {
  if (!log.repairs(kind)) return false;
  // A counter that runs on is what any model of it was trained on. An angle changes what a model is.
  const bool is_new = log.use == Use::training || log.use == Use::inspection || kind == "counter";
  const std::string outcome =
      is_new
          ? fmt::format("That is taken as {}; --keep {} takes the plain numbers, jumps and all", flag, kind)
          : fmt::format(
                "The model was made without {}, and takes the plain numbers, jumps and all. Make a "
                "new one with that, or give --keep {}",
                flag, kind);
  require(is_new || log.use != Use::more_training, "{}. {}", evidence, outcome);
  log.warn(kind, column, fmt::format("{}. {}", evidence, outcome));
  return is_new;
}

bool says_degrees(std::string name) {
  std::ranges::replace_if(
      name, [](char c) { return c == '_' || c == '(' || c == '['; }, ' ');
  return name.find(" deg") != std::string::npos || name.find("Deg") != std::string::npos ||
         name.find("\u00B0") != std::string::npos;
}

/// An angle that wraps in the other unit is refused. A name or a size alone leaves room for doubt.
void check_declared_unit(FileLog& log, const std::string& name, const Motion& motion) {
  const bool in_radians = contains(log.columns.angles, name);
  const RowList wraps = motion.wraps(in_radians ? kTurnInDegrees : kTurnInRadians).rows;
  std::string evidence;
  if (!wraps.empty()) {
    evidence = fmt::format("wraps by {} ({})", in_radians ? "360" : "2\u03C0", log.places.name(wraps));
  } else if (in_radians && says_degrees(name)) {
    evidence = "is named as an angle in degrees";
  } else if (in_radians && motion.high - motion.low > 2 * kTurnInRadians && motion.large_step > 1) {
    evidence = fmt::format("runs from {:.4g} to {:.4g} in steps of {:.3g}", motion.low, motion.high,
                           motion.large_step);
  }
  if (evidence.empty() || !log.repairs("degrees")) return;
  const std::string finding =
      fmt::format("column {} {}, but is declared to be in {}. Name it with {}, or give --keep degrees",
                  excerpt(name), evidence, in_radians ? "radians" : "degrees",
                  in_radians ? "--degrees in place of --angles" : "--angles in place of --degrees");
  require(wraps.empty() || log.use == Use::inspection, "{}", finding);
  log.warn("degrees", name, finding);
}

void check_column(FileLog& log, std::size_t column) {
  Columns& columns = log.columns;
  const std::string& name = columns.obs[column];
  if (columns.counters.contains(name)) return;
  const Motion motion(log, log.obs[column]);
  if (contains(columns.angles, name) || contains(columns.degrees, name))
    return check_declared_unit(log, name, motion);
  const auto wraps_by = [&](std::string_view period, std::string_view what, const RowList& rows) {
    return fmt::format("column {} wraps by {}, as {} does ({})", excerpt(name), period, what,
                       log.places.name(rows));
  };
  if (const RowList rows = motion.wraps(kTurnInDegrees).rows; !rows.empty()) {
    if (adopts(log, "degrees", name, wraps_by("360", "an angle in degrees", rows), "--degrees"))
      columns.degrees.push_back(name);
  } else if (const RowList turns = motion.wraps(kTurnInRadians).rows; !turns.empty()) {
    if (adopts(log, "angle", name, wraps_by("2\u03C0", "an angle in radians", turns), "--angles"))
      columns.angles.push_back(name);
  } else if (const double modulus = motion.modulus(); modulus > 0) {
    if (adopts(log, "counter", name,
               wraps_by(fmt::format("{}", modulus), "a counter", motion.wraps(modulus).rows),
               fmt::format("--counters {}={}", printable(name), modulus)))
      columns.counters[name] = modulus;
  }
}

/// The inner product of four observations in one row with the same four in another.
double overlap(const FileLog& log, const Parts& parts, std::size_t row, std::size_t other) {
  double sum = 0;
  for (const std::size_t part : parts) sum += log.obs[part][row] * log.obs[part][other];
  return sum;
}

/// The four with their largest first, if they have a length of 1 in nine rows of ten. Any part may stand for
/// w, whose only role is to choose between q and −q, and the largest does that the most steadily.
std::optional<Parts> as_unit_quaternion(const FileLog& log, Parts parts, double tolerance) {
  constexpr std::size_t kRows = 100;
  std::size_t whole = 0, unit = 0;
  std::array<double, 4> sizes{};
  for (std::size_t row = 0; row < log.rows(); row += log.rows() / kRows | 1) {
    const double squared = overlap(log, parts, row, row);
    whole += is_present(squared) ? 1 : 0;
    if (!(std::abs(squared - 1) < tolerance)) continue;
    ++unit;
    for (std::size_t i = 0; i < 4; ++i) sizes[i] += std::abs(log.obs[parts[i]][row]);
  }
  std::rotate(parts.begin(), parts.begin() + (std::ranges::max_element(sizes) - sizes.begin()), parts.end());
  return 10 * unit >= 9 * whole ? std::optional(parts) : std::nullopt;
}

void check_flips(FileLog& log, const Parts& parts) {
  RowList flips;
  for (const Log::Episode episode : log.episodes) {
    for (std::size_t row = episode.begin + 1, last = episode.begin; row < episode.end; ++row) {
      if (std::abs(overlap(log, parts, row, last) + 1) < kRoughLength) flips.push_back(row);
      if (is_present(log.obs[parts[0]][row])) last = row;
    }
  }
  if (flips.empty()) return;
  std::vector<std::string> names, quoted;
  for (const std::size_t part : parts) quoted.push_back(excerpt(names.emplace_back(log.columns.obs[part])));
  if (adopts(log, "quaternion", names[0],
             fmt::format("columns {} are a unit quaternion whose sign flips ({})", listing(quoted),
                         log.places.name(flips)),
             "--quaternion"))
    credence::detail::add_names(log.columns.quaternion, names);
}

Parts declared_parts(const Columns& columns, std::size_t first) {
  Parts parts{};
  for (std::size_t i = 0; i < 4; ++i)
    parts[i] = std::ranges::find(columns.obs, columns.quaternion[first + i]) - columns.obs.begin();
  return parts;
}

}  // namespace

void require_unit_quaternions(const FileLog& log) {
  const std::vector<std::string>& declared = log.columns.quaternion;
  for (std::size_t first = 0; first < declared.size(); first += 4) {
    require(as_unit_quaternion(log, declared_parts(log.columns, first), kRoughLength).has_value(),
            "--quaternion names {} and three more, which do not have a length of 1",
            excerpt(declared[first]));
  }
}

void check_wraps(FileLog& log) {
  const std::vector<std::string>&names = log.columns.obs, &declared = log.columns.quaternion;
  for (std::size_t first = 0; first + 4 <= names.size(); ++first) {
    const Parts four{first, first + 1, first + 2, first + 3};
    if (std::ranges::any_of(four, [&](std::size_t part) { return contains(declared, names[part]); }))
      continue;
    if (const std::optional<Parts> parts = as_unit_quaternion(log, four, kExactLength))
      check_flips(log, *parts);
  }
  for (std::size_t column = 0; column < names.size(); ++column) check_column(log, column);
  credence::detail::unwrap_counters(log);
}

void undo_flips(FileLog& log) {
  for (std::size_t first = 0; first < log.columns.quaternion.size() && log.repairs("quaternion");
       first += 4) {
    const Parts parts = declared_parts(log.columns, first);
    for (const Log::Episode episode : log.episodes) {
      std::optional<std::size_t> last;
      for (std::size_t row = episode.begin; row < episode.end; ++row) {
        if (!(overlap(log, parts, row, row) < 2)) continue;
        if (last ? overlap(log, parts, row, *last) < 0 : log.obs[parts[0]][row] < 0) {
          for (const std::size_t part : parts) log.obs[part][row] *= -1;
        }
        last = row;
      }
    }
  }
}

}  // namespace credence::io::detail
