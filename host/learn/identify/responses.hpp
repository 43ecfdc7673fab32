#pragma once

#include <credence/identify.hpp>

#include <span>
#include <vector>

// How a model answers simple inputs, from the state that it estimates where every column has stood at its
// mean.
namespace credence::detail {

/// Points × observations, row-major, in the data's units. The band is the central 90% of the model's
/// uncertainty.
struct Response {
  std::vector<double> low, median, high;
};

/// The change in the observations, row by row, after one action rises by its standard deviation.
Response step_response(const StateSpaceModel& model, int action, int rows);

struct FrequencyResponse {
  Response gain;   ///< in decibels
  Response phase;  ///< in degrees, unwrapped
};

/// Of the linearised model, at rising frequencies in radians a row.
FrequencyResponse frequency_response(const StateSpaceModel& model, int action,
                                     std::span<const double> frequencies);

}  // namespace credence::detail
