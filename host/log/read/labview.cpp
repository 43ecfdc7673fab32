#include "host/log/read/labview.hpp"

#include <credence/limits.hpp>

#include <algorithm>

#include "host/log/checks/text.hpp"
#include "host/log/read/header.hpp"
#include "host/log/read/numbers.hpp"

namespace credence::io::detail {

namespace {

constexpr std::string_view kXValue = "X_Value", kComment = "Comment";

using Cells = std::vector<std::string_view>;

/// Calls `visit(line, cells)` for each line that has a value, but those of special blocks. Nothing is quoted.
void for_each_lvm_line(std::string_view text, const auto& visit) {
  const char separator = text.find("\nSeparator,") == std::string_view::npos ? '\t' : ',';
  bool is_special = false;
  Cells cells;
  for (std::size_t line = 1; !text.empty(); ++line) {
    const std::string_view row = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(row.size() + 1, text.size()));
    cells.clear();
    for (std::size_t at = 0, end = 0; at <= row.size(); at = end + 1) {
      end = std::min(row.find(separator, at), row.size());
      const std::string_view cell = row.substr(at, end - at);
      cells.push_back(cell.substr(0, cell.find_last_not_of(' ') + 1));
    }
    is_special = is_special || cells[0] == "***Start_Special***";
    if (!is_special && std::ranges::count(cells, "") < std::ssize(cells)) visit(line, cells);
    is_special = is_special && cells[0] != "***End_Special***";
  }
}

double lvm_number(std::string_view cell) { return parse_number(cell).value_or(Number{NAN}).value; }

/// Where the file has a decimal comma, nothing else has a comma in a number.
std::string with_point(std::string_view number) {
  std::string text(number);
  std::ranges::replace(text, ',', '.');
  return text;
}

class LabviewTable {
 public:
  LabviewTable(std::string_view text, const std::vector<std::string>& wanted, Places& lines) : lines_(lines) {
    for_each_lvm_line(text, [&](std::size_t line, const Cells& cells) {
      if (cells[0] != kXValue) return;
      if (header_.line == 0) header_.line = line;
      find_channels(cells);
    });
    require(header_.line != 0, "no line of this LabVIEW file names its channels");
    for (const std::string& name : wanted) {
      const std::optional<std::size_t> slot = header_.find(name);
      if (slot > 0U && header_.names[*slot] != kComment) wanted_.push_back(*slot);
      wants_clock_ |= slot == 0U;
    }
    last_times_.resize(header_.names.size());
    table_.assign(rows_ = header_.line - 1, '\n');
    write(header_.line, header_.names);
    for_each_lvm_line(text, [&](std::size_t line, const Cells& cells) {
      if (cells[0] == kXValue) return start_segment(cells);
      if (line > header_.line && (cells[0].empty() || parse_number(cells[0])))
        return add_samples(line, cells);
      tags_[cells[0]] = cells;
      if (tag_line_ == 0) tag_line_ = line;
    });
  }

  std::string take() && { return std::move(table_); }

 private:
  struct Channel {
    std::size_t column, x_column, slot;         // in the segment, and in the table
    double samples = 0, start = 0, step = NAN;  // as the segment's header has them
    double count = 0;                           // of its samples so far
    std::string time;                           // of its sample on this line; empty if it has none
  };

  /// By name, since each segment may have its own. A comment counts as one.
  std::vector<Channel> find_channels(const Cells& names) {
    std::vector<Channel> channels;
    for (std::size_t column = 1, x_column = 0; column < names.size(); ++column) {
      if (names[column] == kXValue) x_column = column;
      if (x_column == column || names[column].empty()) continue;
      std::size_t slot = 1;
      while (slot < header_.names.size() &&
             (header_.names[slot] != names[column] || std::ranges::count(channels, slot, &Channel::slot) > 0))
        ++slot;
      require(slot < limits::kTableColumns, "it is past the limit of {} columns", limits::kTableColumns);
      if (slot == header_.names.size()) header_.names.emplace_back(names[column]);
      channels.push_back({column, x_column, slot});
    }
    return channels;
  }

  void start_segment(const Cells& names) {
    channels_ = find_channels(names);
    width_ = names.size();
    tag_line_ = 0;
    is_new_segment_ = true;
    most_samples_ = 0;
    const Channel* timed = nullptr;
    has_several_rates_ = false;
    for (Channel& channel : channels_) {
      const auto tag = [&](std::string_view key) {
        return channel.column < tags_[key].size() ? lvm_number(tags_[key][channel.column]) : NAN;
      };
      channel = {channel.column, channel.x_column, channel.slot, tag("Samples"), tag("X0"), tag("Delta_X")};
      most_samples_ = std::fmax(most_samples_, channel.samples);
      if (!(channel.samples > 1 && channel.step > 0)) continue;
      // A step of 1 is also what LabVIEW writes for values that have no clock.
      if (timed != nullptr && timed->step != channel.step)
        has_several_rates_ |= timed->samples != channel.samples || (timed->step != 1 && channel.step != 1);
      if (timed == nullptr || timed->step == 1) timed = &channel;
    }
    if (!channels_.empty()) shared_ = timed != nullptr ? *timed : channels_[0];
  }

  static std::string next_time(Channel& channel) {
    const double time = channel.start + channel.step * channel.count++;
    return std::isfinite(time) ? fmt::format("{:.15g}", time) : "";
  }

  void add_samples(std::size_t line, Cells cells) {
    require(tag_line_ == 0, "line {} has text in place of a time, or a header with no names after it",
            tag_line_);
    const std::size_t given = cells.size();
    cells.resize(std::max(given, width_));
    require(std::all_of(cells.begin() + width_, cells.end(), [](auto cell) { return cell.empty(); }),
            "line {} has {}, but its header names {}", line, counted(given, "cell"), width_);
    const bool has_x_columns = !channels_.empty() && channels_.back().x_column > 0;
    const std::string shared = cells[0].empty() ? next_time(shared_) : with_point(cells[0]);
    std::vector<const Channel*> makers;  // of a row each
    for (Channel& channel : channels_) {
      if (header_.names[channel.slot] == kComment) continue;
      require(channel.column < given || channel.samples < most_samples_, "line {} has {}, and is cut short",
              line, counted(given, "cell"));
      const bool is_sampled = !cells[channel.column].empty();
      channel.time = has_x_columns                       ? with_point(cells[channel.x_column])
                     : !has_several_rates_               ? shared
                     : is_sampled && channel.samples > 1 ? next_time(channel)
                                                         : "";
      const bool makes_row = !channel.time.empty() || (!has_several_rates_ && (is_sampled || !has_x_columns));
      if (makes_row && (wanted_.empty() || std::ranges::count(wanted_, channel.slot) > 0) &&
          std::ranges::count(makers, channel.time, &Channel::time) == 0)
        makers.push_back(&channel);
    }
    for (const Channel* maker : makers) {
      if (std::exchange(is_new_segment_, false) && rows_ > header_.line && !goes_on(*maker))
        write(line, header_.names);
      std::vector<std::string> row(header_.names.size());
      if (wants_clock_ || wanted_.empty() || !cells[0].empty()) row[0] = maker->time;
      for (const Channel& channel : channels_) {
        if (channel.time != maker->time && !(channel.time.empty() && maker == makers[0])) continue;
        const std::string_view cell = cells[channel.column];
        row[channel.slot] = header_.names[channel.slot] == kComment ? std::string(cell) : with_point(cell);
        last_times_[channel.slot] = maker->time;
      }
      write(line, row);
    }
  }

  /// Whether a segment's clock takes up where the last one's stopped, as when a loop writes what it acquires.
  [[nodiscard]] bool goes_on(const Channel& channel) const {
    const double step = lvm_number(channel.time) - lvm_number(last_times_[channel.slot]);
    return step > 0 && (channel.samples == 1 || step < 1.5 * channel.step);
  }

  void write(std::size_t line, const std::vector<std::string>& row) {
    for (const std::string& cell : row) {
      const bool needs_quotes = cell.find_first_of(",\"") != std::string::npos;
      table_.append(needs_quotes ? 1 : 0, '"');
      for (const char letter : cell) table_.append(letter == '"' ? 2 : 1, letter);
      table_ += needs_quotes ? "\"," : ",";
    }
    table_.back() = '\n';
    lines_.note(++rows_, line);
  }

  Places& lines_;
  Header header_{.names = {std::string(kXValue)}};
  std::vector<std::size_t> wanted_;
  bool wants_clock_ = false;  // or else an empty X_Value stays so, and is no input of a regression
  std::string table_;
  std::size_t rows_ = 0;
  std::vector<std::string> last_times_;  // by slot
  std::map<std::string_view, Cells> tags_;
  std::size_t tag_line_ = 0;  // where a header began whose names have not come yet

  // Of the segment.
  std::vector<Channel> channels_;
  Channel shared_{};  // whose clock the rows have, if they have one
  std::size_t width_ = 0;
  double most_samples_ = 0;
  bool has_several_rates_ = false, is_new_segment_ = false;
};

}  // namespace

bool is_labview(std::string_view opening) {
  return opening.starts_with("LabVIEW Measurement") && opening.find("\nX_Value") != std::string_view::npos;
}

std::string labview_as_table(std::string_view text, const std::vector<std::string>& wanted, Places& lines) {
  return LabviewTable(text, wanted, lines).take();
}

}  // namespace credence::io::detail
