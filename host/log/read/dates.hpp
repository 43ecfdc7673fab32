#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace credence::io::detail {

/// Reads a column of dates, times of day, or both, as seconds since the start of its first day.
class DateReader {
 public:
  /// Learns the form from a column's first cells. Nothing if the first is no date and no time.
  static std::optional<DateReader> learn(std::span<const std::string_view> cells);

  /// Nothing if the cell is not of the column's form. Throws InputError if it matters whether the day or the
  /// month comes first, and nothing tells.
  std::optional<double> read(std::string_view cell);
  /// Without them, the time starts again at midnight.
  [[nodiscard]] bool has_dates() const { return !forms_.empty(); }

 private:
  struct Form {
    const char* pattern;
    int first_day;
  };

  std::vector<Form> forms_;  // all that fit the first cells
  std::string last_date_;    // most rows share their date with the row before
  int last_day_ = 0;
};

}  // namespace credence::io::detail
