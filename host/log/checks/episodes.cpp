#include "host/log/checks/episodes.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "host/base/algebra/dense.hpp"
#include "host/log/checks/clock.hpp"
#include "host/log/checks/text.hpp"

namespace credence::io::detail {

namespace {

constexpr std::size_t kMostInstances = 8;
constexpr std::size_t kInstanceRows = 2048;

/// The mean distance between an observation's values 1, 2, ... rows apart. Entry 0 is their count.
std::array<double, kMostInstances + 1> distance_by_lag(const Signal& signal,
                                                       std::span<const Log::Episode> stretches) {
  std::array<double, kMostInstances + 1> sums{};
  for (const Log::Episode stretch : stretches) {
    const std::vector<double> values = copy_of(signal, stretch);
    for (std::size_t row = kMostInstances; row < values.size(); ++row) {
      if (!std::all_of(&values[row - kMostInstances], &values[row] + 1, is_present)) continue;
      ++sums[0];
      for (std::size_t lag = 1; lag <= kMostInstances; ++lag)
        sums[lag] += std::abs(values[row] - values[row - lag]);
    }
  }
  return sums;
}

/// The lag at which a signal comes back much nearer to itself than at any shorter one; 0 if there is none.
/// For independent values the ratio is 1 with a standard error of 1.1/√n, so a half is 4.5 of those at 100
/// rows.
std::size_t turn_length(const std::array<double, kMostInstances + 1>& distance) {
  constexpr double kLeastRows = 100;
  for (std::size_t lag = 2; lag <= kMostInstances && distance[0] >= kLeastRows; ++lag) {
    const auto [least, most] = std::minmax_element(&distance[1], &distance[lag]);
    // An oscillation comes back too, but by degrees: at half its period it is much farther than a row away.
    if (distance[lag] < *least / 2 && *most < 1.9 * *least) return lag;
  }
  return 0;
}

/// The squared error of predicting a signal from its own value and the actions `lag` rows before, by least
/// squares.
double error_from(const FileLog& log, const Signal& signal, std::span<const Log::Episode> stretches,
                  std::size_t lag) {
  using credence::detail::Matrix;
  const Eigen::Index terms = 2 + std::ssize(log.action);
  Matrix gram = Matrix::Zero(terms + 1, terms + 1);
  credence::detail::Vector values(terms + 1), origin;
  for (const Log::Episode stretch : stretches) {
    for (std::size_t row = stretch.begin + kMostInstances; row < stretch.end; ++row) {
      values(0) = 0, values(1) = signal[row - lag], values(terms) = signal[row];
      for (Eigen::Index i = 2; i < terms; ++i) values(i) = log.action[i - 2][row - lag];
      if (values.hasNaN()) continue;
      if (origin.size() == 0) origin = values, origin(0) = -1;  // so that a large offset costs no precision
      gram += (values - origin) * (values - origin).transpose();
    }
  }
  Matrix known = gram.topLeftCorner(terms, terms);
  known.diagonal() = known.diagonal() * (1 + 1e-9) +
                     credence::detail::Vector::Constant(terms, 1e-300);  // an action may be constant
  return gram(terms, terms) -
         gram.col(terms).head(terms).dot(credence::detail::solve(known, gram.col(terms).head(terms)).col(0));
}

}  // namespace

void follow_ids(FileLog& log) {
  const std::vector<int> ids = std::exchange(log.ids, {});
  if (ids.empty() || std::ranges::max(ids) + 1 == std::ssize(ids)) return;
  // An id that only comes back after long runs was used again, for another episode.
  const auto single = std::ranges::count(log.episodes, 1, &Log::Episode::rows);
  if (4 * single < std::ssize(ids)) return;

  RowList order(ids.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t run) { return ids[run]; });
  RowList rows, sizes(std::ranges::max(ids) + 1);
  for (const std::size_t run : order) {
    for (std::size_t row = log.episodes[run].begin; row < log.episodes[run].end; ++row) rows.push_back(row);
    sizes[ids[run]] += log.episodes[run].rows();
  }
  // Where the file starts again, it does so for every id.
  const RowList restarts = std::exchange(log.restarts, {});
  log.select(rows, sizes);
  const auto part_of = [&](std::size_t row) { return std::ranges::lower_bound(restarts, row); };
  for (std::size_t i = 0; i + 1 < rows.size() && !restarts.empty(); ++i) {
    if (part_of(rows[i]) != part_of(rows[i + 1])) log.restarts.push_back(i);
  }
}

void warn_of_lone_ids(FileLog& log) {
  if (log.columns.episode.empty() || !log.next_obs.empty() || log.has_successor_rows) return;
  RowList lone;
  for (const Log::Episode episode : log.episodes) {
    if (episode.rows() == 1) lone.push_back(episode.begin);
  }
  if (lone.empty()) return;
  log.warn("format", log.columns.episode,
           fmt::format(
               "column {} has an id that no row beside it shares, at {}. Such a row has no successor, and is "
               "left out; if the id is misspelled, correct it",
               excerpt(log.columns.episode), log.places.name(lone)));
}

void end_at_marks(FileLog& log) {
  log.split_after(log.done);
  log.split_after(std::exchange(log.restarts, {}));
}

bool find_instances(FileLog& log) {
  const std::vector<Log::Episode> stretches = sample_stretches(log, kInstanceRows);
  std::size_t turn = 0;
  for (const Signal& signal : log.obs) {
    const auto distance = distance_by_lag(signal, stretches);
    if (distance[1] == 0) continue;
    const std::size_t own = turn_length(distance);
    if (own == 0 || (turn != 0 && own != turn)) return false;
    // One system that alternates is still told best by the row just before.
    if (error_from(log, signal, stretches, 1) < error_from(log, signal, stretches, own)) return false;
    turn = own;
  }
  if (turn == 0) return false;
  const std::string finding = fmt::format(
      "each row is nearer to the one {0} rows later than to those between, as when {0} systems take turns. "
      "Name the column that says which system a row is of with --episode; if they are one system's rows, "
      "give "
      "--keep instances",
      turn);
  require(log.use == Use::inspection, "{}", finding);
  log.warn("instances", "", finding);
  return true;
}

void end_at_jumps(FileLog& log) {
  RowList jumps;
  for (std::size_t i = 0; i < log.obs.size(); ++i) {
    auto stated = log.next_obs[i].cbegin();
    auto seen = log.obs[i].cbegin();
    // Rows that share no successor, as in a shuffled buffer, show it in the first column.
    if (jumps.size() + 1 == log.rows()) break;
    const std::size_t known = jumps.size();
    for (std::size_t row = 0; ++seen != log.obs[i].cend(); ++row, ++stated) {
      if (*stated != *seen && is_present(*stated) && is_present(*seen)) jumps.push_back(row);
    }
    std::inplace_merge(jumps.begin(), jumps.begin() + known, jumps.end());
    jumps.erase(std::unique(jumps.begin(), jumps.end()), jumps.end());
  }
  // A row whose successor is not known may be followed by anything.
  for (std::size_t row = 0; log.has_blanks && row < log.rows(); ++row) {
    const auto is_linked = [&](std::size_t i) {
      return is_present(log.next_obs[i][row]) && is_present(log.obs[i][row + 1]);
    };
    bool linked = false;
    for (std::size_t i = 0; i < log.obs.size() && !linked && row + 1 < log.rows(); ++i) linked = is_linked(i);
    if (!linked) jumps.push_back(row);
  }
  log.split_after(std::move(jumps));
}

void add_successor_rows(FileLog& log) {
  const std::vector<Log::Episode> episodes = log.episodes;
  // Each signal is taken from the front as its longer copy grows, so that only one is ever held twice.
  const auto lengthen = [&](Signal& signal, const auto& last_cell) {
    Signal longer;
    for (const Log::Episode episode : episodes) {
      for (std::size_t row = 0; row < episode.rows(); ++row, signal.pop_front())
        longer.push_back(signal.front());
      longer.push_back(last_cell(episode.end - 1, longer.back()));
    }
    signal = std::move(longer);
  };
  if (!log.time.empty()) {
    const double step = usual_step(log);
    require(step > 0, "there is no time step: column '{}' never advances within an episode",
            log.columns.time);
    lengthen(log.time, [&](std::size_t, double time) { return time + step; });
    log.warn("clock", log.columns.time,
             fmt::format(
                 "an episode's last row has no later time, and takes the median step of {:.6g} ({} in all)",
                 step, episodes.size()));
  }
  for (std::size_t i = 0; i < log.obs.size(); ++i) {
    Signal stated = std::move(log.next_obs[i]);
    for (std::size_t e = 0; log.has_blanks && e < episodes.size(); ++e) {
      for (std::size_t row = episodes[e].begin + 1; row < episodes[e].end; ++row) {
        if (!is_present(log.obs[i][row])) log.obs[i][row] = stated[row - 1];
      }
    }
    lengthen(log.obs[i], [&](std::size_t row, double) { return stated[row]; });
  }
  for (std::vector<Signal>* group : {&log.action, &log.targets}) {
    for (Signal& signal : *group) lengthen(signal, [](std::size_t, double) { return NAN; });
  }
  log.next_obs.clear();
  log.done.clear();
  log.has_successor_rows = true;
  log.episodes.clear();
  Places places;
  places.are_lines = log.places.are_lines;
  for (const Log::Episode episode : episodes) {
    for (std::size_t row = 0; row <= episode.rows(); ++row)
      places.note(log.rows() + row, log.places.of(std::min(episode.begin + row, episode.end - 1)));
    log.add_episode(episode.rows() + 1);
  }
  log.places = std::move(places);
}

}  // namespace credence::io::detail
