#pragma once

#include <string>

#include "host/log/read/numbers.hpp"
#include "host/log/read/records.hpp"
#include "host/log/read/table_plan.hpp"

namespace credence::io::detail {

/// What a stretch of a table holds. Its rows are counted from its own first.
struct TableRows {
  /// A line that is no row of data, which is only allowed below all of those.
  struct Note {
    std::size_t line;
    std::string fault;  ///< what to say if data follows
  };

  std::vector<std::vector<double>> cells;  ///< by field
  std::size_t rows = 0;
  bool has_blanks = false;
  Places places;
  RowList done;
  RowList after_headers;                                 ///< rows that follow the header, repeated
  RowList totals;                                        ///< rows with a label such as Total
  std::vector<std::pair<std::size_t, std::string>> ids;  ///< each row at which the episode's id changes
  std::vector<Note> notes;                               ///< below the last row
  NumberReader numbers;
  std::size_t blank_lines = 0;
  std::size_t comments = 0;
};

/// Throws InputError, with the line and the column.
TableRows read_rows(const TablePlan& plan, const Block& block);

}  // namespace credence::io::detail
