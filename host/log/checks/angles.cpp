#include "host/log/checks/angles.hpp"

#include <algorithm>
#include <array>
#include <numbers>
#include <optional>

#include "host/base/statistics.hpp"
#include "host/log/checks/text.hpp"

namespace credence::io::detail {

namespace {

constexpr double kTurnInRadians = 2 * std::numbers::pi;
constexpr double kTurnInDegrees = 360;
/// How far a quaternion's squared length may be from 1: to be found, by rounding to three decimals; to be
/// declared, by a filter's drift too.
constexpr double kExactLength = 0.002, kRoughLength = 0.1;
constexpr std::size_t kAngleRows = 4096;

/// How a signal moves, as far as that tells its unit.
struct Motion {
  double low = HUGE_VAL, high = -HUGE_VAL;
  double large_step = 0;  ///< nine steps in ten are smaller

  Motion(const Signal& signal, std::span<const Log::Episode> stretches) {
    std::vector<double> steps;
    for (const Log::Episode stretch : stretches) {
      double last = NAN;
      for (const double value : copy_of(signal, stretch)) {
        if (!is_present(value)) continue;
        if (is_present(last)) steps.push_back(std::abs(value - last));
        low = std::min(low, value);
        high = std::max(high, last = value);
      }
    }
    if (!steps.empty()) large_step = credence::detail::quantile(steps, 0.9);
  }
};

/// The rows at which a signal that stays within one turn jumps by nearly all of it, in place of a usual step.
RowList wraps_of(const FileLog& log, const Signal& signal, const Motion& motion, double turn) {
  RowList wraps;
  const double rounding = turn / 1000;
  const double start = motion.low < -rounding ? -turn / 2 : 0;
  const auto is_within = [&](double value) {
    return value >= start - rounding && value <= start + turn + rounding;
  };
  if (!is_within(motion.low) || !is_within(motion.high) || motion.large_step > turn / 8) return wraps;
  std::size_t other_jumps = 0;
  auto cell = signal.begin();
  for (const Log::Episode episode : log.episodes) {
    double last = NAN;
    for (std::size_t row = episode.begin; row < episode.end; ++row, ++cell) {
      if (!is_present(*cell)) continue;
      const double jump = std::abs(*cell - std::exchange(last, *cell));
      if (jump > turn / 4) [[unlikely]] {
        if (jump > 0.8 * turn && jump < turn + rounding) wraps.push_back(row);
        other_jumps += jump < 0.75 * turn ? 1 : 0;
      }
    }
  }
  return 4 * other_jumps < wraps.size() + 1 ? wraps : RowList();
}

bool says_degrees(std::string name) {
  std::ranges::replace_if(
      name, [](char c) { return c == '_' || c == '(' || c == '['; }, ' ');
  return name.find(" deg") != std::string::npos || name.find("Deg") != std::string::npos ||
         name.find("\u00B0") != std::string::npos;
}

void check_unit(FileLog& log, std::size_t column, const CheckOptions& options,
                std::span<const Log::Episode> stretches) {
  const std::string& name = log.columns.obs[column];
  const bool in_radians = std::ranges::count(options.angles, name) > 0;
  const bool in_degrees = std::ranges::count(options.degrees, name) > 0;
  const Motion motion(log.obs[column], stretches);
  const auto warn = [&](std::string_view kind, std::string_view evidence, std::string_view flag) {
    const char* taken = in_radians ? "radians" : in_degrees ? "degrees" : "a plain number, jumps and all";
    log.warn(std::string(kind), name,
             fmt::format("column {} {}. It is taken as {}; name it with {}", excerpt(name), evidence, taken,
                         flag));
  };
  const RowList by_radians = in_radians ? RowList() : wraps_of(log, log.obs[column], motion, kTurnInRadians);
  const RowList by_degrees = in_degrees ? RowList() : wraps_of(log, log.obs[column], motion, kTurnInDegrees);
  const char* degrees_flag = in_radians ? "--degrees in place of --angles" : "--degrees";
  if (!by_degrees.empty()) {
    warn("degrees",
         fmt::format("wraps by 360, as an angle in degrees does ({})", log.places.name(by_degrees)),
         degrees_flag);
  } else if (!by_radians.empty()) {
    warn(in_degrees ? "degrees" : "angle",
         fmt::format("wraps by 2\u03C0, as an angle in radians does ({})", log.places.name(by_radians)),
         in_degrees ? "--angles in place of --degrees" : "--angles");
  } else if (in_radians && says_degrees(name)) {
    warn("degrees", "is named as an angle in degrees", degrees_flag);
  } else if (in_radians && motion.high - motion.low > 2 * kTurnInRadians && motion.large_step > 1) {
    warn("degrees",
         fmt::format(
             "runs from {:.4g} to {:.4g} in steps of {:.3g}, more than an angle in radians is likely to",
             motion.low, motion.high, motion.large_step),
         degrees_flag);
  }
}

/// The inner product of four observations in one row with the same four in another.
double overlap(const FileLog& log, std::span<const std::size_t, 4> parts, std::size_t row,
               std::size_t other) {
  double sum = 0;
  for (const std::size_t part : parts) sum += log.obs[part][row] * log.obs[part][other];
  return sum;
}

/// Whether the four have a length of 1 in nine rows of ten.
bool has_unit_length(const FileLog& log, std::span<const std::size_t, 4> parts, double tolerance) {
  constexpr std::size_t kRows = 100;
  std::size_t whole = 0, unit = 0;
  for (std::size_t row = 0; row < log.rows(); row += log.rows() / kRows | 1) {
    const double squared = overlap(log, parts, row, row);
    whole += is_present(squared) ? 1 : 0;
    unit += std::abs(squared - 1) < tolerance ? 1 : 0;
  }
  return 10 * unit >= 9 * whole;
}

void warn_of_flips(FileLog& log, std::span<const std::size_t, 4> parts) {
  RowList flips;
  for (const Log::Episode episode : log.episodes) {
    for (std::size_t row = episode.begin + 1, last = episode.begin; row < episode.end; ++row) {
      if (overlap(log, parts, row, last) < -0.9) flips.push_back(row);
      if (is_present(log.obs[parts[0]][row])) last = row;
    }
  }
  if (flips.empty()) return;
  const std::vector<std::string>& names = log.columns.obs;
  log.warn(
      "quaternion", names[parts[0]],
      fmt::format("columns {} to {} are a unit quaternion whose sign flips ({}). They are taken as plain "
                  "numbers, jumps and all; name them with --quaternion W,X,Y,Z",
                  excerpt(names[parts[0]]), excerpt(names[parts[3]]), log.places.name(flips)));
}

void undo_flips(FileLog& log, std::span<const std::size_t, 4> parts) {
  for (const Log::Episode episode : log.episodes) {
    std::optional<std::size_t> last;
    for (std::size_t row = episode.begin; row < episode.end; ++row) {
      if (!is_present(overlap(log, parts, row, row))) continue;
      if (last ? overlap(log, parts, row, *last) < 0 : log.obs[parts[0]][row] < 0) {
        for (const std::size_t part : parts) log.obs[part][row] *= -1;
      }
      last = row;
    }
  }
}

void check_quaternions(FileLog& log, const std::vector<std::string>& declared) {
  const std::vector<std::string>& names = log.columns.obs;
  std::array<std::size_t, 4> parts{};
  for (std::size_t first = 0; first < declared.size(); first += 4) {
    for (std::size_t i = 0; i < 4; ++i)
      parts[i] = std::ranges::find(names, declared[first + i]) - names.begin();
    require(has_unit_length(log, parts, kRoughLength),
            "--quaternion names {} and three more, which do not have a length of 1",
            excerpt(declared[first]));
    undo_flips(log, parts);
  }
  for (std::size_t first = 0; first + 4 <= names.size(); ++first) {
    parts = {first, first + 1, first + 2, first + 3};
    const auto is_declared = [&](std::size_t part) { return std::ranges::count(declared, names[part]) > 0; };
    if (std::ranges::any_of(parts, is_declared) || !has_unit_length(log, parts, kExactLength)) continue;
    warn_of_flips(log, parts);
    first += 3;
  }
}

}  // namespace

void check_angles(FileLog& log, const CheckOptions& options) {
  const std::vector<Log::Episode> stretches = sample_stretches(log, kAngleRows);
  for (std::size_t column = 0; column < log.obs.size(); ++column) check_unit(log, column, options, stretches);
  check_quaternions(log, options.quaternion);
}

}  // namespace credence::io::detail
