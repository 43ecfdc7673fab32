#pragma once

#include <credence/io.hpp>

#include <memory>

#include "python/module/keywords.hpp"

namespace credence::python {

/// What `credence.read` gives: files or data frames, read and checked.
struct Data {
  io::Dataset dataset;
  Log log;
  io::CheckOptions checks;
};

/// Dictionaries of a kind, a column and a message.
nb::list to_list(const std::vector<Warning>& found);

/// Whether an object is a Data, or something that `read_source` reads.
bool is_source(nb::handle source);

/// A Data as it is, or else reads the source with the keywords that name its columns (`obs`, `action`,
/// `time`, ...) and `keep`, and issues its warnings. The keywords `angles`, `degrees` and `quaternion` are
/// left to be taken; a Data adds those that it was read with.
std::shared_ptr<const Data> read_source(nb::handle source, Keywords& keywords);

/// As `read_source`, for a saved model. Without keywords, the columns are the model's.
std::shared_ptr<const Data> read_source(nb::handle source, Keywords& keywords, const Columns& columns,
                                        const io::CheckOptions& checks);

}  // namespace credence::python
