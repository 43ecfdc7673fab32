#pragma once

#include <credence/evaluate.hpp>

#include <cstddef>
#include <optional>
#include <vector>

namespace credence::report {

/// Of a model that has a density of the next row.
struct OneStep {
  Columns columns;
  Evaluation scores;
  Evaluation linear_scores;  ///< of the linear model that was fitted on the same training rows
  std::vector<CurvePoint> curve;

  /// For every row. An observation's mean, and its value in `logged`, are the change over the step: beside
  /// the observation itself, the bands would be too thin to see.
  Prediction prediction;
  std::vector<double> logged;  ///< rows × outputs
  std::vector<double> input;   ///< by row, for a regression on one input; otherwise empty
  std::size_t start = 0;       ///< the first row of the stretch to draw
};

/// Predictions of each next row, which are what can judge a model on a log under feedback.
struct RowAhead {
  HorizonEvaluation scores, linear_scores;
  Fan fan;  ///< each step is from the row before it, in the longest episode
};

/// Everything that a report shows of a model on a log. Its scores are those of one step where the model has a
/// density of that, and otherwise those of free runs.
struct Findings {
  Model model;
  std::optional<OneStep> one_step;
  std::optional<FreeRunEvaluation> free_run, linear_free_run;
  std::optional<RowAhead> row_ahead;
  std::optional<Fan> fan, linear_fan;  ///< in the longest episode; a regression has none
  std::vector<Warning> warnings;       ///< about these scores and runs
};

/// The steps in which its fastest mode grows a hundredfold; for a stable model, more than any log has.
int steps_worth_drawing(const Model& model);

/// `transitions` are those of the log, if a reader has paired them. The drawn run takes `horizon` steps at
/// most: by default 50 from mid-episode beside one-step scores, and otherwise all, or those that an
/// unstable model's errors allow.
Findings examine(const Model& model, const Log& log, const ReplayBuffer* transitions,
                 std::optional<int> horizon, const RunOptions& options);

/// Rows in a chart of predictions.
inline constexpr std::size_t kRowsDrawn = 120;

}  // namespace credence::report
