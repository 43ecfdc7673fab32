#include "host/use/report/responses.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "host/use/report/figures.hpp"
#include "host/use/report/findings.hpp"
#include "host/use/report/layout.hpp"
#include "host/use/score/responses.hpp"

namespace credence::report {

std::string response_section(const Model& model, const Log& log, std::size_t stride,
                             const DrawOptions& draws) {
  constexpr std::size_t kStepPoints = 100, kMostStride = 20, kFrequencies = 60;
  const detail::Responses responses(model, log, draws);
  if (responses.empty()) return "";
  const Columns& columns = model.columns();
  const std::size_t width = columns.obs.size();
  const double usual_dt = detail::dynamics_of(model).signature().usual_dt, dt = responses.dt();
  const auto most_steps = static_cast<std::size_t>(steps_worth_drawing(model));
  stride = std::min({stride, kMostStride, std::max<std::size_t>(1, most_steps / kStepPoints)});
  const std::size_t points = std::min(kStepPoints, most_steps);
  const double rows_a_step = usual_dt > 0 ? dt / usual_dt : dt;
  const double lowest = std::numbers::pi / static_cast<double>(10 * kStepPoints * stride);
  std::vector<double> rows, frequencies, decades;
  for (std::size_t k = 0; k < points; ++k) rows.push_back(static_cast<double>(k * stride) * rows_a_step);
  for (std::size_t k = 0; k < kFrequencies; ++k) {
    frequencies.push_back(lowest * std::pow(std::numbers::pi / lowest, (k + 0.5) / kFrequencies));
    decades.push_back(std::log10(frequencies.back() / (2 * std::numbers::pi * dt)));
  }
  const std::string cycles = usual_dt > 0 ? "log₁₀ of cycles per unit of time" : "log₁₀ of cycles per row";

  const auto chart = [&](std::string_view what, std::size_t pair, const std::string& x_label,
                         const std::vector<double>& x, const detail::Response& response) {
    const std::size_t i = pair / width, j = pair % width;
    const auto of = [&](const std::vector<double>& values) { return column_of(values, width, j); };
    if (response.median.empty()) return std::string();
    return card(draw({fmt::format("{}: {} to {}", what, columns.action[i], columns.obs[j]),
                      x_label,
                      x,
                      {{"90% band", Series::Mark::band, kPaleBlue, of(response.low), of(response.high)},
                       {"median", Series::Mark::line, kBlue, of(response.median)}}}));
  };
  const std::size_t pairs = columns.action.size() * width;
  detail::Response step;
  const std::string steps = cards_of_each(pairs, "pairs", [&](std::size_t pair) {
    if (pair % width == 0) step = responses.step(pair / width, points, stride);
    return chart("Step response", pair, "rows", rows, step);
  });
  detail::FrequencyResponse bode;
  const std::string gains_and_phases = cards_of_each(pairs, "pairs", [&](std::size_t pair) {
    if (pair % width == 0) bode = responses.frequency(pair / width, frequencies);
    return chart("Gain (dB)", pair, cycles, decades, bode.gain) +
           chart("Phase (degrees)", pair, cycles, decades, bode.phase);
  });
  return section("Step and frequency responses",
                 "From the state in which every column has stood at its mean in this log. The step is one "
                 "standard deviation of the action, and the frequency response is that of small signals.",
                 steps) +
         grid(gains_and_phases);
}

}  // namespace credence::report
