#include "host/log/read/table_plan.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <tuple>

#include "host/log/checks/text.hpp"
#include "host/log/columns.hpp"
#include "host/log/read/numbers.hpp"
#include "host/log/read/records.hpp"

namespace credence::io::detail {

namespace {

std::optional<std::size_t> locate(const TablePlan& plan, const std::string& name) {
  return name.empty() ? std::nullopt : plan.header.find(name);
}

/// All the columns or, if one is not there, none.
bool add_fields(TablePlan& plan, const std::vector<std::string>& names, bool is_lenient = false) {
  const auto is_there = [&](const std::string& name) { return locate(plan, name).has_value(); };
  if (names.empty() || !std::ranges::all_of(names, is_there)) return false;
  for (const std::string& name : names)
    plan.fields.push_back({.column = *locate(plan, name), .is_lenient = is_lenient});
  return true;
}

/// The opening rows, by column.
struct Opening {
  std::vector<std::vector<std::string_view>> cells;  ///< those that have a value
  std::size_t rows = 0;
  std::size_t short_rows = 0;  ///< without their last named cell

  Opening(std::string_view text, const TablePlan& plan) : cells(plan.header.names.size()) {
    constexpr std::size_t kRows = 1000;
    Record record;
    for (; rows < kRows; text.remove_prefix(record.bytes)) {
      record.split(text, plan.header.separator);
      if (record.status != Record::Status::whole) break;
      if (record.is_blank()) continue;
      ++rows;
      short_rows += record.cells.size() + 1 == plan.named_width ? 1 : 0;
      for (std::size_t i = 0; i < std::min(cells.size(), record.cells.size()); ++i) {
        if (!record.cells[i].empty()) cells[i].push_back(record.cells[i]);
      }
    }
  }
};

/// Names that differ only in letter case may have found the same column.
void require_distinct_columns(const TablePlan& plan) {
  require(!plan.fields.empty(), "there are no input columns to read");
  std::vector<bool> used(plan.header.names.size());
  for (const TablePlan::Field& field : plan.fields) {
    require(!used[field.column], "column {} is named twice", excerpt(plan.header.names[field.column]));
    used[field.column] = true;
  }
}

/// Whether numbers are dates: all within the years 1990 to 2060 in one of the usual counts, and either named
/// as dates or, in a spreadsheet's days, in order.
bool holds_serial_dates(std::string name, std::span<const std::string_view> cells) {
  std::vector<double> values;
  for (const std::string_view cell : cells) {
    const std::optional<Number> number = parse_number(cell);
    if (number && std::isfinite(number->value)) values.push_back(number->value);
  }
  if (values.empty()) return false;
  const auto [least, most] = std::ranges::minmax(values);
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto has = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  const bool is_named = has("date") || has("datum") || has("time") || has("stamp") || has("day") ||
                        has("when") || name.ends_with("_at") || name.ends_with("_on");
  struct Count {
    double first, last;
    bool needs_name;
  };
  constexpr std::size_t kLeastInOrder = 8;  // rows that are in order by chance once in 40,320
  constexpr auto kCounts = std::to_array<Count>({{32874, 58440, false},       // a spreadsheet's days
                                                 {726834, 752400, true},      // MATLAB's days
                                                 {19900101, 20600101, true},  // yyyymmdd
                                                 {6.3e8, 2.85e9, true},       // Unix seconds
                                                 {6.3e11, 2.85e12, true}});   // and milliseconds
  const bool in_order = values.size() >= kLeastInOrder && least < most &&
                        (std::ranges::is_sorted(values) || std::ranges::is_sorted(values, std::greater()));
  return std::ranges::any_of(kCounts, [&, least = least, most = most](const Count& count) {
    return least >= count.first && most <= count.last && (is_named || (in_order && !count.needs_name));
  });
}

/// The unit that follows every number of a column; empty if there is none, or they differ.
std::string shared_unit(std::span<const std::string_view> cells) {
  std::string_view unit;
  std::size_t count = 0;
  for (const std::string_view cell : cells) {
    if (is_missing_value(cell)) continue;
    const std::string_view own = unit_after_number(cell);
    if (own.empty() || (count++ > 0 && own != unit)) return "";
    unit = own;
  }
  return count > 1 ? std::string(unit) : "";
}

/// Every named column of numbers that has no other use.
void choose_inputs(TablePlan& plan, const Opening& opening) {
  std::vector<std::optional<std::size_t>> taken{plan.episode, plan.done};
  for (const std::string& name : plan.columns.targets) taken.push_back(locate(plan, name));
  for (std::size_t column = 0; column < opening.cells.size(); ++column) {
    const std::string& name = plan.header.names[column];
    const std::vector<std::string_view>& cells = opening.cells[column];
    const bool unnamed = name.empty() || name.starts_with("Unnamed: ");  // as pandas saves a nameless column
    if (std::ranges::count(taken, column) > 0 || (unnamed && cells.empty())) continue;
    const auto is_value = [](std::string_view cell) {
      return is_meant_as_number(cell) && !is_missing_value(cell);
    };
    const char* cause =
        unnamed                                                               ? "it has no name"
        : std::ranges::none_of(cells, is_value) && shared_unit(cells).empty() ? "it has no numbers"
        : holds_serial_dates(name, cells) ? "its numbers are dates. Name it with --inputs to use it"
                                          : nullptr;
    if (cause != nullptr) {
      plan.warnings.push_back(
          {"format", printable(name),
           fmt::format("column {} ({}) is not an input: {}", column + 1, excerpt(name), cause)});
      continue;
    }
    require(is_utf8(name), "line {}, column {}: the name {} is not UTF-8; save the table as UTF-8",
            plan.header.line, column + 1, excerpt(name));
    plan.columns.inputs.push_back(name);
  }
}

/// Unused, these columns would let one episode run into the next without a word.
void warn_of_unused_marks(TablePlan& plan) {
  const Columns& columns = plan.columns;
  if (plan.episode || plan.done || !columns.next_obs.empty()) return;
  const std::vector<std::string> marks{"episode", "done", columns.outputs()[0]};
  for (std::size_t column = 0; column < plan.header.names.size(); ++column) {
    if (std::ranges::count(plan.fields, column, &TablePlan::Field::column) > 0) continue;
    for (const std::string& mark : marks) {
      if (!equal_ignoring_case(plan.header.names[column], mark)) continue;
      plan.warnings.push_back(
          {"format", mark,
           fmt::format("column '{}' is not used, so each row's successor is the next row; name it with "
                       "--episode, --done or --next-obs if there are several episodes",
                       mark)});
    }
  }
}

/// A table that surely has one decimal mark groups thousands with the other. But a column that has both 2.5
/// and 1,234, and never 1,234.5, is as likely to have mixed up its decimal marks.
void settle_thousands(TablePlan& plan, const Opening& opening) {
  std::string decimal_marks;
  bool has_thousands = false;
  std::vector<bool> has_decimals(plan.fields.size());
  for (std::size_t i = 0; i < plan.fields.size(); ++i) {
    for (const std::string_view cell : opening.cells[plan.fields[i].column]) {
      if (has_decimals[i] && cell.find(',') == std::string_view::npos) continue;
      const std::optional<Number> number = parse_number(cell);
      if (!number || number->decimal_mark == 0 || number->may_group) continue;
      if (decimal_marks.find(number->decimal_mark) == std::string::npos)
        decimal_marks += number->decimal_mark;
      has_thousands = has_thousands || number->has_thousands;
      has_decimals[i] = true;
    }
  }
  for (std::size_t i = 0; i < plan.fields.size() && decimal_marks.size() == 1; ++i) {
    if (has_thousands || !has_decimals[i]) plan.fields[i].thousands = decimal_marks == "." ? ',' : '.';
  }
}

/// LabVIEW's header ends in a Comment that only some rows have.
void allow_short_rows(TablePlan& plan, const Opening& opening) {
  const std::size_t last = plan.named_width - 1;
  const bool is_used = std::ranges::count(plan.fields, last, &TablePlan::Field::column) > 0 ||
                       plan.episode == last || plan.done == last;
  const std::string& name = plan.header.names[last];
  const bool is_comment = equal_ignoring_case(name, "comment");
  plan.least_width = plan.named_width;
  if (is_used || (!is_comment && 2 * opening.short_rows <= opening.rows)) return;
  --plan.least_width;
  if (is_comment) return;
  plan.warnings.push_back(
      {"format", printable(name),
       fmt::format("the rows have one cell fewer than the header on line {} has names; the one "
                   "that they lack is taken to be the last, {}",
                   plan.header.line, excerpt(name))});
}

}  // namespace

std::vector<std::string> header_names(const ReadOptions& options) {
  const Columns& columns = options.columns;
  if (columns.obs.empty() && columns.targets.empty()) return {};
  std::vector<std::string> names = columns.obs;
  const auto add = [&](const std::vector<std::string>& more) {
    names.insert(names.end(), more.begin(), more.end());
  };
  add(credence::detail::action_names(columns));
  if (options.inputs_only && !names.empty()) return names;
  add(columns.targets);
  add(columns.next_obs);
  add({columns.reward, columns.time, columns.episode, columns.done});
  std::erase(names, "");
  return names;
}

TablePlan plan_table(std::string_view text, const ReadOptions& options) {
  TablePlan plan{.header = find_header(text, header_names(options)),
                 .columns = options.columns,
                 .inputs_only = options.inputs_only};
  plan.named_width = plan.header.named_width();
  std::tie(plan.data_start, plan.unit_rows) = past_units(text, plan.header);
  const Opening opening(text.substr(plan.data_start), plan);

  Columns& columns = plan.columns;
  plan.episode = locate(plan, columns.episode);
  plan.done = locate(plan, columns.done);
  if (columns.is_regression() && columns.inputs.empty()) choose_inputs(plan, opening);
  credence::detail::check_columns(columns);

  add_fields(plan, columns.obs);
  add_fields(plan, credence::detail::action_names(columns));
  if (columns.action_choices > 0) plan.choice = plan.fields.size() - 1;
  if (!plan.inputs_only)
    add_fields(plan, columns.is_regression() ? columns.targets : std::vector{columns.reward});
  require_distinct_columns(plan);
  plan.has_next_obs = add_fields(plan, columns.next_obs, plan.inputs_only);
  if (add_fields(plan, {columns.time})) {
    std::vector<std::string_view> stamps = opening.cells[plan.fields.back().column];
    stamps.erase(stamps.begin(), std::ranges::find_if_not(stamps, is_missing_value));
    plan.dates = DateReader::learn(stamps);
  } else {
    columns.time.clear();
  }
  for (TablePlan::Field& field : plan.fields) field.unit = shared_unit(opening.cells[field.column]);
  settle_thousands(plan, opening);
  allow_short_rows(plan, opening);
  if (!columns.is_regression() && !plan.inputs_only) warn_of_unused_marks(plan);
  return plan;
}

}  // namespace credence::io::detail
