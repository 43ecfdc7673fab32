#include "host/log/read/read.hpp"

#include <algorithm>
#include <optional>

#include "host/log/checks/checks.hpp"
#include "host/log/checks/text.hpp"
#include "host/log/checks/transitions.hpp"
#include "host/log/columns.hpp"
#include "host/log/read/array_columns.hpp"
#include "host/log/read/frames.hpp"
#include "host/log/read/listing.hpp"
#include "host/log/read/other_formats.hpp"
#include "host/log/read/table.hpp"

namespace credence::io {

namespace {

using detail::FileLog;
using detail::require;
using std::filesystem::path;

/// Runs `work`, and puts the file's name before what it refuses.
template <typename Work>
auto in_file(const path& file, const Work& work) try {
  return work();
} catch (const InputError& error) {
  throw InputError(fmt::format("{}: {}", file.string(), error.what()));
} catch (const std::filesystem::filesystem_error& error) {
  throw InputError(fmt::format("{}: {}", file.string(), error.code().message()));
}

path minari_file(const path& folder) {
  for (const char* name : {"main_data.hdf5", "data/main_data.hdf5"}) {
    if (exists(folder / name)) return folder / name;
  }
  throw InputError("this is a folder, and not Minari's with a data/main_data.hdf5; name the files in it");
}

/// Null for a table. The contents decide the format, not the name. A pipe can be read only once, as a table.
std::unique_ptr<detail::ArrayFile> open_arrays(const path& given) {
  if (const std::optional<detail::OtherFormat> format = detail::other_format_of(given)) {
    throw InputError(
        fmt::format("the format is {0}, which the credence command of the Python package reads: in "
                    "Credence's source folder, "
                    "run pip install '.[{1}]'",
                    format->name, format->extra));
  }
  const path file = is_directory(given) ? minari_file(given) : given;
  if (!is_regular_file(file)) return nullptr;
  for (const auto open : {detail::open_npz, detail::open_matlab, detail::open_hdf5}) {
    if (auto arrays = open(file)) return arrays;
  }
  return nullptr;
}

/// One log, but for a workbook.
std::vector<FileLog> read_file(const path& file, const ReadOptions& options) {
  for (const std::string& name : detail::names_in(options.columns))
    require(detail::is_utf8(name), "the name {} is not UTF-8; save the file as UTF-8", detail::excerpt(name));
  std::vector<FileLog> logs = detail::read_frame(file, options);
  if (!logs.empty()) return logs;
  const auto arrays = open_arrays(file);
  logs.push_back(arrays ? detail::read_arrays(*arrays, options)
                        : detail::read_table(detail::BlockStream(file), options));
  return logs;
}

/// Every file's log, checked, with the columns that they share.
struct CheckedLogs {
  std::vector<FileLog> logs;
  Columns columns;
  std::vector<Warning> shared_findings;

  CheckedLogs(std::span<const path> paths, ReadOptions options) {
    require(!paths.empty(), "there is no file to read");
    for (const path& file : paths) {
      in_file(file, [&] {
        for (FileLog& unchecked : read_file(file, options)) {
          FileLog& log = logs.emplace_back(std::move(unchecked));
          log.summary.path = file;
          detail::require_valid(options.checks, log.columns);
          if (options.inputs_only) {
            detail::check_inputs(log, options.checks);
          } else {
            detail::check_file(log, options.checks, detail::reading_threads(options));
          }
          share_columns(log.columns);
          options.columns.inputs = log.columns.inputs;  // the first file settles which they are
        }
      });
    }
    options.checks.experiment = options.checks.experiment && !options.inputs_only;
    shared_findings = detail::check_together(logs, options.checks);
  }

  /// One file may use only some of a discrete action's choices.
  void share_columns(Columns own) {
    if (logs.size() == 1) columns = own;
    if (columns.action_choices > 0 && own.action_choices > 0)
      columns.action_choices = own.action_choices = std::max(columns.action_choices, own.action_choices);
    credence::detail::require_same_shape(columns, own);
  }

  /// Once the logs' rows have been counted. Gives how many of the findings are about reading.
  std::size_t report(std::vector<FileSummary>& files, std::vector<Warning>& findings) {
    for (FileLog& log : logs) {
      if (log.summary.transitions == 0)
        log.warn("format", "", "no row has a successor, so the file adds nothing");
      for (Warning& warning : log.warnings) {
        warning.message =
            fmt::format("{}: {}", detail::printable(log.summary.path.string()), warning.message);
        findings.push_back(std::move(warning));
      }
      files.push_back(std::move(log.summary));
    }
    const std::size_t about_reading = findings.size();
    findings.insert(findings.end(), shared_findings.begin(), shared_findings.end());
    if (std::ranges::any_of(files, &FileSummary::transitions)) return about_reading;
    const auto missing = std::ranges::find(findings, "missing", &Warning::kind);
    require(missing == findings.end(), "every row lacks a cell that it needs. {}",
            missing == findings.end() ? "" : missing->message);
    throw InputError(
        fmt::format("{}: there are no transitions, since every row is the last of its episode, or its "
                    "observations are never "
                    "measured together; an episode needs two rows, or its successors named (--next-obs)",
                    files[0].path.string()));
  }
};

Dataset pair_rows(CheckedLogs checked, bool inputs_only) {
  Dataset dataset{ReplayBuffer(checked.columns)};
  for (FileLog& log : checked.logs)
    in_file(log.summary.path,
            [&] { (inputs_only ? detail::move_inputs : detail::move_transitions)(log, dataset.buffer); });
  const std::size_t about_reading = checked.report(dataset.files, dataset.findings);
  for (std::size_t i = 0; i < about_reading; ++i) dataset.warnings.push_back(dataset.findings[i].message);
  return dataset;
}

LogSet join_rows(CheckedLogs checked) {
  LogSet set{.log = {.columns = checked.columns}};
  for (FileLog& log : checked.logs) detail::move_rows(log, set.log);
  checked.report(set.files, set.findings);
  return set;
}

}  // namespace

CheckOptions checks_for(const ModelOptions& model) {
  return {.angles = model.angles,
          .degrees = model.degrees,
          .quaternion = model.quaternion,
          .history = model.history};
}

CheckOptions checks_for(const Posterior& model) {
  CheckOptions checks = checks_for(model.model());
  checks.usual_step = model.summary().usual_dt;
  checks.experiment = false;
  return checks;
}

Dataset read(std::span<const path> paths, const ReadOptions& options) {
  return pair_rows({paths, options}, options.inputs_only);
}

LogSet read_log(std::span<const path> paths, const ReadOptions& options) {
  require(!options.inputs_only, "read_log keeps every row, and does not take inputs_only");
  return join_rows({paths, options});
}

std::pair<Dataset, Log> detail::read_both(std::span<const path> paths, const ReadOptions& options) {
  CheckedLogs checked(paths, options);
  Log log = join_rows(checked).log;
  return {pair_rows(std::move(checked), false), std::move(log)};
}

Listing list(const path& file, const ReadOptions& options) {
  const std::string& time = options.columns.time;
  Listing listing = in_file(file, [&] {
    if (std::optional<Listing> listed = detail::list_frame(file, options)) return *std::move(listed);
    const auto arrays = open_arrays(file);
    return arrays ? detail::list_arrays(*arrays, time) : detail::list_table(detail::BlockStream(file), time);
  });
  listing.path = file;
  return listing;
}

}  // namespace credence::io
