#include "host/log/read/frames.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "host/log/checks/text.hpp"
#include "host/log/read/array_columns.hpp"
#include "host/log/read/listing.hpp"
#include "host/log/read/table.hpp"
#include "host/log/read/table_plan.hpp"

namespace credence::io::detail {

namespace {

/// The signal that answers to a name, as a table's column would; null if there is none.
const SignalSummary* signal_named(const Frame& listed, const std::string& name) {
  Header header{.line = 1};
  for (const SignalSummary& signal : listed.signals) header.names.push_back(signal.name);
  const std::optional<std::size_t> column = name.empty() ? std::nullopt : header.find(name);
  return column ? &listed.signals[*column] : nullptr;
}

/// A regression's inputs are a frame's other columns of numbers, as they are a table's.
void choose_frame_inputs(const Frame& listed, Columns& columns, std::vector<Warning>& warnings) {
  std::vector<const SignalSummary*> taken;
  for (const std::string& name : names_in(columns)) taken.push_back(signal_named(listed, name));
  for (const SignalSummary& signal : listed.signals) {
    if (std::ranges::count(taken, &signal) > 0) continue;
    if (signal.problem.empty() && signal.name != listed.clock) {
      columns.inputs.push_back(signal.name);
      continue;
    }
    const std::string cause =
        signal.problem.empty() ? "it is a clock. Name it with --inputs to use it" : signal.problem;
    warnings.push_back(
        {"format", signal.name, fmt::format("column {} is not an input: {}", excerpt(signal.name), cause)});
  }
}

/// A prediction needs the inputs, and uses a clock and the marks of episodes if there are any.
std::vector<std::string> names_for_inputs(const Frame& listed, const Columns& columns) {
  std::vector<std::string> names =
      names_in({.obs = columns.obs, .action = columns.action, .inputs = columns.inputs});
  for (const std::string& name : {columns.time, columns.episode, columns.done}) {
    if (signal_named(listed, name) != nullptr) names.push_back(name);
  }
  return names;
}

/// Gives `work` each sheet that `suits`, which says no by InputError. If none does, the largest says why.
void for_suitable_sheets(const Frame& book, const auto& suits, const auto& work) {
  const auto has_header = [&](const Frame::Sheet& sheet) {
    try {
      suits(sheet.text);
      return true;
    } catch (const InputError&) {
      return false;
    }
  };
  const bool any_suits = std::ranges::any_of(book.sheets, has_header);
  const auto largest =
      std::ranges::max_element(book.sheets, {}, [](auto& sheet) { return sheet.text.size(); });
  for (const Frame::Sheet& sheet : book.sheets) {
    if (any_suits ? !has_header(sheet) : &sheet != &*largest) continue;
    const std::string title = "sheet " + excerpt(sheet.name);
    try {
      work(title, BlockStream(Block{sheet.text}));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", title, error.what()));
    }
  }
}

std::vector<FileLog> read_sheets(const Frame& book, ReadOptions options) {
  std::vector<FileLog> logs;
  const std::vector<std::string> wanted = header_names(options);
  const auto has_rows = [&](std::string_view text) {
    require(past_units(text, find_header(text, wanted)).first < text.size(), "there are no rows of data");
  };
  for_suitable_sheets(book, has_rows, [&](const std::string& title, BlockStream text) {
    FileLog& log = logs.emplace_back(read_table(std::move(text), options));
    log.summary.format = fmt::format("{}, {}", book.format, title);
    options.columns.inputs = log.columns.inputs;
    if (logs.size() > 1)
      log.warn("format", "",
               title + " has the columns too, and is read as another file; hide a sheet to leave it out");
  });
  return logs;
}

Listing list_sheets(const Frame& book, const std::string& time) {
  Listing listing{.format = book.format};
  const auto has_numbers = [&](const std::string& text) {
    require(std::ranges::any_of(list_table(BlockStream(Block{text}), time).signals, &SignalSummary::samples),
            "it has no numbers");
  };
  for_suitable_sheets(book, has_numbers, [&](const std::string& title, BlockStream text) {
    const Listing own = list_table(std::move(text), time);
    listing.format += ", " + title;
    if (listing.clock.empty()) listing.clock = own.clock;
    listing.signals.insert(listing.signals.end(), own.signals.begin(), own.signals.end());
  });
  return listing;
}

}  // namespace

std::vector<std::string> names_in(const Columns& columns) {
  std::vector<std::string> names;
  for (const auto* group :
       {&columns.obs, &columns.action, &columns.next_obs, &columns.inputs, &columns.targets})
    names.insert(names.end(), group->begin(), group->end());
  names.insert(names.end(), {columns.reward, columns.time, columns.episode, columns.done});
  std::erase(names, "");
  return names;
}

std::vector<FileLog> read_frame(const std::filesystem::path& path, ReadOptions options) {
  Columns& columns = options.columns;
  const bool needs_inputs = columns.is_regression() && columns.inputs.empty();
  const bool lists_first = options.inputs_only || needs_inputs;
  std::optional<Frame> frame;
  if (options.frames)
    frame = options.frames(path, lists_first ? std::vector<std::string>() : names_in(columns));
  if (!frame) return {};
  if (!frame->sheets.empty()) return read_sheets(*frame, options);
  std::vector<Warning> warnings;
  if (needs_inputs) choose_frame_inputs(*frame, columns, warnings);
  if (lists_first)
    frame = options.frames(path, options.inputs_only ? names_for_inputs(*frame, columns) : names_in(columns));
  require(frame && !frame->arrays.empty(),
          "name the columns to use (--obs and --action, or --target); credence inspect lists them");
  for (auto& [name, array] : frame->arrays) {
    require(array.kind != Frame::Array::Kind::labels || name == columns.episode,
            "column {} holds text, or lists of different lengths, and not numbers", excerpt(name));
    if (name == columns.episode && !array.ids.empty()) array.values = std::move(array.ids);
  }
  if (columns.time.empty() && !columns.is_regression()) columns.time = frame->clock;
  warnings.insert(warnings.end(), frame->warnings.begin(), frame->warnings.end());
  const std::string format = frame->format;
  std::vector<FileLog> logs;
  FileLog& log = logs.emplace_back(read_arrays(*open_frame(*std::move(frame)), options));
  if (log.summary.format.ends_with("named arrays")) log.summary.format = format;
  log.warnings.insert(log.warnings.begin(), warnings.begin(), warnings.end());
  return logs;
}

std::optional<Listing> list_frame(const std::filesystem::path& path, const ReadOptions& options) {
  std::optional<Frame> frame = options.frames ? options.frames(path, {}) : std::nullopt;
  if (!frame) return std::nullopt;
  if (!frame->sheets.empty()) return list_sheets(*frame, options.columns.time);
  if (!frame->arrays.empty()) return list_arrays(*open_frame(*std::move(frame)), options.columns.time);
  return Listing{.format = frame->format, .clock = frame->clock, .signals = frame->signals};
}

Frame decode_frame(std::string_view json, const std::function<void(std::span<double>)>& fill) {
  const auto header = nlohmann::json::parse(json);
  if (header.contains("error")) throw InputError(header["error"].get<std::string>());
  Frame frame{.format = header.at("format"), .clock = header.at("clock")};
  for (const auto& warning : header.at("warnings"))
    frame.warnings.push_back({warning[0], warning[1], warning[2]});
  for (const auto& sheet : header.at("sheets")) frame.sheets.push_back({sheet[0], sheet[1]});
  for (const auto& signal : header.at("signals"))
    frame.signals.push_back({signal[0], signal[1], signal[2], signal[3], signal[4]});
  for (const auto& declared : header.at("arrays")) {
    Frame::Array& array = frame.arrays[declared.at("name")];
    array = {declared.at("shape"), std::vector<double>(declared.at("values").get<std::size_t>()),
             declared.at("kind"), std::vector<double>(declared.at("ids").get<std::size_t>())};
    fill(array.values);
    fill(array.ids);
  }
  return frame;
}

}  // namespace credence::io::detail
