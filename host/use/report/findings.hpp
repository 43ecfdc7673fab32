#pragma once

#include <credence/evaluate.hpp>

#include <cstddef>
#include <optional>
#include <vector>

namespace credence::report {

/// Everything that a report shows of a model on a data set.
struct Findings {
  Posterior model;
  Evaluation scores;
  Evaluation linear_scores;  ///< of the linear model that was fitted on the same training rows

  /// For every row. An observation's mean, and its value in `logged`, are the change over the step: beside
  /// the observation itself, the bands would be too thin to see.
  Prediction prediction;
  std::vector<double> logged;  ///< rows × outputs
  std::vector<double> input;   ///< by row, for a regression on one input; otherwise empty

  std::size_t start = 0;           ///< the first row of the stretch to draw
  std::optional<Fan> fan;          ///< from `start`; a regression has none
  std::vector<double> fan_logged;  ///< steps × outputs
};

Findings examine(const Posterior& model, const ReplayBuffer& data, int horizon, const DrawOptions& draws);

/// Steps of the drawn rollout.
inline constexpr int kUsualHorizon = 50;
/// Rows in a chart of predictions.
inline constexpr std::size_t kRowsDrawn = 120;

}  // namespace credence::report
