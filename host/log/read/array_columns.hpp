#pragma once

#include "host/log/read/arrays.hpp"

namespace credence::io::detail {

/// Reads a file of arrays. If the columns name its arrays (`states`) or their columns (`states[2]`), those
/// are read. Otherwise it must follow a known layout, and any columns are a model's, which it must fit.
FileLog read_arrays(const ArrayFile& file, const ReadOptions& options);

}  // namespace credence::io::detail
