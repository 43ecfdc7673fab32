#include "host/act/control/loop.hpp"

#include <cmath>
#include <utility>

namespace credence::detail::control {

namespace c {

using std::isfinite;
using std::isnan;

#define MATH(name, x) std::name(x)
// Each builds on those before it.
// clang-format off
#include "host/act/control/c/memory.h"
#include "host/act/control/c/circuit.h"
#include "host/act/control/c/estimator.h"
#include "host/act/control/c/programme.h"
#include "host/act/control/c/plan.h"
#include "host/act/control/c/step.h"
// clang-format on
#undef MATH

}  // namespace c

Loop::Loop(std::shared_ptr<const Design> tables, LocalModel model)
    : tables_(std::move(tables)),
      view_(tables_->view()),
      model_(std::move(model)),
      constraints_(view_.constraints) {
  work counted{.design = &view_};
  block_.resize(c::lay_out(&counted, nullptr, 0));
  const work laid = lay_out_work();
  action_at_ = laid.action - block_.data(), now_at_ = laid.now - block_.data();
}

work Loop::lay_out_work() {
  const auto run_local = [](const work* own, int with_slopes, int for_plan) {
    static_cast<LocalModel*>(own->context)
        ->run(own->values, own->results, with_slopes != 0 ? own->slopes : nullptr, for_plan != 0);
  };
  work laid{&view_, &state_, constraints_.data(), tables_->units.empty() ? +run_local : c::run_circuit,
            &model_};
  c::lay_out(&laid, block_.data(), 1);
  return laid;
}

std::span<const double> Loop::step(const double* obs, const request& asked) {
  const work laid = lay_out_work();
  c::take_row(&laid, obs, &asked);
  return {laid.action, laid.action + view_.actions};
}

void Loop::follow(const double* obs, const request& asked, const double* action) {
  const work laid = lay_out_work();
  c::observe(&laid, obs, &asked);
  std::copy_n(action, view_.actions, laid.action);
  c::end_row(&laid, &asked);
  c::start_plan(&laid);
}

void Loop::set_action(const double* action) {
  const work laid = lay_out_work();
  c::set_action(&laid, action);
}

void Loop::go_on_from(const Loop& running) {
  const int is_started = state_.is_started;
  state_ = running.state_;
  state_.is_started = is_started, state_.rows_cut = 0;
  if (state_.has_action != 0) set_action(&running.block_[running.action_at_]);
  const work laid = lay_out_work();
  for (int j = 0; j < view_.outputs && is_started != 0 && running.state_.is_started != 0; ++j) {
    const output &own = view_.output[j], &other = running.view_.output[j];
    const double logged = other.middle + other.scale * running.block_[running.now_at_ + j];
    const double now = c::nearest_turn(&own, laid.now[j], (logged - own.middle) / own.scale);
    laid.turned[j] += now - std::exchange(laid.now[j], now);
  }
}

RowMatrix Loop::slopes() {
  const work laid = lay_out_work();
  c::fill(laid.values, view_.states + view_.inputs, 0);
  laid.model(&laid, 1, 0);
  return RowMatrix::Map(laid.slopes, view_.states + view_.outputs, view_.states + view_.inputs);
}

RowMatrix Loop::law(std::span<const int> tracked) {
  const int size = view_.states + view_.outputs, known = size + view_.past;
  const RowMatrix through = slopes().bottomRightCorner(view_.outputs, view_.inputs);
  const work laid = lay_out_work();
  RowMatrix gains(view_.actions, known + tracked.size());
  std::vector<double> targets(view_.outputs, NAN);
  for (int column = 0; column < gains.cols(); ++column) {
    reset();
    std::ranges::fill(block_, 0);
    std::copy_n(through.data(), through.size(), laid.through);
    if (column < known) (column < size ? laid.estimate[column] : laid.past[column - size]) = 1;
    for (int k = 0; k < std::ssize(tracked); ++k) {
      const output& own = view_.output[tracked[k]];
      targets[tracked[k]] = own.middle + (column == known + k ? own.scale : 0);
    }
    const request asked{targets.data(), 1};
    c::outcome outcome{};
    c::improve_plan(&laid, &asked, &outcome);
    gains.col(column) = Vector::Map(laid.solution, view_.actions);
  }
  return gains;
}

}  // namespace credence::detail::control
