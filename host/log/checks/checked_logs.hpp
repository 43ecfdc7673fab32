#pragma once

#include <utility>

#include "host/log/checks/file_log.hpp"

// From the rows of files, as their readers gave them, to data for a model.
namespace credence::io::detail {

/// Runs `work`, and puts the file's name before what it refuses.
template <typename Work>
auto in_file(const std::filesystem::path& file, const Work& work) try {
  return work();
} catch (const InputError& error) {
  throw InputError(fmt::format("{}: {}", file.string(), error.what()));
} catch (const std::filesystem::filesystem_error& error) {
  throw InputError(fmt::format("{}: {}", file.string(), error.code().message()));
}

// Of the options' columns, these use only what is known of the sensors.
Dataset checked_dataset(std::vector<FileLog> logs, const ReadOptions& options);
LogSet checked_log_set(std::vector<FileLog> logs, const ReadOptions& options);
/// What those two give, from one run of the checks.
std::pair<Dataset, Log> checked_both(std::vector<FileLog> logs, const ReadOptions& options);

/// For a new model's rows that come from no file, and so are only checked for wraps, flips and systems that
/// take turns. Adds what it finds to their columns.
std::vector<Warning> check_arrays(Log& rows);

}  // namespace credence::io::detail
