#include "host/use/report/responses.hpp"

#include <fmt/format.h>

#include <cmath>
#include <complex>
#include <numbers>

#include "host/base/algebra/dense.hpp"
#include "host/base/statistics.hpp"
#include "host/base/turns.hpp"
#include "host/model/dynamics.hpp"
#include "host/use/report/chart.hpp"
#include "host/use/report/layout.hpp"

namespace credence::report {

namespace {

using detail::LocalMap;
using detail::Matrix;
using ByDraw = std::vector<std::vector<double>>;  ///< draws × (points × observations)

constexpr int kResponseDraws = 32;
constexpr std::size_t kStepPoints = 100, kMostStride = 20, kFrequencies = 60;
/// Each frequency of each draw costs the cube of the state's size.
constexpr std::size_t kMostLinearised = 96;
constexpr double kDecibels = 20 / std::numbers::ln10, kDegrees = 180 / std::numbers::pi;

/// Of `term(value)` over the values that were logged; 0 if none was.
double logged_mean(const Signal& signal, const auto& term) {
  double sum = 0, count = 0;
  for (const double value : signal) {
    if (!std::isnan(value)) sum += term(value), ++count;
  }
  return sum / std::max(count, 1.0);
}

/// The change in the observations after one action rises by `size`.
std::vector<double> step_response(const LocalMap& map, const std::vector<double>& action, std::size_t input,
                                  double size, std::size_t width, std::size_t stride) {
  std::vector<double> resting = map.state, driven = map.state, raised = action, with(width), without(width),
                      changes;
  raised[input] += size;
  for (std::size_t step = 0; step < kStepPoints * stride; ++step) {
    map.step(resting, action, without);
    map.step(driven, raised, with);
    for (std::size_t j = 0; j < width && step % stride == 0; ++j) changes.push_back(with[j] - without[j]);
  }
  return changes;
}

/// Adds a draw's gains and phases of G = C (zI − A)⁻¹ B + D, at rising frequencies in radians a step.
void add_frequency_response(const LinearSystem& system, Eigen::Index input,
                            std::span<const double> frequencies, int delay, ByDraw& gains, ByDraw& phases) {
  constexpr double kLeastGain = 1e-30;
  const Eigen::Index n = std::ssize(system.next_state), width = std::ssize(system.obs),
                     inputs = std::ssize(system.d) / width;
  const Matrix a = Matrix::Map(system.a.data(), n, n).transpose(), identity = Matrix::Identity(n, n);
  // The complex equations are solved as real ones, with the imaginary parts below the real.
  Matrix resolvent(2 * n, 2 * n), drive = Matrix::Zero(2 * n, 1);
  for (Eigen::Index i = 0; i < n; ++i) drive(i) = system.b[i * inputs + input];
  std::vector<double>&gain = gains.emplace_back(), &phase = phases.emplace_back();
  std::vector<double> last(width), slope(width);
  double last_frequency = 0;
  for (const double frequency : frequencies) {
    const Matrix real = std::cos(frequency) * identity - a, imaginary = std::sin(frequency) * identity;
    resolvent << real, -imaginary, imaginary, real;
    const Matrix state = detail::solve(resolvent, drive);
    for (Eigen::Index j = 0; j < width; ++j) {
      std::complex<double> sum = system.d[j * inputs + input];
      for (Eigen::Index i = 0; i < n; ++i) sum += system.c[j * n + i] * std::complex(state(i), state(n + i));
      // A delay can turn the phase by more than half a turn from one frequency to the next.
      const double turned =
          detail::nearest_turn(std::arg(sum), last[j] + slope[j] * (frequency - last_frequency));
      slope[j] = std::clamp((turned - last[j]) / (frequency - last_frequency), -1.0 * delay, 0.0);
      last[j] = turned;
      gain.push_back(kDecibels * std::log(std::abs(sum) + kLeastGain));
      phase.push_back(kDegrees * turned);
    }
    last_frequency = frequency;
  }
}

/// Medians throughout, so that a few draws that run away neither move the line nor widen its band. `radian`
/// is 0 unless the values are angles.
std::string band_card(std::string title, std::string x_label, std::vector<double> x, const ByDraw& draws,
                      std::size_t obs, double radian = 0) {
  Series band{"90% band", Series::Mark::band, kPaleBlue}, line{"median", Series::Mark::line, kBlue};
  for (std::size_t at = obs; at < draws[0].size(); at += draws[0].size() / x.size()) {
    std::vector<double> values;
    for (const std::vector<double>& draw : draws) {
      const double value = radian > 0 ? detail::nearest_turn(draw[at], draws[0][at], radian) : draw[at];
      if (std::isfinite(value)) values.push_back(value);
    }
    const double middle = line.y.emplace_back(values.empty() ? NAN : detail::median(values));
    for (double& value : values) value = std::abs(value - middle);
    const double half = values.empty() ? NAN : detail::median(values) * detail::kZ90 / detail::kZ50;
    band.y.push_back(middle - half), band.high.push_back(middle + half);
  }
  return card(draw({std::move(title), std::move(x_label), std::move(x), {band, line}}));
}

}  // namespace

std::string response_section(const Model& model, const Log& log, std::size_t stride,
                             const DrawOptions& draws) {
  const detail::Signature& signature = detail::dynamics_of(model).signature();
  const Columns& columns = signature.columns;
  if (columns.action.empty() || columns.action_choices > 0) return "";
  const std::size_t width = columns.obs.size();
  std::vector<double> action, sizes, obs_rows, action_rows;
  for (const Signal& signal : log.action) {
    const double mean = action.emplace_back(logged_mean(signal, std::identity{}));
    sizes.push_back(std::sqrt(logged_mean(signal, [&](double value) { return std::pow(value - mean, 2); })));
  }
  for (std::size_t j = 0; j < width; ++j) {
    const double radian = signature.radian(j);
    obs_rows.push_back(
        radian == 0
            ? logged_mean(log.obs[j], std::identity{})
            : radian * std::atan2(
                           logged_mean(log.obs[j], [&](double angle) { return std::sin(angle / radian); }),
                           logged_mean(log.obs[j], [&](double angle) { return std::cos(angle / radian); })));
  }
  for (std::size_t i = width; i < width * signature.warm_up; ++i) obs_rows.push_back(obs_rows[i - width]);
  for (int row = 0; row < signature.warm_up; ++row)
    action_rows.insert(action_rows.end(), action.begin(), action.end());
  ModelState resting = model.state({kResponseDraws, draws.seed, draws.compute});
  if (!detail::dynamics_of(resting).local_map(action, 0, 0)) return "";
  resting.estimate(obs_rows, action_rows);

  std::vector<LocalMap> maps;
  std::vector<LinearSystem> systems;
  for (int draw = 0; draw < detail::dynamics_of(resting).draws(); ++draw) {
    const LocalMap& map = maps.emplace_back(detail::dynamics_of(resting).local_map(action, 0, draw).value());
    if (map.state.size() <= kMostLinearised) systems.push_back(linearize(map, action, width));
  }
  stride = std::min(stride, kMostStride);
  const double dt = maps[0].dt > 0 ? maps[0].dt : signature.usual_dt > 0 ? signature.usual_dt : 1;
  const double rows_a_step = signature.usual_dt > 0 ? dt / signature.usual_dt : dt;
  const double lowest = std::numbers::pi / static_cast<double>(10 * kStepPoints * stride);
  std::vector<double> rows, frequencies, decades;
  for (std::size_t k = 0; k < kStepPoints; ++k) rows.push_back(static_cast<double>(k * stride) * rows_a_step);
  for (std::size_t k = 0; k < kFrequencies; ++k) {
    frequencies.push_back(lowest * std::pow(std::numbers::pi / lowest, (k + 0.5) / kFrequencies));
    decades.push_back(std::log10(frequencies.back() / (2 * std::numbers::pi * dt)));
  }
  const std::string cycles =
      signature.usual_dt > 0 ? "log₁₀ of cycles per unit of time" : "log₁₀ of cycles per row";

  ByDraw steps, gains, phases;
  const auto cards_of_pair = [&](std::size_t pair) {
    const std::size_t i = pair / width, j = pair % width;
    if (j == 0) {
      steps.clear(), gains.clear(), phases.clear();
      for (const LocalMap& map : maps)
        steps.push_back(step_response(map, action, i, sizes[i], width, stride));
      for (const LinearSystem& system : systems)
        add_frequency_response(system, static_cast<Eigen::Index>(i), frequencies, signature.delay, gains,
                               phases);
    }
    const std::string path = fmt::format("{} to {}", columns.action[i], columns.obs[j]);
    std::string cards = band_card("Step response: " + path, "rows", rows, steps, j);
    if (!systems.empty())
      cards += band_card("Gain (dB): " + path, cycles, decades, gains, j) +
               band_card("Phase (degrees): " + path, cycles, decades, phases, j, kDegrees);
    return cards;
  };
  return section("Step and frequency responses",
                 "From the state in which every column has stood at its mean in this log. The step is one "
                 "standard deviation of the action, and the frequency response is that of small signals.",
                 cards_of_each(columns.action.size() * width, "pairs", cards_of_pair));
}

}  // namespace credence::report
