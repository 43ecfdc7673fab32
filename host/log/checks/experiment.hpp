#pragma once

#include "host/log/checks/file_log.hpp"

namespace credence::io::detail {

/// Warns where the logs, taken together, cannot show what an action does: it never changes, it follows the
/// observations, or it acts later than the model looks back. Changes nothing.
void judge_experiment(std::span<FileLog> logs, const CheckOptions& options, std::vector<Warning>& warnings);

}  // namespace credence::io::detail
