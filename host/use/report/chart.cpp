#include "host/use/report/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/use/report/markup.hpp"

namespace credence::report {

namespace {

// In pixels.
constexpr double kChartWidth = 520;
constexpr double kChartHeight = 290;
constexpr double kPlotTop = 54;
constexpr double kPlotHeight = 192;
constexpr double kRightMargin = 18;
constexpr double kLetterWidth = 7;

/// The plot's own coordinates, from its top left corner.
struct Frame {
  Axis x_axis;
  Axis y_axis;
  double width = 0;

  [[nodiscard]] double x(double value) const { return width * x_axis.share(value); }
  /// Browsers misdraw coordinates that are very far out of sight.
  [[nodiscard]] double y(double value) const {
    return kPlotHeight * (1 - std::clamp(y_axis.share(value), -100.0, 100.0));
  }
};

std::string text_at(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor, escape(text));
}

std::vector<std::string> points(const Frame& frame, const std::vector<double>& x,
                                const std::vector<double>& y) {
  std::vector<std::string> pairs;
  for (std::size_t i = 0; i < y.size(); ++i) {
    if (std::isfinite(y[i])) pairs.push_back(fmt::format("{:.1f},{:.1f}", frame.x(x[i]), frame.y(y[i])));
  }
  return pairs;
}

/// A dot is a stroke of no length with round ends. A line begins with one, so that a single point shows.
std::string path(const Series& series, const std::vector<std::string>& pairs) {
  using Mark = Series::Mark;
  std::string data;
  for (const std::string& pair : pairs) {
    data += data.empty() || series.mark == Mark::dots ? "M" + pair + "h0" : "L" + pair;
  }
  if (series.mark == Mark::band) return fmt::format(R"(<path d="{}" fill="{}"/>)", data, series.colour);
  return fmt::format(R"(<path d="{}" fill="none" stroke="{}" stroke-width="{}"{}/>)", data, series.colour,
                     series.mark == Mark::dots ? 3.4 : 1.6,
                     series.mark == Mark::dashes ? R"( stroke-dasharray="3 5")" : "");
}

std::string draw_series(const Frame& frame, const std::vector<double>& x, const Series& series) {
  std::vector<std::string> pairs = points(frame, x, series.y);
  const std::vector<std::string> upper = points(frame, x, series.high);
  pairs.insert(pairs.end(), upper.rbegin(), upper.rend());
  return path(series, pairs);
}

std::string draw_legend(const std::vector<Series>& all) {
  std::string svg;
  double x = 12;
  // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile the reverse view of libstdc++ 12
  for (auto series = all.rbegin(); series != all.rend(); ++series) {
    if (series->label.empty()) continue;
    using Points = std::vector<std::string>;
    const Points sample = series->mark == Series::Mark::band   ? Points{"0,-9", "14,-9", "14,1", "0,1"}
                          : series->mark == Series::Mark::dots ? Points{"9,-4"}
                                                               : Points{"0,-4", "14,-4"};
    svg += fmt::format(R"svg(<g transform="translate({} 42)">{}{}</g>)svg", x, path(*series, sample),
                       text_at(19, 0, "start", series->label));
    x += 36 + kLetterWidth * series->label.size();
  }
  return svg;
}

std::string draw_axes(const Frame& frame, std::string_view x_label) {
  std::string grid;
  std::string labels = text_at(frame.width / 2, kPlotHeight + 35, "middle", x_label);
  for (const auto& [value, label] : frame.x_axis.ticks()) {
    grid += fmt::format("M{:.1f},{}v4", frame.x(value), kPlotHeight);
    labels += text_at(frame.x(value), kPlotHeight + 17, "middle", label);
  }
  for (const auto& [value, label] : frame.y_axis.ticks()) {
    grid += fmt::format("M0,{:.1f}h{}", frame.y(value), frame.width);
    labels += text_at(-7, frame.y(value) + 4, "end", label);
  }
  return fmt::format(R"(<path d="{}" stroke="#e4e7ec"/><path d="M0,{}h{}" stroke="#98a2b3"/>{})", grid,
                     kPlotHeight, frame.width, labels);
}

Frame make_frame(const Chart& chart) {
  Extent x;
  Extent y;
  x.include(chart.x);
  for (const Series& series : chart.series) {
    y.include(series.y);
    y.include(series.high);
  }
  const Axis y_axis(chart.y_extent.value_or(y), 0.05);
  std::size_t letters = 5;
  for (const Tick& tick : y_axis.ticks()) letters = std::max(letters, tick.label.size());
  return {Axis(x, 0.01), y_axis, kChartWidth - kRightMargin - 16 - kLetterWidth * letters};
}

}  // namespace

std::string draw(const Chart& chart) {
  const Frame frame = make_frame(chart);
  std::string marks;
  for (const Series& series : chart.series) marks += draw_series(frame, chart.x, series);
  // The inner svg element cuts off what lies outside the plot.
  return fmt::format(
      R"svg(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}"
 role="img" aria-label="{title}" font-family="system-ui, sans-serif" font-size="12" fill="{grey}"
 stroke-linecap="round" stroke-linejoin="round"><rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="22" font-size="14" font-weight="600" fill="{ink}">{title}</text>{legend}
<g transform="translate({left} {top})">{axes}
<svg width="{plot_width}" height="{plot_height}">{marks}</svg></g></svg>
)svg",
      fmt::arg("width", kChartWidth), fmt::arg("height", kChartHeight),
      fmt::arg("title", escape(chart.title)), fmt::arg("grey", kGrey), fmt::arg("ink", kInk),
      fmt::arg("legend", draw_legend(chart.series)),
      fmt::arg("left", kChartWidth - kRightMargin - frame.width), fmt::arg("top", kPlotTop),
      fmt::arg("axes", draw_axes(frame, chart.x_label)), fmt::arg("plot_width", frame.width),
      fmt::arg("plot_height", kPlotHeight), fmt::arg("marks", marks));
}

}  // namespace credence::report
