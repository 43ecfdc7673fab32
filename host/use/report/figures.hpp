#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "host/use/report/chart.hpp"
#include "host/use/report/findings.hpp"

// The charts of a model's one-step scores.
namespace credence::report {

Chart prediction_chart(const OneStep& findings, std::size_t output);
Chart calibration_chart(const OneStep& findings);
Chart training_chart(const std::vector<CurvePoint>& curve);

/// An observation's own name, or that of the reward or a target.
std::string plain_name(const Columns& columns, std::size_t output);
/// One output's values, from rows × outputs.
std::vector<double> column_of(const std::vector<double>& values, std::size_t outputs, std::size_t output);

}  // namespace credence::report
