#include "host/model/state_space/mixture_state.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/base/turns.hpp"
#include "host/model/state_space/drawn_mixture.hpp"
#include "kernels/common/state_space_step.hpp"

namespace credence::detail {

namespace {

/// Gives the model's inputs. `vector` ends with the last values of each delayed action, oldest first.
void delay_action(const Units& units, std::span<const int> delays, std::span<const double> action,
                  std::span<double> vector, std::span<double> inputs) {
  auto line = vector.end() - std::accumulate(delays.begin(), delays.end(), 0);
  for (std::size_t i = 0; i < inputs.size(); line += delays[i++]) {
    inputs[i] = (action[i] - units.input_shift[i]) / units.input_scale[i];
    if (delays[i] == 0) continue;
    std::swap(inputs[i], *line);
    std::rotate(line, line + 1, line + delays[i]);
  }
}

}  // namespace

MixtureState::MixtureState(const Identified& model, const DrawOptions& draws)
    : model_(&model),
      mixture_(std::make_shared<const Mixture>(drawn_mixture(model.mixture, draws))),
      compute_(draws.compute) {
  const StateSpace& shape = mixture_->ports;
  const std::size_t components = mixture_->components.size(), each = draws_of(mixture_->components.front());
  std::size_t states = 0;
  for (const Mixture::Component& component : mixture_->components) {
    states += component.shape.states;
    work_.resize(std::max<std::size_t>(work_.size(), component.shape.terms() + component.shape.results()));
  }
  vector_.resize(std::accumulate(mixture_->delays.begin(), mixture_->delays.end(), states));
  drawn_states_.resize(each * states);
  outputs_.resize(components * (1 + each) * shape.outputs);
  inputs_.resize(shape.inputs);
  last_angles_.resize(shape.angles);
  values_ = variances_ = std::vector<double>(components);
  logged_.resize(shape.outputs);
}

int MixtureState::draws() const {
  return static_cast<int>(mixture_->components.size() * draws_of(mixture_->components.front()));
}

/// Calls `visit(shape, θ, state)` for each component's mean, and after it for its draws.
void MixtureState::for_each_particle(const auto& visit) {
  double *own = vector_.data(), *drawn = drawn_states_.data();
  for (const auto& [shape, particles, probe] : mixture_->components) {
    for (std::size_t first = 0; first < particles.size(); first += shape.weights()) {
      double*& state = first == 0 ? own : drawn;
      visit(shape, &particles[first], state);
      state += shape.states;
    }
  }
}

void MixtureState::estimate(const LoggedRows& logged) {
  const Units& units = model_->units;
  const Mixture& mixture = *mixture_;
  const StateSpace& shape = mixture.ports;
  const std::size_t rows = logged.size();
  const auto action_at = [&](std::size_t row) {
    return logged.actions.subspan(row * shape.inputs, shape.inputs);
  };
  const auto value_at = [&](std::size_t row, int j) {
    return units.to_model(j, logged.obs[row * shape.outputs + units.obs_of_output[j]]);
  };

  const std::size_t first = rows - std::min<std::size_t>(rows, model_->summary.warm_up);
  std::ranges::fill(vector_, 0);
  std::ranges::fill(drawn_states_, 0);
  steps_ = 0;
  for (int j = 0; j < shape.outputs; ++j) {
    std::size_t row = first;
    while (row < rows && std::isnan(value_at(row, j))) ++row;
    if (row == rows) continue;
    const double value = value_at(row, j);
    if (j < shape.angles) last_angles_[j] = value;
    for_each_particle([&](const StateSpace& own, const float* theta, double* state) {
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
        last_angles_[j] = value = nearest_turn(value, last_angles_[j]);
    }
    take_action(action_at(row));
    move_on(logged_.data(), logged.dt[row]);
  }
  // An angle goes on from its last logged value, and not from where the warm-up's turns have taken it.
  for (int j = 0; j < shape.angles; ++j) {
    std::size_t row = rows;
    while (row > first && std::isnan(value_at(row - 1, j))) --row;
    if (row == first) continue;
    for_each_particle([&](const StateSpace& /*own*/, const float* /*theta*/, double* state) {
      state[j] += value_at(row - 1, j) - last_angles_[j];
    });
  }
}

void MixtureState::step(std::span<const double> action, double dt, Expectation& expected) {
  take_action(action);
  move_on(nullptr, dt);
  for (int j = 0; j < mixture_->ports.outputs; ++j) summarise(j, expected);
  ++steps_;
}

void MixtureState::summarise(int output, Expectation& expected) {
  const Units& units = model_->units;
  const std::size_t width = mixture_->ports.outputs, each = draws_of(mixture_->components.front());
  const auto output_of = [&](std::size_t c, std::size_t k) {
    return outputs_[(c * (1 + each) + k) * width + output];
  };
  for (std::size_t c = 0; c < values_.size(); ++c) {
    values_[c] = output_of(c, 0);
    variances_[c] = 0;
    for (std::size_t k = 1; k <= each; ++k)
      variances_[c] += std::pow((output_of(c, k) - values_[c]) / mixture_->components[c].probe, 2);
  }
  const auto [middle, variance] = combine_components(values_, variances_);
  const double factor = std::sqrt(mixture_->variance_factor[output]);
  const int obs = units.obs_of_output[output];
  expected.centre[obs] = units.to_log(output, middle);
  expected.model_sd[obs] = factor * std::sqrt(variance) * units.output_scale[output];
  expected.noise_sd[obs] = mixture_->noise_at(steps_, output) * units.output_scale[output];
  for (std::size_t c = 0; c < values_.size(); ++c) {
    const double gain = draw_gain(*mixture_, mixture_->components[c]);
    for (std::size_t k = 0; k < each; ++k) {
      const double drawn = output_of(c, 0) + gain * (output_of(c, 1 + k) - output_of(c, 0));
      expected.draws[(c * each + k) * width + obs] = units.to_log(output, middle + factor * (drawn - middle));
    }
  }
}

void MixtureState::take_action(std::span<const double> action) {
  delay_action(model_->units, mixture_->delays, action, vector_, inputs_);
}

void MixtureState::move_on(const double* logged, double dt) {
  const double pace = dt == 0 ? 1 : dt / model_->units.usual_dt;
  double* outputs = outputs_.data();
  for_each_particle([&](const StateSpace& shape, const float* theta, double* state) {
    outputs = std::copy_n(step_state(shape, theta, inputs_.data(), logged, pace, state, work_.data()),
                          shape.outputs, outputs);
  });
}

// The observations are a weighted sum over some particles. For the centre the weights pick the components
// that are the median here, so that a near tie between them does not bend the map.
std::optional<LocalMap> MixtureState::local_map(std::span<const double> action, double dt,
                                                std::optional<int> draw) const {
  struct Term {
    StateSpace shape;
    const float* theta;
    std::vector<double> weights;  ///< by output
  };
  const std::size_t width = mixture_->ports.outputs, count = mixture_->components.size();
  const std::size_t each = draws_of(mixture_->components.front());
  std::vector<Term> terms;
  LocalMap map;
  auto own = vector_.begin(), drawn = drawn_states_.begin();
  for (std::size_t c = 0; c < count; ++c) {
    const Mixture::Component& component = mixture_->components[c];
    const auto add = [&](std::size_t particle, auto state, double weight) {
      terms.push_back({component.shape, &component.particles[particle * component.shape.weights()],
                       std::vector(width, weight)});
      map.state.insert(map.state.end(), state, state + component.shape.states);
    };
    if (!draw) {
      add(0, own, 0);
    } else if (*draw / each == c) {
      const double gain = draw_gain(*mixture_, component);
      add(0, own, 1 - gain);
      add(1 + *draw % each, drawn + *draw % each * component.shape.states, gain);
    }
    own += component.shape.states, drawn += each * component.shape.states;
  }
  map.state.insert(map.state.end(), own, vector_.end());
  map.scales.assign(map.state.size(), 1);
  map.scales.insert(map.scales.end(), model_->units.input_scale.begin(), model_->units.input_scale.end());

  MixtureState moved = *this;
  moved.take_action(action);
  moved.move_on(nullptr, dt);
  std::vector<std::size_t> order(count);
  for (std::size_t j = 0; j < width && !draw; ++j) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(
        order, {}, [&](std::size_t c) { return std::pair(moved.outputs_[c * (1 + each) * width + j], c); });
    for (const std::size_t middle : {(count - 1) / 2, count / 2}) terms[order[middle]].weights[j] += 0.5;
  }

  map.step = [&units = model_->units, mixture = mixture_, terms, inputs = inputs_, work = work_,
              pace = dt == 0 ? 1 : dt / model_->units.usual_dt](
                 std::span<double> state, std::span<const double> held, std::span<double> obs) mutable {
    delay_action(units, mixture->delays, held, state, inputs);
    for (int j = 0; j < std::ssize(obs); ++j) obs[units.obs_of_output[j]] = units.output_shift[j];
    for (const auto& [shape, theta, weights] : terms) {
      const double* outputs =
          step_state(shape, theta, inputs.data(), nullptr, pace, state.data(), work.data());
      for (int j = 0; j < shape.outputs; ++j)
        obs[units.obs_of_output[j]] += weights[j] == 0 ? 0 : weights[j] * outputs[j] * units.output_scale[j];
      state = state.subspan(shape.states);
    }
  };
  return map;
}

}  // namespace credence::detail
