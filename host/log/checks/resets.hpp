#pragma once

#include "host/log/checks/file_log.hpp"

// A simulator's resets that its replay buffer would pass off as steps.
namespace credence::io::detail {

/// A vector environment resets itself, and one row beside each `done` mark then holds the reset and no step:
/// in Gymnasium 1.x the row after the mark, and before that the marked row itself. Leaves those out.
void remove_autoresets(FileLog& log);

/// Ends episodes at a time limit that the file does not mark, and at any other jump that no step comes near.
void end_at_hidden_resets(FileLog& log);

}  // namespace credence::io::detail
