#include "host/log/read/read.hpp"

#include <optional>

#include "host/log/checks/checked_logs.hpp"
#include "host/log/checks/text.hpp"
#include "host/log/read/array_columns.hpp"
#include "host/log/read/frames.hpp"
#include "host/log/read/listing.hpp"
#include "host/log/read/other_formats.hpp"
#include "host/log/read/table.hpp"

namespace credence::io {

namespace {

using detail::FileLog;
using detail::in_file;
using detail::require;
using std::filesystem::path;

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

}  // namespace

CheckOptions checks_for(const ModelOptions& model) {
  return {.angles = model.angles,
          .degrees = model.degrees,
          .quaternion = model.quaternion,
          .history = model.history};
}

std::vector<FileLog> detail::read_unchecked(std::span<const path> paths, ReadOptions options) {
  require(!paths.empty(), "there is no file to read");
  // What is known of the sensors is for the checks. It may name the columns of an array that is yet to be
  // read.
  Columns& columns = options.columns;
  columns.counters = columns.clipped_below = columns.clipped_above = {};
  columns.angles = columns.degrees = columns.quaternion = columns.keep = {};
  std::vector<FileLog> logs;
  for (const path& file : paths) {
    for (FileLog& log : in_file(file, [&] { return read_file(file, options); }))
      logs.emplace_back(std::move(log)).summary.path = file;
    columns.inputs = logs.back().columns.inputs;  // the first file settles which they are
  }
  return logs;
}

Dataset read(std::span<const path> paths, const ReadOptions& options) {
  return detail::checked_dataset(detail::read_unchecked(paths, options), options);
}

LogSet read_log(std::span<const path> paths, const ReadOptions& options) {
  require(!options.inputs_only, "read_log keeps every row, and does not take inputs_only");
  return detail::checked_log_set(detail::read_unchecked(paths, options), options);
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
