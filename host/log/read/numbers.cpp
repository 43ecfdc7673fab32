#include "host/log/read/numbers.hpp"

#include <algorithm>
#include <array>

#include "host/log/checks/text.hpp"

namespace credence::io::detail {

namespace {

constexpr std::string_view kDigits = "0123456789";

bool strip_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// Takes the sign off a number, in any of the forms that typesetters and accountants give it.
double take_sign(std::string_view& cell) {
  if (strip_prefix(cell, "-") || strip_prefix(cell, "\u2212") || strip_prefix(cell, "\u2013")) return -1;
  if (strip_prefix(cell, "+")) return 1;
  if (!cell.ends_with('-') && !(cell.ends_with(')') && strip_prefix(cell, "("))) return 1;
  cell.remove_suffix(1);
  return -1;
}

/// Moves leading digits in groups of three, such as 12,345,678, to `digits`. Gives the groups after the
/// first.
int take_groups(std::string_view& cell, std::string_view mark, std::string& digits) {
  const auto digits_at = [](std::string_view text) {
    return std::min(text.find_first_not_of(kDigits), text.size());
  };
  std::size_t end = digits_at(cell);
  if (end == 0 || end > 3 || cell[0] == '0') return 0;
  digits = cell.substr(0, end);
  int groups = 0;
  for (; cell.substr(end).starts_with(mark) && digits_at(cell.substr(end + mark.size())) == 3; ++groups) {
    digits += cell.substr(end + mark.size(), 3);
    end += mark.size() + 3;
  }
  if (groups > 0) cell.remove_prefix(end);
  return groups;
}

/// Without its thousands separators, unless the only one may be a decimal mark.
std::string ungrouped(std::string_view cell, Number& number) {
  for (const std::string_view mark : {",", ".", " ", "'", "\u2019"}) {
    if (cell.size() < 5) break;
    std::string_view rest = cell;
    std::string digits;
    const int groups = take_groups(rest, mark, digits);
    if (groups == 0) continue;
    if (mark != "," && mark != ".") return digits.append(rest);
    const char other = mark == "," ? '.' : ',';
    number.may_group = groups == 1 && rest.empty();
    if (!rest.starts_with(other) && (groups == 1 || !rest.empty())) break;
    number.has_thousands = true;
    number.decimal_mark = other;
    return digits.append(rest);
  }
  return std::string(cell);
}

}  // namespace

std::optional<Number> parse_number(std::string_view cell) {
  std::string ascii;
  if (std::ranges::any_of(cell, [](unsigned char c) { return c > 0x7F; })) cell = ascii = plain_text(cell);
  if (equal_ignoring_case(cell, "true")) return Number{1};
  if (equal_ignoring_case(cell, "false")) return Number{0};
  const auto strip_currency = [&] {
    return strip_prefix(cell, "$") || strip_prefix(cell, "\u20AC") || strip_prefix(cell, "\u00A3");
  };
  const bool has_currency = strip_currency();
  const double sign = take_sign(cell);
  if (!has_currency) strip_currency();
  Number number;
  std::string plain = ungrouped(cell, number);
  if (const std::size_t mark = plain.find_first_of(".,"); mark != std::string::npos) {
    number.decimal_mark = std::exchange(plain[mark], '.');
  }
  constexpr std::string_view kMinus = "\u2212";
  if (const std::size_t minus = plain.find(kMinus); minus != std::string::npos)
    plain.replace(minus, kMinus.size(), "-");
  if (plain.empty() || plain[0] == '-' || read_leading_number(plain, number.value) != plain.size())
    return std::nullopt;
  number.value *= sign;
  return number;
}

std::string_view unit_after_number(std::string_view cell) {
  const std::string_view unit = cell.substr(std::min(cell.find_first_not_of("+-0123456789.,"), cell.size()));
  const bool is_unit =
      !unit.empty() && !parse_number(cell) && parse_number(cell.substr(0, cell.size() - unit.size()));
  return is_unit && unit.find(':') == std::string_view::npos ? unit : std::string_view();
}

bool is_missing_value(std::string_view cell) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"", "-", "--", "\u2013", "\u2014", "?", "na", "n/a", "n.a.", "<na>",
                                       "nat", "null", "none", "missing"});
  if (std::ranges::any_of(kWords, [&](std::string_view word) { return equal_ignoring_case(cell, word); }))
    return true;
  // A spreadsheet's errors, in any of its languages.
  if (cell.size() > 2 && cell[0] == '#' && cell[1] >= 'A' && cell[1] <= 'Z') return true;
  const std::optional<Number> number = parse_number(cell);
  return number && !std::isfinite(number->value);
}

bool is_meant_as_number(std::string_view cell) {
  if (parse_number(cell)) return true;
  const std::size_t first = cell.find_first_of(kDigits);
  if (first == std::string_view::npos) return false;
  const std::string_view digits = cell.substr(first, cell.find_last_of(kDigits) - first);
  const bool is_date =
      digits.find_first_of("-/:") != std::string_view::npos || std::ranges::count(digits, '.') > 1;
  const auto is_of_a_word = [](char c) { return (c >= 'A' && c <= 'z') || c == '#'; };
  return !is_date && std::ranges::none_of(cell, is_of_a_word);
}

void NumberReader::Mark::note(std::string_view cell, bool may_group, std::size_t at_line) {
  surely_decimal = surely_decimal || !may_group;
  if (line != 0) return;
  line = at_line;
  example = excerpt(cell);
}

void NumberReader::Mark::merge(const Mark& later) {
  if (line == 0) *this = later;
  surely_decimal |= later.surely_decimal;
}

double NumberReader::read_spelled(std::string_view cell, char thousands, std::size_t line) {
  const std::optional<Number> number = cell.empty() ? std::nullopt : parse_number(cell);
  if (!number) return NAN;
  const bool groups = number->may_group && number->decimal_mark == thousands;
  if (groups ? thousands == '.' : number->has_thousands && number->decimal_mark == ',')
    grouping_points_.note(cell, groups, line);
  if (groups) return std::round(1000 * number->value);
  if (number->decimal_mark != 0)
    (number->decimal_mark == '.' ? points_ : commas_).note(cell, number->may_group, line);
  return number->value;
}

void NumberReader::merge(const NumberReader& later) {
  points_.merge(later.points_);
  commas_.merge(later.commas_);
  grouping_points_.merge(later.grouping_points_);
}

void NumberReader::check_marks(char separator, FileLog& log) const {
  require(
      points_.line == 0 || commas_.line == 0,
      "line {} has {} with a point, and line {} has {} with a comma: save the table with one decimal mark "
      "and no thousands separators",
      points_.line, points_.example, commas_.line, commas_.example);
  // Semicolons are how spreadsheets save a table where the comma is the decimal mark.
  require(
      commas_.line == 0 || commas_.surely_decimal || separator == ';',
      "line {}: the comma in {} may mark decimals or thousands: save the table with decimal points and no "
      "thousands separators",
      commas_.line, commas_.example);
  if (separator == ';' && points_.line != 0 && !points_.surely_decimal) {
    log.warn("format", "",
             fmt::format("line {}: the point in {} was read as a decimal point, but may mark thousands",
                         points_.line, points_.example));
  }
  if (grouping_points_.line != 0 && !grouping_points_.surely_decimal) {
    log.warn("format", "",
             fmt::format("line {}: the point in {} was read as marking thousands, since other columns have "
                         "decimal commas",
                         grouping_points_.line, grouping_points_.example));
  }
}

}  // namespace credence::io::detail
