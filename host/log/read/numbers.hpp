#pragma once

#include <charconv>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "host/log/checks/file_log.hpp"

namespace credence::io::detail {

/// Reads the plain number, such as -1.5e3, that `text` begins with. Gives its length, or 0 if there is none.
inline std::size_t read_leading_number(std::string_view text, double& value) {
  // from_chars would branch on the sign, which is random in most data and slows a whole load by a tenth.
  const int negative = static_cast<int>(text.starts_with('-'));
  const auto [end, error] = std::from_chars(text.data() + negative, text.data() + text.size(), value);
  if (error != std::errc() || std::signbit(value)) return 0;
  value *= 1 - 2 * negative;
  return end - text.data();
}

/// A number as a cell spells it.
struct Number {
  double value = 0;
  char decimal_mark = 0;       ///< the one that it has, or that its thousands imply; 0 if there is none
  bool may_group = false;      ///< like 1,234: the mark was read as decimal, and could as well mark thousands
  bool has_thousands = false;  ///< grouped by a point or a comma, beyond doubt
};

/// The number in a whole cell: with a decimal point or comma, thousands, a minus in any of its forms, or
/// `true` or `false`. It may be NaN or infinite.
std::optional<Number> parse_number(std::string_view cell);

/// What follows the number in a cell such as `2.5 m/s`; empty if there is no such pair.
std::string_view unit_after_number(std::string_view cell);

/// Whether a cell says that it has no value: it is empty, or such as `NaN`, `n/a` or `#DIV/0!`.
bool is_missing_value(std::string_view cell);

/// Whether a cell is a number in any spelling, even one that cannot be read, and not a word, a date or a
/// time.
bool is_meant_as_number(std::string_view cell);

/// Reads the numbers of one table, and keeps the evidence on its decimal mark: 1,234 and 1.234 mean different
/// numbers in different countries.
class NumberReader {
 public:
  /// NaN for what is no number: returning an optional slows a whole load by a tenth. `plain` is the cell's
  /// entry of Record::numbers, and `thousands` the mark that groups them in its column, or 0.
  double read(std::string_view cell, double plain, char thousands, std::size_t line) {
    const bool is_settled = !std::isnan(plain) && thousands != '.' &&
                            (points_.surely_decimal || cell.find('.') == std::string_view::npos);
    return is_settled ? plain : read_spelled(cell, thousands, line);
  }

  /// Adds the evidence of later rows.
  void merge(const NumberReader& later);

  /// After the last row. Throws InputError, or adds a warning, if the marks may have been misread.
  void check_marks(char separator, FileLog& log) const;
  [[nodiscard]] bool has_decimal_commas() const { return commas_.line != 0; }

 private:
  /// The use of one mark.
  struct Mark {
    std::size_t line = 0;  ///< of the first use; 0 if there is none
    std::string example;
    bool surely_decimal = false;  ///< at least once, it cannot have been grouping thousands

    void note(std::string_view cell, bool may_group, std::size_t at_line);
    void merge(const Mark& later);
  };

  double read_spelled(std::string_view cell, char thousands, std::size_t line);

  Mark points_;
  Mark commas_;
  Mark grouping_points_;  // points that were read as thousands; `surely_decimal` says that one surely was so
};

}  // namespace credence::io::detail
