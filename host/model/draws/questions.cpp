#include "host/model/draws/questions.hpp"

#include "host/log/columns.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

Questions::Questions(const NetworkModel& model, const Inputs& inputs)
    : inputs_(inputs),
      obs_(model.transform.obs()),
      actions_(model.transform.actions()),
      past_(inputs.history.empty() ? 0 : model.transform.history() * (obs_ + actions_)),
      size_(obs_ > 0       ? inputs.obs.size() / obs_
            : actions_ > 0 ? inputs.action.size() / actions_
                           : 1) {
  require(inputs.obs.size() == size_ * obs_, "obs has {} values, which is not whole rows of {}",
          inputs.obs.size(), obs_);
  require(inputs.action.size() == size_ * actions_, "{} has {} values; expected {} rows of {}",
          model.columns.is_regression() ? "inputs" : "action", inputs.action.size(), size_, actions_);
  check_steps(model, inputs.dt, size_);
  check_history(model, inputs.history, size_);
  for (std::size_t row = 0; row < size_; ++row) {
    check_values("obs", (*this)[row].obs, model.columns.obs);
    check_action(model.columns, (*this)[row].action);
  }
}

Question Questions::operator[](std::size_t row) const {
  return {inputs_.obs.subspan(row * obs_, obs_), inputs_.action.subspan(row * actions_, actions_),
          inputs_.history.subspan(row * past_, past_)};
}

void check_steps(const NetworkModel& model, std::span<const double> dt, std::size_t count) {
  if (dt.empty()) return;
  require(!model.columns.time.empty(), "dt is given, but the model was fitted without a time column");
  require(dt.size() == 1 || dt.size() == count, "dt has {} values; expected 1 or {}", dt.size(), count);
  for (const double step : dt) require_positive("dt", step);
}

void check_history(const NetworkModel& model, std::span<const double> history, std::size_t rows) {
  if (history.empty()) return;
  const std::size_t obs = model.transform.obs(), width = obs + model.transform.actions();
  require(history.size() == rows * model.transform.history() * width,
          "history has {} values; expected {} rows of {} steps of {}", history.size(), rows,
          model.transform.history(), width);
  for (std::size_t at = 0; at < history.size(); at += width) {
    check_values("history", history.subspan(at, obs), model.columns.obs);
    check_action(model.columns, history.subspan(at + obs, width - obs));
  }
}

void check_data(const NetworkModel& model, const ReplayBuffer& data, bool scored) {
  Columns given = data.columns();
  if (!scored) {
    given.reward = model.columns.reward;
    given.time = model.columns.time;
  }
  require_same_shape(model.columns, given);
  require(!scored || !data.empty(), "the data has no rows");
}

}  // namespace credence::detail
