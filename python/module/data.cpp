#include "python/module/data.hpp"

#include <credence/limits.hpp>

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/shared_ptr.h>

#include "host/log/checks/checked_logs.hpp"
#include "host/log/column_fields.hpp"
#include "host/log/read/listing.hpp"
#include "host/log/read/numbers.hpp"
#include "host/log/read/read.hpp"
#include "python/module/frames.hpp"
#include "python/module/interpreter.hpp"
#include "python/module/module.hpp"
#include "python/module/rows.hpp"

namespace credence::python {

using namespace nb::literals;

namespace {

/// One name may stand for a list of it.
void take_names(Keywords& keywords, const char* key, std::vector<std::string>& names) {
  if (const nb::object given = keywords.take(key); !given.is_none())
    keywords.offer(key, nb::isinstance<nb::str>(given) ? nb::make_tuple(given) : given);
  keywords.take(key, names);
}

void take_columns(Keywords& keywords, Columns& columns) {
  keywords.offer("targets", keywords.take("target"));  // as the command's flag has it
  detail::fields(columns, [&]<typename Field>(const char* key, Field& field) {
    if constexpr (std::is_same_v<Field, std::vector<std::string>>) {
      take_names(keywords, key, field);
    } else {
      keywords.take(key, field);
    }
  });
}

void take_rotations(Keywords& keywords, Columns& columns) {
  take_names(keywords, "angles", columns.angles);
  take_names(keywords, "degrees", columns.degrees);
  take_names(keywords, "quaternion", columns.quaternion);
}

std::vector<io::detail::FileLog> read_unchecked(nb::handle source, Keywords& keywords,
                                                io::ReadOptions& options) {
  const Sources sources(source);
  take_columns(keywords, options.columns);
  io::ReadOptions reading = options;
  reading.frames = sources.reader();
  return without_gil([&] { return io::detail::read_unchecked(sources.paths(), reading); });
}

std::shared_ptr<Data> checked(std::vector<io::detail::FileLog> logs, const io::ReadOptions& options) {
  auto [dataset, log] = without_gil([&] { return io::detail::checked_both(std::move(logs), options); });
  io::CheckOptions checks = options.checks;
  detail::add_rotations(checks, log.columns);
  return std::make_shared<Data>(Data{std::move(dataset), std::move(log), checks});
}

/// Leaves none of the keywords that it uses.
std::shared_ptr<const Data> read_new(nb::handle source, Keywords& keywords, bool keeps_unchecked) {
  io::ReadOptions options;
  take_rotations(keywords, options.columns);
  keywords.take("history", options.checks.history);
  std::vector<io::detail::FileLog> logs = read_unchecked(source, keywords, options);
  std::vector<io::detail::FileLog> copy = keeps_unchecked ? logs : std::vector<io::detail::FileLog>();
  const std::shared_ptr<Data> data = checked(std::move(logs), options);
  data->unchecked = std::move(copy);
  issue_warnings(data->dataset.findings);
  return data;
}

/// One part of each transition: rows × its width, or None if it has none.
nb::object transitions_of(const Data& data, std::span<const double> Row::*part, bool is_wanted) {
  const ReplayBuffer& buffer = data.dataset.buffer;
  if (!is_wanted) return nb::none();
  std::vector<double> values;
  for (std::size_t i = 0; i < buffer.size(); ++i)
    std::ranges::copy(buffer[i].*part, std::back_inserter(values));
  return to_numpy(std::move(values), {buffer.size(), (buffer[0].*part).size()});
}

nb::object each_transition(const Data& data, bool is_wanted, auto value_of) {
  if (!is_wanted) return nb::none();
  std::vector<double> values(data.dataset.buffer.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = value_of(data.dataset.buffer[i]);
  return to_numpy(values);
}

nb::dict signals_of(const Data& data) {
  const Log& log = data.log;
  nb::dict signals;
  const auto add = [&](const std::vector<std::string>& names, std::span<const Signal> group) {
    for (std::size_t i = 0; i < group.size(); ++i)
      signals[names[i].c_str()] = to_numpy({group[i].begin(), group[i].end()}, {log.rows()});
  };
  const Columns& columns = log.columns;
  if (!columns.time.empty()) add({columns.time}, {&log.time, 1});
  add(columns.obs, log.obs);
  add(columns.is_regression() ? columns.inputs : columns.action, log.action);
  add(columns.is_regression() ? columns.targets : std::vector{columns.reward}, log.targets);
  return signals;
}

nb::list warnings_of(const Data& data) { return to_list(data.dataset.findings); }

nb::list list_signals(nb::handle source, const std::string& time) {
  const Sources sources(source);
  detail::require(sources.paths().size() == 1, "list_signals takes one file or data frame");
  const io::ReadOptions options{.columns = {.time = time}, .frames = sources.reader()};
  nb::list signals;
  for (const auto& [name, samples, width, rate, problem] :
       without_gil([&] { return io::list(sources.paths()[0], options); }).signals) {
    nb::dict signal;
    signal["name"] = name;
    signal["samples"] = samples;
    signal["width"] = width;
    signal["rate"] = rate > 0 ? nb::cast(rate) : nb::none();
    signal["problem"] = problem.empty() ? nb::none() : nb::cast(problem);
    signals.append(signal);
  }
  return signals;
}

void bind_data_class(nb::module_& module) {
  const auto part = [](std::span<const double> Row::*member, bool of_regression) {
    return [=](const Data& data) {
      return transitions_of(data, member, data.log.columns.is_regression() == of_regression);
    };
  };
  nb::class_<Data>(module, "Data", "Files or data frames, read and checked. The arrays are its transitions.")
      .def_prop_ro("columns", [](const Data& data) { return to_dict(data.log.columns); })
      .def_prop_ro("warnings", warnings_of,
                   "Each has a kind, a column and a message, as in `credence inspect --json`.")
      .def_prop_ro("signals", signals_of,
                   "Every row as it was logged and aligned, by column, with NaN where one is missing.")
      .def_prop_ro("obs", part(&Row::obs, false))
      .def_prop_ro("action", part(&Row::action, false))
      .def_prop_ro("next_obs", part(&Row::next_obs, false))
      .def_prop_ro("inputs", part(&Row::action, true))
      .def_prop_ro("targets", part(&Row::targets, true))
      .def_prop_ro("reward",
                   [](const Data& data) {
                     return each_transition(data, !data.log.columns.reward.empty(),
                                            [](const Row& row) { return row.targets[0]; });
                   })
      .def_prop_ro("dt",
                   [](const Data& data) {
                     return each_transition(data, !data.log.columns.time.empty(),
                                            [](const Row& row) { return row.dt; });
                   })
      .def_prop_ro("episode",
                   [](const Data& data) {
                     return each_transition(data, true, [number = -1.0](const Row& row) mutable {
                       return number += row.position == 0 ? 1 : 0;
                     });
                   })
      .def("__len__", [](const Data& data) { return data.dataset.buffer.size(); });
}

}  // namespace

nb::list to_list(const std::vector<Warning>& found) {
  nb::list warnings;
  for (const auto& [kind, column, message] : found) {
    nb::dict warning;
    warning["kind"] = kind;
    warning["column"] = column.empty() ? nb::none() : nb::cast(column);
    warning["message"] = message;
    warnings.append(warning);
  }
  return warnings;
}

void check_arrays(Log& rows, Keywords& keywords) {
  take_rotations(keywords, rows.columns);
  take_names(keywords, "keep", rows.columns.keep);
  keywords.take("counters", rows.columns.counters);
  keywords.take("clipped_below", rows.columns.clipped_below);
  keywords.take("clipped_above", rows.columns.clipped_above);
  issue_warnings(without_gil([&] { return io::detail::check_arrays(rows); }));
}

bool is_source(nb::handle source) { return nb::isinstance<Data>(source) || is_readable(source); }

std::shared_ptr<const Data> read_source(nb::handle source, Keywords& keywords) {
  auto data = nb::isinstance<Data>(source) ? nb::cast<std::shared_ptr<const Data>>(source)
                                           : read_new(source, keywords, /*keeps_unchecked=*/false);
  if (data->checks.history > 0) keywords.offer("history", nb::cast(data->checks.history));
  return data;
}

std::shared_ptr<const Data> read_source(nb::handle source, Keywords& keywords, const Columns& columns,
                                        const io::CheckOptions& checks) {
  io::ReadOptions options{.columns = columns, .checks = checks};
  if (!nb::isinstance<Data>(source)) {
    std::vector<io::detail::FileLog> logs = read_unchecked(source, keywords, options);
    std::shared_ptr<const Data> data = checked(std::move(logs), options);
    issue_warnings(data->dataset.findings);
    return data;
  }
  auto given = nb::cast<std::shared_ptr<const Data>>(source);
  if (given->log.obs.size() != columns.obs.size()) return given;  // for the model to refuse
  take_names(keywords, "keep", options.checks.keep);
  detail::add_sensors(options.columns, given->log.columns);
  std::vector<io::detail::FileLog> logs = given->unchecked;
  logs[0].columns.obs = columns.obs;  // a model knows its columns by their order
  std::shared_ptr<const Data> data = checked(std::move(logs), options);
  std::vector<Warning> news = data->dataset.findings;
  std::erase_if(
      news, [&](const Warning& warning) { return std::ranges::count(given->dataset.findings, warning) > 0; });
  issue_warnings(news);
  return data;
}

void bind_data(nb::module_& module) {
  bind_data_class(module);
  const auto read = [](nb::handle source, const nb::kwargs& given) {
    Keywords keywords(given);
    auto data = read_new(source, keywords, /*keeps_unchecked=*/true);
    keywords.finish();
    return data;
  };
  module.def(
      "read", read, "data"_a, "options"_a,
      "Reads and checks what the command line reads, or data frames, or a list of those. The keywords\n"
      "are its column flags, such as obs=[...], action=[...] and time=\"t\". Warnings are issued too.");
  module.def("list_signals", list_signals, "data"_a, "time"_a = "",
             "What a file or a data frame holds, with each signal's rate, to choose columns from.");

  // For the readers in credence._formats.
  module.attr("ARRAY_VALUES") = limits::kArrayValues;
  module.def("is_missing_text", [](const std::string& cell) { return io::detail::is_missing_value(cell); });
  module.def("guess_clock", [](const std::vector<std::string>& names) {
    const std::optional<std::size_t> clock = io::detail::guess_clock(names);
    return clock ? names[*clock] : "";
  });
}

}  // namespace credence::python
