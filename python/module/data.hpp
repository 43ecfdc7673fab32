#pragma once

#include <credence/io.hpp>

#include <nanobind/stl/map.h>

#include <memory>

#include "host/log/checks/file_log.hpp"
#include "python/module/keywords.hpp"

namespace credence::python {

/// What `credence.read` gives: files or data frames, read and checked.
struct Data {
  io::Dataset dataset;
  Log log;
  io::CheckOptions checks;
  /// As the readers gave them. A saved model needs other checks than a new one, and a score needs no repairs.
  std::vector<io::detail::FileLog> unchecked;
};

/// Dictionaries of a kind, a column and a message.
nb::list to_list(const std::vector<Warning>& found);

/// For a new model's arrays: takes `angles`, `counters`, `keep` and the like into their columns, adds what
/// the checks find, and issues their warnings.
void check_arrays(Log& rows, Keywords& keywords);

/// Whether an object is a Data, or something that `read_source` reads.
bool is_source(nb::handle source);

/// A Data as it is, or else reads the source with the keywords that name its columns (`obs`, `action`,
/// `time`, `angles`, ...) and `keep`, and issues its warnings. The keyword `history` is left to be taken; a
/// Data adds the one that it was read with.
std::shared_ptr<const Data> read_source(nb::handle source, Keywords& keywords);

/// As `read_source`, for a saved model. Without keywords, the columns are the model's. A Data is checked
/// anew.
std::shared_ptr<const Data> read_source(nb::handle source, Keywords& keywords, const Columns& columns,
                                        const io::CheckOptions& checks);

}  // namespace credence::python
