#include "host/log/read/table_rows.hpp"

#include <credence/limits.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#include "host/log/checks/text.hpp"

namespace credence::io::detail {

namespace {

/// Whether a row's first cell says that it sums up the rows above.
bool is_labelled_total(const Record& record) {
  const auto label = std::ranges::find_if(record.cells, [](std::string_view cell) { return !cell.empty(); });
  if (label == record.cells.end() || label->front() < 'A') return false;
  constexpr auto kLabels =
      std::to_array<std::string_view>({"total", "totals", "grand total", "sum", "summe", "gesamt", "average",
                                       "avg", "mean", "median", "min", "max"});
  const std::string_view word = label->substr(0, label->find(':'));
  return std::ranges::any_of(kLabels,
                             [&](std::string_view known) { return equal_ignoring_case(word, known); });
}

class RowReader {
 public:
  explicit RowReader(const TablePlan& plan)
      : plan_(plan), is_numeric_(plan.header.names.size()), dates_(plan.dates) {
    for (const TablePlan::Field& field : plan.fields) is_numeric_[field.column] = 1;
    if (plan.done) is_numeric_[*plan.done] = 1;
    rows_.cells.resize(plan.fields.size());
  }

  TableRows read(const Block& block) && {
    std::size_t line = block.first_line;
    for (std::string_view text = block.text; !text.empty();
         text.remove_prefix(record_.bytes), line += record_.lines) {
      line_ = plan_.lines.of(line);
      record_.split(text, plan_.header.separator, is_numeric_);
      if (record_.status != Record::Status::whole) refuse_record();
      if (record_.is_blank()) {
        ++rows_.blank_lines;
      } else if (is_comment()) {
        ++rows_.comments;
      } else if (repeats_header()) {
        rows_.after_headers.push_back(rows_.rows);
      } else {
        read_row_or_note();
      }
    }
    return std::move(rows_);
  }

 private:
  /// Or a Markdown fence. A whole row that starts with # is data: its first cell may be any text.
  [[nodiscard]] bool is_comment() const {
    const std::string_view first = record_.cells[0];
    if (first.starts_with("```")) return record_.cells.size() == 1;
    return (first == "#" || first.starts_with("# ")) && record_.cells.size() < plan_.named_width;
  }

  /// As where files were joined end to end.
  [[nodiscard]] bool repeats_header() const {
    return record_.cells.size() >= plan_.named_width &&
           record_.cells[plan_.named_width - 1] == plan_.header.names[plan_.named_width - 1] &&
           !parse_number(plan_.header.names[plan_.named_width - 1]) &&
           std::equal(record_.cells.begin() + 1, record_.cells.begin() + plan_.named_width,
                      plan_.header.names.begin() + 1);
  }

  void read_row_or_note() {
    try {
      read_row();
    } catch (const InputError& error) {
      const auto has_number = [&](const TablePlan::Field& field) {
        return field.column < record_.cells.size() && is_meant_as_number(record_.cells[field.column]);
      };
      const bool is_text = std::ranges::none_of(plan_.fields, has_number) && !starts_like_data();
      constexpr std::size_t kMostNotes = 20;
      if (rows_.notes.size() == kMostNotes || !(is_text || is_labelled_total(record_))) {
        throw InputError(rows_.notes.empty() ? error.what() : rows_.notes[0].fault);
      }
      for (std::vector<double>& cells : rows_.cells) cells.resize(rows_.rows);
      rows_.notes.push_back({line_, error.what()});
      return;
    }
    if (!rows_.notes.empty()) throw InputError(rows_.notes[0].fault);
    if (is_labelled_total(record_)) rows_.totals.push_back(rows_.rows);
    rows_.places.note(rows_.rows++, line_);
  }

  [[nodiscard]] bool starts_like_data() const {
    const std::string_view first = record_.cells[0];
    return !first.empty() && first[0] >= '0' && first[0] <= '9';
  }

  void read_row() {
    check_width();
    const std::size_t numbers = plan_.fields.size() - (dates_ ? 1 : 0);
    for (std::size_t i = 0; i < numbers; ++i) rows_.cells[i].push_back(number(plan_.fields[i]));
    if (dates_) rows_.cells.back().push_back(seconds(plan_.fields.back().column));
    if (plan_.choice) check_choice(rows_.cells[*plan_.choice].back());
    const double done = plan_.done ? number(done_) : 0;
    if (done != 0 && done != 1 && (is_present(done) || !plan_.inputs_only))
      refuse(*plan_.done, "0, 1, true or false");
    if (plan_.episode) read_episode_id(record_.cells[*plan_.episode]);
    if (done == 1) rows_.done.push_back(rows_.rows);
  }

  void read_episode_id(std::string_view id) {
    if (id.empty()) refuse(*plan_.episode, "an episode's id");
    if (rows_.ids.empty() || id != rows_.ids.back().second) rows_.ids.emplace_back(rows_.rows, id);
  }

  /// A cell too many or too few may have moved all that follow it.
  void check_width() const {
    const auto& cells = record_.cells;
    if (cells.size() >= plan_.least_width && cells.size() <= plan_.header.names.size()) return;
    require(cells.size() > plan_.named_width && std::all_of(cells.begin() + plan_.named_width, cells.end(),
                                                            [](auto cell) { return cell.empty(); }),
            "line {} has {}, but the header on line {} names {}{}", line_, counted(cells.size(), "cell"),
            plan_.header.line, plan_.named_width,
            cells.size() > plan_.named_width && plan_.header.separator == ','
                ? "; a cell that holds a comma needs quotes, and decimal commas need semicolons between cells"
                : "");
  }

  double number(const TablePlan::Field& field) {
    std::string_view cell = record_.cells[field.column];
    if (!field.unit.empty() && cell.ends_with(field.unit)) cell.remove_suffix(field.unit.size());
    const double value = rows_.numbers.read(cell, record_.numbers[field.column], field.thousands, line_);
    if (std::isfinite(value)) return value;
    if (!field.is_lenient && !is_missing_value(cell))
      refuse(field.column, "a number, written like -1234.5, or empty");
    rows_.has_blanks = true;
    return NAN;
  }

  double seconds(std::size_t column) {
    std::optional<double> value;
    try {
      value = dates_.value().read(record_.cells[column]);
    } catch (const InputError& error) {
      throw InputError(fmt::format("line {}, column {}: {}", line_, column + 1, error.what()));
    }
    if (value) return *value;
    if (!is_missing_value(record_.cells[column]))
      refuse(column, "a date or a time, written as in the first row");
    rows_.has_blanks = true;
    return NAN;
  }

  void check_choice(double action) const {
    const int choices = plan_.columns.action_choices;
    if (!is_present(action) || (action >= 0 && action < choices && action == std::floor(action))) return;
    refuse(plan_.fields[plan_.choice.value()].column,
           fmt::format("a whole number from 0 to {}", choices - 1));
  }

  [[noreturn]] void refuse(std::size_t column, std::string_view expected) const {
    const std::string_view cell = record_.cells[column];
    throw InputError(fmt::format("line {}, column {} ({}): the cell is {}; it must be {}", line_, column + 1,
                                 excerpt(plan_.header.names[column]), cell.empty() ? "empty" : excerpt(cell),
                                 expected));
  }

  [[noreturn]] void refuse_record() const {
    require(record_.status != Record::Status::too_wide, "line {} is past the limit of {} columns", line_,
            limits::kTableColumns);
    require(
        record_.status != Record::Status::text_after_quote,
        "line {}, column {}: text follows the closing quote; a quote within a quoted cell must be doubled",
        line_, record_.cells.size());
    throw InputError(
        fmt::format("line {}, column {}: a quote is never closed, or the row is past the limit of {} bytes",
                    line_, record_.cells.size() + 1, limits::kTableRowBytes));
  }

  const TablePlan& plan_;
  std::vector<char> is_numeric_;  // by column
  std::optional<DateReader> dates_;
  TablePlan::Field done_{.column = plan_.done.value_or(0), .is_lenient = plan_.inputs_only};
  TableRows rows_;
  Record record_;
  std::size_t line_ = 0;
};

}  // namespace

TableRows read_rows(const TablePlan& plan, const Block& block) { return RowReader(plan).read(block); }

}  // namespace credence::io::detail
