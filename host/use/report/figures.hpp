#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "host/use/report/chart.hpp"
#include "host/use/report/findings.hpp"

// What each chart shows.
namespace credence::report {

Chart prediction_chart(const OneStep& findings, std::size_t output);
Chart calibration_chart(const OneStep& findings);
Chart training_chart(const std::vector<CurvePoint>& curve);
/// An agent's return in each episode.
Chart learning_chart(std::string_view environment, const std::vector<double>& returns);

/// An observation's own name, or that of the reward or a target.
std::string plain_name(const Columns& columns, std::size_t output);
/// One output's values, from rows × outputs.
std::vector<double> column_of(const std::vector<double>& values, std::size_t outputs, std::size_t output);

}  // namespace credence::report
