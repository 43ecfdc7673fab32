#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/log/checks/file_log.hpp"
#include "host/log/read/dates.hpp"
#include "host/log/read/header.hpp"

namespace credence::io::detail {

/// Which cells of a table's rows are read, and for what.
struct TablePlan {
  /// A column of numbers.
  struct Field {
    std::size_t column;
    char thousands = 0;       ///< the mark that groups them in a cell like 1,234; 0: such a mark is decimal
    bool is_lenient = false;  ///< any text counts as missing, since the values are hardly needed
    std::string unit;         ///< that follows each number
  };

  Header header;
  Places lines;                ///< the file's line for each of the text's
  std::size_t data_start = 0;  ///< bytes from the start of the text, past the header and its units
  std::size_t unit_rows = 0;
  std::size_t named_width = 0;  ///< cells up to the last that has a name
  std::size_t least_width = 0;  ///< one fewer, if rows leave out the last of those
  Columns columns;              ///< complete
  bool inputs_only = false;
  bool has_next_obs = false;
  std::vector<Field> fields;          ///< in the order of FileLog::all_signals
  std::optional<DateReader> dates;    ///< for the last field, if that is a clock and not of numbers
  std::optional<std::size_t> choice;  ///< the field of a discrete action
  std::optional<std::size_t> episode;
  std::optional<std::size_t> done;
  std::vector<Warning> warnings;
};

/// The names that the header must have.
std::vector<std::string> header_names(const ReadOptions& options);

/// From the opening text of the file. Throws InputError if it lacks a column that is needed.
TablePlan plan_table(std::string_view text, const ReadOptions& options);

}  // namespace credence::io::detail
