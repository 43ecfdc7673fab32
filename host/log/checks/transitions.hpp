#pragma once

#include "host/log/checks/file_log.hpp"

namespace credence::io::detail {

/// Moves a checked log's rows to `buffer` as transitions, leaving out those that need a missing cell, and
/// counts them in the log's summary. Where an observation is slower than the rows, a step runs from sample to
/// sample.
void move_transitions(FileLog& log, ReplayBuffer& buffer);

/// As ReadOptions::inputs_only describes.
void move_inputs(FileLog& log, ReplayBuffer& buffer);

/// Moves a checked log's rows to the end of another, and counts its steps in its summary.
void move_rows(FileLog& log, Log& all);

}  // namespace credence::io::detail
