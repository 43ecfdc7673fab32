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
  Log log = log_of_arrays(keywords, model);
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
