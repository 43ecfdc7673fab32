#pragma once

#include <credence/evaluate.hpp>

#include <cstddef>
#include <span>
#include <vector>

namespace credence::report {

/// Everything that a report shows of a state-space model on a log.
struct SimulationFindings {
  StateSpaceModel model;
  FreeRunEvaluation scores;
  FreeRunEvaluation linear_scores;

  // The free run of the longest episode.
  Fan fan;
  Fan linear_fan;
  std::vector<double> logged;     ///< steps × observations; NaN where there is none
  std::vector<double> residuals;  ///< logged less simulated, likewise
  std::vector<double> actions;    ///< steps × actions
};

/// The drawn run takes `horizon` steps at most; the scores are of whole episodes.
SimulationFindings examine(const StateSpaceModel& model, const Log& log, int horizon, const Compute& compute);

/// The correlation of `later[t]` with `earlier[t − lag]`, for each lag from 0 to `lags`. NaN is left out.
std::vector<double> lagged_correlation(std::span<const double> later, std::span<const double> earlier,
                                       std::size_t lags);

}  // namespace credence::report
