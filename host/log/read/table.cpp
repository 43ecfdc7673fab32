#include "host/log/read/table.hpp"

#include <credence/limits.hpp>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <future>
#include <unordered_map>

#include "host/log/checks/text.hpp"
#include "host/log/read/labview.hpp"
#include "host/log/read/listing.hpp"
#include "host/log/read/table_rows.hpp"
#include "kernels/common/cores.hpp"
#include "kernels/common/thread_pool.hpp"

namespace credence::io::detail {

namespace {

/// More would only wait for the one thread that reads the file and joins the blocks.
constexpr unsigned kUsefulThreads = 8;

std::string table_format(char separator) {
  constexpr auto kNames = std::to_array<std::string_view>({"commas", "semicolons", "tabs", "bars", "spaces"});
  return fmt::format("table with {}", kNames.at(kSeparators.find(separator)));
}

/// Joins the stretches of a table into its log.
class TableJoiner {
 public:
  explicit TableJoiner(const TablePlan& plan) : plan_(plan) {
    log_.columns = plan.columns;
    log_.warnings = plan.warnings;
    log_.has_blanks = false;
    log_.places.are_lines = true;
    log_.size_signals();
    if (plan.inputs_only) log_.targets.clear();
    if (plan.has_next_obs) log_.next_obs.resize(log_.obs.size());
  }

  void append(const TableRows& later) {
    if (!all_.notes.empty() && later.rows > 0) throw InputError(all_.notes[0].fault);
    for (auto cells = later.cells.begin(); Signal * signal : log_.all_signals()) {
      signal->insert(signal->end(), cells->begin(), cells->end());
      ++cells;
    }
    for (const auto list : {&TableRows::done, &TableRows::after_headers, &TableRows::totals}) {
      for (const std::size_t row : later.*list) (all_.*list).push_back(all_.rows + row);
    }
    for (const auto& [row, name] : later.ids) {
      const int id = ids_.try_emplace(plain_text(name), static_cast<int>(ids_.size())).first->second;
      if (!log_.ids.empty() && log_.ids.back() == id) continue;
      log_.add_episode(all_.rows + row - log_.rows());
      log_.ids.push_back(id);
    }
    if (later.rows > 0) log_.places.append(later.places, all_.rows);
    log_.has_blanks = log_.has_blanks || later.has_blanks;
    all_.rows += later.rows;
    require(all_.rows <= limits::kRows, "the table is past the limit of {} rows", limits::kRows);
    all_.notes.insert(all_.notes.end(), later.notes.begin(), later.notes.end());
    all_.numbers.merge(later.numbers);
    all_.blank_lines += later.blank_lines;
    all_.comments += later.comments;
  }

  FileLog finish() && {
    if (all_.rows == 0 && !all_.notes.empty()) throw InputError(all_.notes[0].fault);
    all_.numbers.check_marks(plan_.header.separator, log_);
    log_.add_episode(all_.rows - log_.rows());
    log_.done = std::move(all_.done);
    for (const std::size_t row : all_.after_headers) {
      if (row > 0) log_.restarts.push_back(row - 1);
    }
    if (plan_.dates && !plan_.dates->has_dates()) count_on_past_midnight();
    log_.leave_out(plan_.header.line - 1, "above the header");
    log_.leave_out(plan_.unit_rows, "units or a rule, under the header");
    log_.leave_out(all_.blank_lines, "empty");
    log_.leave_out(all_.comments, "a comment");
    log_.leave_out(all_.after_headers.size(), "the header again, which starts a new episode");
    leave_out_footer();
    log_.summary.format = table_format(plan_.header.separator) +
                          (all_.numbers.has_decimal_commas() ? " and decimal commas" : "");
    return std::move(log_);
  }

 private:
  void count_on_past_midnight() {
    constexpr double kDay = 86400;
    double days = 0, last = 0;
    for (double& time : log_.time) {
      if (!is_present(time)) continue;
      days += time < std::exchange(last, time) - kDay / 2 ? 1 : 0;
      time += days * kDay;
    }
  }

  /// A label such as Total that other rows have too is a category, and no sum.
  void leave_out_footer() {
    const RowList& totals = all_.totals;
    const bool has_totals =
        !totals.empty() && totals[0] + totals.size() == all_.rows && totals[0] > totals.size();
    const std::size_t lines = all_.notes.size() + (has_totals ? totals.size() : 0);
    if (lines == 0) return;
    log_.warn(
        "format", "",
        fmt::format("from line {} on, the table holds totals or text, and not data: {} left out",
                    has_totals ? log_.places.of(totals[0]) : all_.notes[0].line, counted(lines, "line")));
    log_.leave_out(lines, "a total or a note, below the data");
    if (!has_totals) return;
    log_.remove(totals);
    log_.ids.resize(std::min(log_.ids.size(), log_.episodes.size()));
  }

  const TablePlan& plan_;
  FileLog log_;
  TableRows all_;  // but for what the log holds
  std::unordered_map<std::string, int> ids_;
};

/// The number or the time in a cell; NaN if it has none.
double value_in(std::string_view cell, std::optional<DateReader>& dates) {
  if (dates) return dates->read(cell).value_or(NAN);
  const double value = parse_number(cell).value_or(Number{NAN}).value;
  return std::isfinite(value) ? value : NAN;
}

/// Makes the stream of a LabVIEW file that of a plain table. False for any other.
bool unpack_labview(BlockStream& stream, const std::vector<std::string>& wanted, Places& lines) {
  if (!is_labview(stream.ahead())) return false;
  std::string text;
  while (!stream.at_end()) text += stream.next('\t').text;
  stream = BlockStream(Block{labview_as_table(text, wanted, lines)});
  return true;
}

/// Blocks that wait for a thread to parse them.
class BlockQueue {
 public:
  std::future<TableRows> offer(const TablePlan& plan, Block block) {
    const std::scoped_lock lock(mutex_);
    changed_.notify_one();
    return tasks_.emplace_back([&plan, block = std::move(block)] { return read_rows(plan, block); })
        .get_future();
  }

  /// False if none is left.
  bool parse_one(bool waits) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !waits || is_closed_ || !tasks_.empty(); });
    if (is_closed_ || tasks_.empty()) return false;
    std::packaged_task<TableRows()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
    return true;
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::packaged_task<TableRows()>> tasks_;
  bool is_closed_ = false;
};

/// The caller reads the blocks and joins them in order, so the fault that is reported is the file's first.
/// While it waits it parses them, as the other threads do.
void read_blocks(BlockStream& stream, const TablePlan& plan, int threads, TableJoiner& joiner) {
  BlockQueue queue;
  const auto work = [&](int part) {
    while (part > 0 && queue.parse_one(/*waits=*/true)) continue;
    const std::unique_ptr<BlockQueue, void (*)(BlockQueue*)> closer(&queue,
                                                                    [](BlockQueue* own) { own->close(); });
    for (std::deque<std::future<TableRows>> pending; part == 0 && (!stream.at_end() || !pending.empty());) {
      while (!stream.at_end() && std::ssize(pending) < 3 * threads - 2)
        pending.push_back(queue.offer(plan, stream.next(plan.header.separator)));
      while (pending.front().wait_for(std::chrono::seconds(0)) != std::future_status::ready &&
             queue.parse_one(/*waits=*/false))
        continue;
      joiner.append(pending.front().get());
      pending.pop_front();
    }
  };
  const int parts = stream.is_all_read() ? 1 : threads;
  credence::detail::run_on_threads(
      parts, parts, [](const void* closure, int part) { (*static_cast<decltype(&work)>(closure))(part); },
      &work);
}

}  // namespace

unsigned reading_threads(const ReadOptions& options) {
  credence::detail::require_range("threads", options.threads, 0, limits::kThreads);
  return std::min<unsigned>(options.threads > 0 ? options.threads : credence::detail::default_threads(),
                            kUsefulThreads);
}

FileLog read_table(BlockStream stream, const ReadOptions& options) {
  Places lines;
  const bool from_labview = unpack_labview(stream, header_names(options), lines);
  TablePlan plan = plan_table(stream.ahead(), options);
  plan.lines = std::move(lines);
  stream.take(plan.data_start);
  TableJoiner joiner(plan);
  read_blocks(stream, plan, static_cast<int>(reading_threads(options)), joiner);
  FileLog log = std::move(joiner).finish();
  if (from_labview) log.summary.format = "LabVIEW";
  return log;
}

Listing list_table(BlockStream stream, const std::string& time) {
  Places lines;
  const bool from_labview = unpack_labview(stream, {}, lines);
  const Header header = time.empty() && !from_labview
                            ? guess_header(stream.ahead())
                            : find_header(stream.ahead(), {time.empty() ? "X_Value" : time});
  stream.take(past_units(stream.ahead(), header).first);
  const std::optional<std::size_t> clock = time.empty() ? guess_clock(header.names) : header.find(time);
  std::vector<SampleCounter> counters(header.names.size());
  std::optional<DateReader> dates, no_dates;
  Record record;
  while (!stream.at_end()) {
    const Block block = stream.next(header.separator);
    for (std::string_view text = block.text; !text.empty(); text.remove_prefix(record.bytes)) {
      record.split(text, header.separator);
      require(record.status == Record::Status::whole,
              "a row from line {} on has a stray quote, or is too long", block.first_line);
      record.cells.resize(counters.size());
      if (clock && counters[*clock].samples() == 0) dates = DateReader::learn({&record.cells[*clock], 1});
      const double now = clock ? value_in(record.cells[*clock], dates) : NAN;
      for (std::size_t i = 0; i < counters.size(); ++i) {
        if (is_present(i == clock ? now : value_in(record.cells[i], no_dates))) counters[i].add(now);
      }
    }
  }
  Listing listing{.format = from_labview ? "LabVIEW" : table_format(header.separator)};
  if (clock && counters[*clock].samples() > 0) listing.clock = printable(header.names[*clock]);
  for (std::size_t i = 0; i < counters.size(); ++i) {
    if (!header.names[i].empty()) listing.signals.push_back(counters[i].summary(printable(header.names[i])));
  }
  return listing;
}

}  // namespace credence::io::detail
