#include "python/module/logs.hpp"

#include <cmath>

#include "host/model/draws/network_dynamics.hpp"
#include "python/module/rows.hpp"

namespace credence::python {

namespace {

/// The array's columns, with NaN in any rows that it has fewer of.
std::vector<Signal> signals_in(const Array& array, std::size_t rows) {
  const std::size_t width = array.width();
  std::vector<Signal> signals(width, Signal(rows, std::nan("")));
  for (std::size_t i = 0; i < array.values().size(); ++i) signals[i % width][i / width] = array.values()[i];
  return signals;
}

/// From `obs`, `action`, and the keywords `time` and `episode`. With `model`, the observations may end early.
Log log_of_arrays(Keywords& keywords, const Model* model) {
  const Array obs("obs", keywords.take("obs"), /*must_be_finite=*/false),
      action("action", keywords.take("action"), false);
  const Array time("time", keywords.take("time")), episode("episode", keywords.take("episode"));
  detail::require(obs.width() > 0,
                  "give obs and action as arrays, or a data frame, a file or the result of read");
  const std::size_t logged = obs.rows(obs.width()), acted = action.axes() > 0 ? action.length(0) : logged;
  // The last row needs no action.
  detail::require(logged == acted || (model != nullptr && logged <= acted + 1),
                  "obs has {} rows, but action has {}", logged, acted);
  if (action.width() > 0) action.require_shape(acted, action.width());
  const std::size_t rows = std::max(logged, acted);
  Log log{Columns::transitions(obs.width(), action.width()), signals_in(obs, rows), signals_in(action, rows)};
  if (time.given()) {
    time.require_shape(rows, 1);
    log.time = signals_in(time, rows)[0];
    log.columns.time = "time";
  }
  if (episode.given()) episode.require_shape(rows, 1);
  for (std::size_t row = 0; row < rows; ++row) {
    if (row == 0 || (episode.given() && episode.values()[row] != episode.values()[row - 1]))
      log.episodes.push_back({row, row});
    ++log.episodes.back().end;
  }
  return log;
}

/// Whether a list holds logs, and not the rows of one with this many columns.
bool holds_logs(nb::handle given, std::size_t width) {
  if ((!nb::isinstance<nb::list>(given) && !nb::isinstance<nb::tuple>(given)) || nb::len(given) == 0)
    return false;
  const Array first("a log", given[0], /*must_be_finite=*/false);
  return first.axes() == 2 || (first.axes() == 1 && first.length(0) != width);
}

/// The same, where each of the four may be a list with an entry for each of several logs.
Log logs_of_arrays(Keywords& keywords, const Model& model) {
  nb::dict lists;
  for (const char* key : {"obs", "action", "time", "episode"}) lists[key] = keywords.take(key);
  const auto log_of = [&](const nb::dict& arrays) {
    Keywords own(arrays);
    return log_of_arrays(own, &model);
  };
  const bool acted = !lists["action"].is_none();
  if (!holds_logs(lists[acted ? "action" : "obs"],
                  (acted ? model.columns().action : model.columns().obs).size()))
    return log_of(lists);
  const nb::object obs = lists["obs"];
  Log all;
  for (std::size_t k = 0; k < nb::len(obs); ++k) {
    nb::dict arrays;
    for (const auto [key, list] : lists) {
      detail::require(list.is_none() || nb::len(list) == nb::len(obs),
                      "obs and {} differ in their number of logs", nb::str(key).c_str());
      if (!list.is_none()) arrays[key] = list[k];
    }
    const Log log = log_of(arrays);
    if (k == 0)
      all = {log.columns, std::vector<Signal>(log.obs.size()), std::vector<Signal>(log.action.size())};
    detail::require(log.columns == all.columns, "the logs differ in their number of columns");
    const auto extend = [](Signal& to, const Signal& from) { to.insert(to.end(), from.begin(), from.end()); };
    for (std::size_t j = 0; j < log.obs.size(); ++j) extend(all.obs[j], log.obs[j]);
    for (std::size_t i = 0; i < log.action.size(); ++i) extend(all.action[i], log.action[i]);
    extend(all.time, log.time);
    for (const Log::Episode& episode : log.episodes)
      all.episodes.push_back({all.rows(), all.rows() + episode.rows()});
  }
  return all;
}

}  // namespace

GivenLog take_log(const nb::args& arguments, Keywords& keywords, const Model* model, io::Use use) {
  if (arguments.size() == 1 && is_source(arguments[0])) {
    const auto data =
        model == nullptr ? read_source(arguments[0], keywords)
                         : read_source(arguments[0], keywords, model->columns(), io::checks_for(*model, use));
    return {data->log, std::nullopt, data->dataset.findings};
  }
  if (arguments.size() > 2) nb::raise_type_error("give obs and action, or the data, and then keywords");
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const char* name = i == 0 ? "obs" : "action";
    if (keywords.has(name)) nb::raise_type_error("%s is given twice", name);
    keywords.offer(name, arguments[i]);
  }
  Log log = model != nullptr ? logs_of_arrays(keywords, *model) : log_of_arrays(keywords, model);
  if (model == nullptr) {
    check_arrays(log, keywords);
  } else if (log.obs.size() == model->columns().obs.size()) {
    log.columns.obs = model->columns().obs;
  }
  return {std::move(log)};
}

GivenLog take_scored(const nb::args& arguments, Keywords& keywords, const Model& model) {
  const std::optional<Posterior> posterior = detail::one_step_model(model);
  const bool from_source = arguments.size() == 1 && is_source(arguments[0]);
  const bool paired =
      from_source || arguments.size() > 2 || keywords.has("next_obs") || model.columns().is_regression();
  if (!posterior || !paired) return take_log(arguments, keywords, &model, io::Use::scoring);
  if (arguments.size() > 4) nb::raise_type_error("give the data as to fit, and then keywords");
  const auto array = [&](std::size_t i, const char* name) {
    return i < arguments.size() ? nb::borrow(arguments[i]) : from_source ? nb::none() : keywords.take(name);
  };
  const nb::object obs = array(0, "obs"), action = array(1, "action"), next_obs = array(2, "next_obs"),
                   reward = array(3, "reward");
  Rows rows(obs, action, next_obs, reward, keywords);
  ReplayBuffer transitions = rows.buffer(rows.columns(*posterior, io::Use::scoring));
  return {to_log(transitions), std::move(transitions), rows.warnings()};
}

}  // namespace credence::python
