#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/use/report/axis.hpp"

namespace credence::report {

// Blue and orange stay apart under the common kinds of colour blindness.
inline constexpr std::string_view kBlue = "#1d5fbf";
inline constexpr std::string_view kMidBlue = "#8fb6ec";
inline constexpr std::string_view kPaleBlue = "#d9e7fa";
inline constexpr std::string_view kOrange = "#d9731a";
inline constexpr std::string_view kInk = "#1b2330";
inline constexpr std::string_view kGrey = "#667085";

struct Series {
  enum class Mark { band, line, dashes, dots };

  std::string label;  ///< in the legend, unless it is empty
  Mark mark = Mark::line;
  std::string_view colour = kBlue;
  std::vector<double> y;     ///< one for each x of the chart; a band's lower edge
  std::vector<double> high;  ///< a band's upper edge
};

/// All text is plain: drawing escapes it.
struct Chart {
  std::string title;
  std::string x_label;
  std::vector<double> x;
  std::vector<Series> series;      ///< back to front
  std::optional<Extent> y_extent;  ///< what lies outside is cut off; default: everything
};

/// An SVG element that needs no style sheet, so it can also be a file. Values that are not finite are left
/// out.
std::string draw(const Chart& chart);

}  // namespace credence::report
