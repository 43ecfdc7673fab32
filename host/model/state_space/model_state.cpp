#include <credence/identify.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/base/turns.hpp"
#include "host/model/state_space/drawn_mixture.hpp"
#include "host/model/state_space/identified.hpp"
#include "kernels/common/require.hpp"
#include "kernels/common/state_space_step.hpp"

namespace credence {

ModelState::ModelState(StateSpaceModel model, const DrawOptions& draws)
    : model_(std::move(model)),
      mixture_(
          std::make_shared<const detail::Mixture>(drawn_mixture(detail::state_of(model_).mixture, draws))),
      compute_(draws.compute) {
  const detail::StateSpace& shape = mixture_->ports;
  const std::size_t components = mixture_->components.size(), each = draws_of(mixture_->components.front());
  std::size_t states = 0;
  for (const detail::Mixture::Component& component : mixture_->components) {
    states += component.shape.states;
    work_.resize(std::max<std::size_t>(work_.size(), component.shape.terms() + component.shape.results()));
  }
  vector_.resize(std::accumulate(mixture_->delays.begin(), mixture_->delays.end(), states));
  drawn_states_.resize(each * states);
  outputs_.resize(components * (1 + each) * shape.outputs);
  inputs_.resize(shape.inputs);
  last_angles_.resize(shape.angles);
  values_ = variances_ = std::vector<double>(components);
  logged_ = obs_ = model_sd_ = noise_sd_ = std::vector<double>(shape.outputs);
  drawn_obs_.resize(components * each * shape.outputs);
}

/// Calls `visit(shape, θ, state)` for each component's mean, and after it for its draws.
void ModelState::for_each_particle(const auto& visit) {
  double *own = vector_.data(), *drawn = drawn_states_.data();
  for (const auto& [shape, particles, probe] : mixture_->components) {
    for (std::size_t first = 0; first < particles.size(); first += shape.weights()) {
      double*& state = first == 0 ? own : drawn;
      visit(shape, &particles[first], state);
      state += shape.states;
    }
  }
}

void ModelState::estimate(std::span<const double> obs, std::span<const double> actions,
                          std::span<const double> dt) {
  const detail::Units& units = detail::state_of(model_).units;
  const detail::Mixture& mixture = *mixture_;
  const detail::StateSpace& shape = mixture.ports;
  const std::size_t rows = obs.size() / shape.outputs;
  detail::require(rows > 0 && obs.size() == rows * shape.outputs && actions.size() == rows * shape.inputs,
                  "an estimate needs rows of {} observations and {} actions, and was given {} and {} values",
                  shape.outputs, shape.inputs, obs.size(), actions.size());
  detail::require(dt.size() <= 1 || dt.size() == rows, "dt has {} values, for {} rows", dt.size(), rows);
  detail::require(std::ranges::none_of(obs, [](double value) { return std::isinf(value); }),
                  "an observation is infinite; a missing one is NaN");
  const auto action_at = [&](std::size_t row) { return actions.subspan(row * shape.inputs, shape.inputs); };
  const auto value_at = [&](std::size_t row, int j) {
    return units.to_model(j, obs[row * shape.outputs + units.obs_of_output[j]]);
  };
  const auto dt_at = [&](std::size_t row) { return dt.empty() ? 0 : dt[std::min(row, dt.size() - 1)]; };
  for (std::size_t row = 0; row < rows; ++row) check_row(action_at(row), dt_at(row));

  const std::size_t first = rows - std::min<std::size_t>(rows, model_.summary().warm_up);
  std::ranges::fill(vector_, 0);
  std::ranges::fill(drawn_states_, 0);
  steps_ = 0;
  for (int j = 0; j < shape.outputs; ++j) {
    std::size_t row = first;
    while (row < rows && std::isnan(value_at(row, j))) ++row;
    if (row == rows) continue;
    const double value = value_at(row, j);
    if (j < shape.angles) last_angles_[j] = value;
    for_each_particle([&](const detail::StateSpace& own, const float* theta, double* state) {
      encode_output(own, theta, j, value, state);
    });
  }
  // Before the first row, its action is taken to have held.
  const int longest_delay = mixture.delays.empty() ? 0 : std::ranges::max(mixture.delays);
  for (std::size_t back = longest_delay; back > 0; --back)
    take_action(action_at(first - std::min(first, back)));
  for (std::size_t row = first; row < rows; ++row) {
    for (int j = 0; j < shape.outputs; ++j) {
      double& value = logged_[j] = value_at(row, j);
      if (j < shape.angles && !std::isnan(value))
        last_angles_[j] = value = detail::nearest_turn(value, last_angles_[j]);
    }
    take_action(action_at(row));
    move_on(logged_.data(), dt_at(row));
  }
  // An angle goes on from its last logged value, and not from where the warm-up's turns have taken it.
  for (int j = 0; j < shape.angles; ++j) {
    std::size_t row = rows;
    while (row > first && std::isnan(value_at(row - 1, j))) --row;
    if (row == first) continue;
    for_each_particle([&](const detail::StateSpace& /*own*/, const float* /*theta*/, double* state) {
      state[j] += value_at(row - 1, j) - last_angles_[j];
    });
  }
}

std::span<const double> ModelState::step(std::span<const double> action, double dt) {
  check_row(action, dt);
  take_action(action);
  move_on(nullptr, dt);
  for (int j = 0; j < std::ssize(obs_); ++j) summarise(j);
  ++steps_;
  return obs_;
}

void ModelState::summarise(int output) {
  const detail::Units& units = detail::state_of(model_).units;
  const std::size_t width = obs_.size(), each = draws_of(mixture_->components.front());
  const auto output_of = [&](std::size_t c, std::size_t k) {
    return outputs_[(c * (1 + each) + k) * width + output];
  };
  for (std::size_t c = 0; c < values_.size(); ++c) {
    values_[c] = output_of(c, 0);
    variances_[c] = 0;
    for (std::size_t k = 1; k <= each; ++k)
      variances_[c] += std::pow((output_of(c, k) - values_[c]) / mixture_->components[c].probe, 2);
  }
  const auto [middle, variance] = detail::combine_components(values_, variances_);
  const double factor = std::sqrt(mixture_->variance_factor[output]);
  const int obs = units.obs_of_output[output];
  obs_[obs] = units.to_log(output, middle);
  model_sd_[obs] = factor * std::sqrt(variance) * units.output_scale[output];
  noise_sd_[obs] = mixture_->noise_at(steps_, output) * units.output_scale[output];
  for (std::size_t c = 0; c < values_.size(); ++c) {
    const double gain = draw_gain(*mixture_, mixture_->components[c]);
    for (std::size_t k = 0; k < each; ++k) {
      const double drawn = output_of(c, 0) + gain * (output_of(c, 1 + k) - output_of(c, 0));
      drawn_obs_[(c * each + k) * width + obs] = units.to_log(output, middle + factor * (drawn - middle));
    }
  }
}

void ModelState::check_row(std::span<const double> action, double dt) const {
  detail::require(action.size() == inputs_.size(), "the action has {} values, but the model takes {}",
                  action.size(), inputs_.size());
  detail::require(std::ranges::all_of(action, [](double value) { return std::isfinite(value); }),
                  "an action is not finite");
  if (dt == 0) return;
  detail::require(model_.summary().usual_dt > 0, "dt needs a model that was identified with a clock");
  detail::require_positive("dt", dt);
}

void ModelState::take_action(std::span<const double> action) {
  const detail::Identified& model = detail::state_of(model_);
  // Each delayed action has its last values there, oldest first.
  auto line = vector_.end() - std::accumulate(mixture_->delays.begin(), mixture_->delays.end(), 0);
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    inputs_[i] = (action[i] - model.units.input_shift[i]) / model.units.input_scale[i];
    const int delay = mixture_->delays[i];
    if (delay == 0) continue;
    std::swap(inputs_[i], *line);
    std::rotate(line, line + 1, line + delay);
    line += delay;
  }
}

void ModelState::move_on(const double* logged, double dt) {
  const double pace = dt == 0 ? 1 : dt / model_.summary().usual_dt;
  double* outputs = outputs_.data();
  for_each_particle([&](const detail::StateSpace& shape, const float* theta, double* state) {
    outputs = std::copy_n(step_state(shape, theta, inputs_.data(), logged, pace, state, work_.data()),
                          shape.outputs, outputs);
  });
}

}  // namespace credence
