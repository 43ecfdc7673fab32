#include "host/use/report/poles.hpp"

#include <algorithm>
#include <cmath>

#include "host/model/dynamics.hpp"
#include "host/use/report/chart.hpp"
#include "host/use/report/layout.hpp"

namespace credence::report {

namespace {

/// The plane must have one scale on both axes, or the circle would not be one.
std::string draw_poles(std::span<const Pole> poles) {
  constexpr double kMiddle = 160, kRoom = 135, kFarthest = 3;
  double reach = 1;
  for (const Pole& pole : poles) reach = std::clamp(pole.magnitude.q95, reach, kFarthest);
  const double unit = kRoom / reach;
  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 320 320" style="max-height:320px" role="img" font-family="sans-serif" font-size="12">)"
      R"(<title>Poles</title><path d="M10 {0}H310M{0} 10V310" stroke="{2}" stroke-width="0.5"/>)"
      R"(<circle cx="{0}" cy="{0}" r="{1:.1f}" fill="none" stroke="{2}" stroke-dasharray="4 3"/>)"
      R"(<text x="{3:.1f}" y="180" fill="{2}">1</text>)",
      kMiddle, unit, kGrey, kMiddle + unit + 4);
  for (const auto& [real, imag, magnitude] : poles) {
    const double angle = std::atan2(imag, real);
    const auto at = [&](double radius) {
      radius = unit * std::min(radius, kFarthest);
      return fmt::format("{:.1f} {:.1f}", kMiddle + radius * std::cos(angle),
                         kMiddle - radius * std::sin(angle));
    };
    svg += fmt::format(
        R"(<path d="M{}L{}" stroke="{}" stroke-width="6"/><path d="M{}m-4 -4l8 8m0 -8l-8 8" stroke="{}" stroke-width="2"/>)",
        at(magnitude.q05), at(magnitude.q95), kMidBlue, at(magnitude.value),
        magnitude.value > 1 ? kOrange : kBlue);
  }
  return svg + "</svg>";
}

}  // namespace

std::string pole_section(std::span<const Pole> poles) {
  if (poles.empty()) return "";
  PlainTable table{{"Pole", "Magnitude"}};
  for (const auto& [real, imag, magnitude] : poles) {
    if (imag < 0) continue;
    table.push_back({detail::describe_pair(real, imag), detail::describe_interval(magnitude)});
  }
  return section(
      "Poles",
      "Of one usual step, at the training log's mean. One outside the circle is unstable. Each bar is "
      "the 90% interval of a magnitude.",
      card(draw_poles(poles)) + table_card(table));
}

}  // namespace credence::report
