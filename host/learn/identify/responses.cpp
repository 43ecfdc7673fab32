#include "host/learn/identify/responses.hpp"

#include <cmath>
#include <complex>
#include <functional>
#include <numbers>

#include "host/base/algebra/dense.hpp"
#include "host/base/turns.hpp"
#include "host/model/state_space/identified.hpp"
#include "kernels/common/state_space_step.hpp"

namespace credence::detail {

namespace {

/// One particle, in the model's units.
class ParticleAtMean {
 public:
  ParticleAtMean(const StateSpace& of, const float* theta, int warm_up)
      : shape(of),
        state(shape.states),
        inputs(shape.inputs),
        theta_(theta),
        work_(shape.terms() + shape.results()) {
    const std::vector<double> means(shape.outputs);
    for (int row = 0; row < warm_up; ++row) step(means.data());
  }

  const double* step(const double* logged = nullptr) {
    return step_state(shape, theta_, inputs.data(), logged, 1, state.data(), work_.data());
  }

  StateSpace shape;
  std::vector<double> state, inputs;

 private:
  const float* theta_;
  std::vector<double> work_;
};

/// The band of a function of θ with points × outputs values, as trace_mixture() forms that of a simulation.
/// `near` brings one value to the branch of another.
Response band_of(
    const Identified& model, const std::function<std::vector<double>(ParticleAtMean)>& function,
    const std::function<double(double, double)>& near = [](double value, double) { return value; }) {
  const Mixture& mixture = model.mixture;
  std::vector<std::vector<double>> centres, variances;
  for (const Mixture::Component& component : mixture.components) {
    const auto of_particle = [&](const float* theta) {
      return function({component.shape, theta, model.summary.warm_up});
    };
    const std::vector<double>& centre = centres.emplace_back(of_particle(component.particles.data()));
    std::vector<double>& variance = variances.emplace_back(centre.size());
    for (std::size_t at = component.shape.weights(); at < component.particles.size();
         at += component.shape.weights()) {
      const std::vector<double> probed = of_particle(&component.particles[at]);
      for (std::size_t i = 0; i < centre.size(); ++i) {
        variance[i] += std::pow((near(probed[i], centre[i]) - centre[i]) / component.probe, 2);
      }
    }
  }
  const std::size_t size = centres[0].size(), outputs = mixture.ports.outputs;
  Response response{std::vector<double>(size), std::vector<double>(size), std::vector<double>(size)};
  std::vector<double> values(centres.size()), within(centres.size());
  for (std::size_t i = 0; i < size; ++i) {
    for (std::size_t c = 0; c < centres.size(); ++c)
      values[c] = near(centres[c][i], centres[0][i]), within[c] = variances[c][i];
    const auto [middle, variance] = combine_components(values, within);
    const std::size_t at = i - i % outputs + model.units.obs_of_output[i % outputs];
    response.median[at] = middle;
    response.low[at] = middle - kZ90 * std::sqrt(variance);
    response.high[at] = middle + kZ90 * std::sqrt(variance);
  }
  return response;
}

/// [A B; C D] for one input, by central differences.
Eigen::MatrixXd linearised(const ParticleAtMean& particle, int input) {
  const StateSpace& shape = particle.shape;
  constexpr double kDifference = 1e-5;
  Eigen::MatrixXd jacobian = Eigen::MatrixXd::Zero(shape.results(), shape.states + 1);
  for (int column = 0; column <= shape.states; ++column) {
    for (const double move : {kDifference, -kDifference}) {
      ParticleAtMean moved = particle;
      (column < shape.states ? moved.state[column] : moved.inputs[input]) += move;
      const double* outputs = moved.step();
      for (int row = 0; row < shape.results(); ++row) {
        jacobian(row, column) +=
            (row < shape.states ? moved.state[row] : outputs[row - shape.states]) / (2 * move);
      }
    }
  }
  return jacobian;
}

/// `part(log G)` at each frequency and output, where G = C (zI − A)⁻¹ B + D, delayed and in the data's units.
std::vector<double> log_transfer(const Identified& model, const ParticleAtMean& particle, int input,
                                 std::span<const double> frequencies, const auto& part) {
  constexpr double kLeastGain = 1e-30;
  const StateSpace& shape = particle.shape;
  const int n = shape.states;
  const Matrix system = linearised(particle, input), identity = Matrix::Identity(n, n);
  // The complex equations are solved as real ones, with the imaginary parts below the real.
  Matrix resolvent(2 * n, 2 * n), drive = Matrix::Zero(2 * n, 1);
  drive.topRows(n) = system.topRightCorner(n, 1);
  std::vector<double> values, phases(shape.outputs);
  for (const double frequency : frequencies) {
    const Matrix real = std::cos(frequency) * identity - system.topLeftCorner(n, n);
    const Matrix imaginary = std::sin(frequency) * identity;
    resolvent << real, -imaginary, imaginary, real;
    const Vector state = solve(resolvent, drive);
    for (int j = 0; j < shape.outputs; ++j) {
      const Vector sensing = system.row(n + j).head(n);
      const std::complex gain(sensing.dot(state.head(n)) + system(n + j, n), sensing.dot(state.tail(n)));
      phases[j] = nearest_turn(std::arg(gain), phases[j]);
      const double size = std::abs(gain) * model.units.output_scale[j] / model.units.input_scale[input];
      values.push_back(part(
          std::complex(std::log(size + kLeastGain), phases[j] - frequency * model.mixture.delays[input])));
    }
  }
  return values;
}

}  // namespace

Response step_response(const StateSpaceModel& model, int action, int rows) {
  const Identified& identified = state_of(model);
  return band_of(identified, [&](ParticleAtMean resting) {
    ParticleAtMean driven = resting;
    std::vector<double> changes;
    for (int row = 0; row < rows; ++row) {
      driven.inputs[action] = row >= identified.mixture.delays[action] ? 1 : 0;
      const double *with = driven.step(), *without = resting.step();
      for (int j = 0; j < identified.mixture.ports.outputs; ++j)
        changes.push_back((with[j] - without[j]) * identified.units.output_scale[j]);
    }
    return changes;
  });
}

FrequencyResponse frequency_response(const StateSpaceModel& model, int action,
                                     std::span<const double> frequencies) {
  constexpr double kDecibels = 20 / std::numbers::ln10, kDegrees = 180 / std::numbers::pi;
  const Identified& identified = state_of(model);
  const auto of = [&](auto part) {
    return [&, part](const ParticleAtMean& particle) {
      return log_transfer(identified, particle, action, frequencies, part);
    };
  };
  return {band_of(identified, of([](std::complex<double> log) { return kDecibels * log.real(); })),
          band_of(identified, of([](std::complex<double> log) { return kDegrees * log.imag(); }),
                  [](double phase, double other) { return nearest_turn(phase, other, kDegrees); })};
}

}  // namespace credence::detail
