#include "host/log/checks/file_log.hpp"

#include <algorithm>

#include "host/log/columns.hpp"

namespace credence::io::detail {

void Places::append(const Places& later, std::size_t rows) {
  for (const Run& run : later.runs_) note(rows + run.row, run.place);
}

std::size_t Places::of(std::size_t row) const {
  const Run& run =
      row >= runs_.back().row ? runs_.back() : *(std::ranges::upper_bound(runs_, row, {}, &Run::row) - 1);
  return run.place + (row - run.row);
}

std::string Places::name(std::span<const std::size_t> rows) const {
  constexpr std::size_t kNamed = 5;
  std::string text = fmt::format("{}{}", are_lines ? "line" : "row", rows.size() == 1 ? "" : "s");
  for (std::size_t i = 0; i < std::min(rows.size(), kNamed); ++i)
    text += fmt::format("{} {}", i == 0 ? "" : ",", of(rows[i]));
  return rows.size() > kNamed ? fmt::format("{} and {} more", text, rows.size() - kNamed) : text;
}

Places Places::select(const RowList& rows) const {
  Places selected;
  selected.are_lines = are_lines;
  for (std::size_t i = 0; i < rows.size(); ++i) selected.note(i, of(rows[i]));
  return selected;
}

void FileLog::size_signals() {
  obs.resize(columns.obs.size());
  action.resize(credence::detail::action_names(columns).size());
  targets.resize(credence::detail::target_count(columns));
}

std::vector<FileLog::Column> FileLog::named_signals() {
  std::vector<Column> named;
  for (std::size_t i = 0; i < obs.size(); ++i) named.push_back({columns.obs[i], obs[i], false});
  for (std::size_t i = 0; i < action.size(); ++i)
    named.push_back({credence::detail::action_names(columns)[i], action[i], true});
  for (std::size_t i = 0; i < targets.size(); ++i)
    named.push_back({columns.is_regression() ? columns.targets[i] : columns.reward, targets[i], false});
  return named;
}

std::vector<Signal*> FileLog::all_signals() {
  std::vector<Signal*> signals;
  for (std::vector<Signal>* group : {&obs, &action, &targets, &next_obs}) {
    for (Signal& signal : *group) signals.push_back(&signal);
  }
  if (!columns.time.empty()) signals.push_back(&time);
  return signals;
}

void FileLog::add_episode(std::size_t count) {
  if (count > 0) episodes.push_back({rows(), rows() + count});
}

void FileLog::split_after(RowList last_rows) {
  if (last_rows.empty()) return;
  std::ranges::sort(last_rows);
  auto last = last_rows.begin();
  for (const Episode whole : std::exchange(episodes, {})) {
    for (; last != last_rows.end() && *last < whole.end; ++last) add_episode(*last + 1 - rows());
    add_episode(whole.end - rows());
  }
}

void FileLog::select(const RowList& kept, const RowList& sizes) {
  for (Signal* signal : all_signals()) {
    Signal selected;
    for (const std::size_t row : kept) selected.push_back((*signal)[row]);
    *signal = std::move(selected);
  }
  for (RowList* marks : {&done, &restarts}) {
    std::vector<bool> is_marked(rows());
    for (const std::size_t row : std::exchange(*marks, {})) is_marked[row] = true;
    for (std::size_t i = 0; i < kept.size(); ++i) {
      if (is_marked[kept[i]]) marks->push_back(i);
    }
  }
  places = places.select(kept);
  episodes.clear();
  for (const std::size_t size : sizes) add_episode(size);
}

void FileLog::remove(const RowList& removed) {
  if (removed.empty()) return;
  RowList kept, sizes;
  auto next = removed.begin();
  for (const Episode episode : episodes) {
    const std::size_t before = kept.size();
    for (std::size_t row = episode.begin; row < episode.end; ++row) {
      if (next != removed.end() && *next == row) {
        ++next;
      } else {
        kept.push_back(row);
      }
    }
    sizes.push_back(kept.size() - before);
  }
  select(kept, sizes);
}

void FileLog::leave_out(std::size_t count, const std::string& reason) {
  if (count > 0) summary.left_out.push_back({reason, count});
}

void FileLog::suspect(const RowList& rows) {
  for (const std::size_t row : rows) suspect_places.push_back(places.of(row));
}

}  // namespace credence::io::detail
