#include "python/module/rows.hpp"

#include <algorithm>

#include "host/log/column_fields.hpp"

namespace credence::python {

namespace {

std::span<const double> row_of(const Array& array, std::size_t row, std::size_t width) {
  return array.values().subspan(row * width, width);
}

}  // namespace

Rows::Rows(nb::handle obs, nb::handle action, nb::handle next_obs, nb::handle reward, Keywords& keywords)
    // A data frame beside next observations is an array, as it is to NumPy.
    : source_((next_obs.is_none() || keywords.has("obs")) && is_source(obs) ? obs : nb::handle()),
      keywords_(keywords),
      obs_("obs", source_ ? nb::none() : obs),
      action_("action", array_or_names("action", action)),
      next_obs_("next_obs", array_or_names("next_obs", next_obs)),
      reward_("reward", array_or_names("reward", reward)),
      dt_("dt", array_or_names("dt", keywords.take("dt"))),
      episode_("episode", array_or_names("episode", keywords.take("episode"))),
      inputs_("inputs", array_or_names("inputs", keywords.take("inputs"))),
      targets_("targets", array_or_names("targets", keywords.take("targets"))) {}

nb::object Rows::array_or_names(const char* key, nb::handle given) {
  if (!source_) return nb::borrow(given);
  keywords_.offer(key, given);
  return nb::none();
}

Columns Rows::columns() {
  if (source_) {
    data_ = read_source(source_, keywords_);
    return data_->log.columns;
  }
  detail::require(obs_.given() || targets_.given(), "give obs, action and next_obs, or inputs and targets");
  Columns columns = targets_.given() ? Columns::regression(inputs_.width(), targets_.width())
                                     : Columns::transitions(obs_.width(), action_.width(), reward_.given());
  if (dt_.given()) columns.time = "time";
  nb::dict given;
  keywords_.take("columns", given);
  Keywords names(given);
  detail::fields(columns, [&](const char* key, auto& field) { names.take(key, field); });
  names.finish();
  Log rows = columns.is_regression() ? Log{columns} : to_log(buffer(columns));
  check_arrays(rows, keywords_);
  return rows.columns;
}

std::size_t Rows::checked_size(const Columns& columns) const {
  const std::size_t size =
      columns.is_regression() ? targets_.rows(columns.targets.size()) : obs_.rows(columns.obs.size());
  obs_.require_shape(size, columns.obs.size());
  action_.require_shape(size, columns.action.size());
  next_obs_.require_shape(size, columns.obs.size());
  reward_.require_shape(size, columns.reward.empty() ? 0 : 1);
  dt_.require_shape(dt_.axes() == 0 ? 1 : size, columns.time.empty() ? 0 : 1);
  inputs_.require_shape(size, columns.inputs.size());
  targets_.require_shape(size, columns.targets.size());
  if (episode_.given()) episode_.require_shape(size, 1);
  return size;
}

Columns Rows::columns(const Posterior& model, io::Use use) {
  if (source_) data_ = read_source(source_, keywords_, model.columns(), io::checks_for(model, use));
  return model.columns();
}

ReplayBuffer Rows::buffer(const Columns& columns, std::size_t capacity) {
  if (source_) {
    if (!data_)
      data_ = read_source(source_, keywords_, columns, {.experiment = false, .use = io::Use::more_training});
    Columns known = columns;
    detail::add_sensors(known, data_->log.columns);
    ReplayBuffer buffer(known, capacity);
    buffer.append(data_->dataset.buffer);
    buffer.suspects = data_->dataset.buffer.suspects;
    return buffer;
  }
  const std::size_t size = checked_size(columns);
  const std::size_t width = columns.obs.size();
  const auto goes_on = [&](std::size_t i) {
    if (episode_.given()) return episode_.values()[i] == episode_.values()[i - 1];
    const std::span<const double> obs = row_of(obs_, i, width);
    return std::equal(obs.begin(), obs.end(), row_of(next_obs_, i - 1, width).begin());
  };
  ReplayBuffer buffer(columns, capacity);
  for (std::size_t i = 0; i < size; ++i) {
    if (i > 0 && !goes_on(i)) buffer.end_episode();
    if (columns.is_regression()) {
      buffer.append(row_of(inputs_, i, columns.inputs.size()), row_of(targets_, i, columns.targets.size()));
    } else {
      buffer.append({.obs = row_of(obs_, i, width),
                     .action = row_of(action_, i, columns.action.size()),
                     .next_obs = row_of(next_obs_, i, width),
                     .reward = columns.reward.empty() ? 0 : reward_.values()[i],
                     .dt = columns.time.empty() ? 0 : dt_.values()[dt_.axes() == 0 ? 0 : i]});
    }
  }
  return buffer;
}

nb::dict to_dict(Columns columns) {
  nb::dict dict;
  detail::fields(columns, [&]<typename Field>(const char* key, const Field& field) {
    if (field != Field{}) dict[key] = field;
  });
  return dict;
}

}  // namespace credence::python
