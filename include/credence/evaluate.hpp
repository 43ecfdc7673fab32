#pragma once

#include <credence/identify.hpp>
#include <credence/posterior.hpp>
#include <credence/progress.hpp>

#include <cstddef>
#include <span>
#include <vector>

namespace credence {

/// One-step scores on a data set, in its units. Vectors by output follow Columns::outputs().
struct Evaluation {
  std::size_t rows = 0;
  double log_likelihood = 0;            ///< the mean over rows of log mean over draws of the joint density
  std::vector<double> rmse;             ///< by output
  double coverage_90 = 0;               ///< the share of output values inside the central 90% interval
  std::vector<double> calibration;      ///< the same share for the central 5%, 10%, .. 95% intervals
  std::vector<double> autocorrelation;  ///< by output: of successive residuals in an episode, by their ranks
  std::vector<Warning> warnings;
  double suspect_share = 0;           ///< of the logged rows, which training would repair and this counts
  std::vector<double> repaired_rmse;  ///< `rmse` with those repairs; NaN if they leave nothing to score
};

[[nodiscard]] Evaluation evaluate(const Posterior& posterior, const ReplayBuffer& data,
                                  const DrawOptions& options = {});

// A Model's calls on a replay buffer, whose rows are transitions.

[[nodiscard]] inline HorizonEvaluation evaluate_horizon(const Model& model, const ReplayBuffer& data,
                                                        int horizon, const DrawOptions& options = {},
                                                        const ProgressCallback& progress = {}) {
  return model.evaluate_horizon(to_log(data), horizon, {.draws = options, .progress = progress});
}

[[nodiscard]] inline FreeRunEvaluation evaluate_free_run(const Model& model, const ReplayBuffer& data,
                                                         const DrawOptions& options = {},
                                                         const ProgressCallback& progress = {}) {
  return model.free_run(to_log(data), {.draws = options, .progress = progress});
}

[[nodiscard]] std::vector<Fan> replay(const Model& model, const ReplayBuffer& data,
                                      std::span<const std::size_t> starts, int horizon,
                                      const DrawOptions& options = {},
                                      std::optional<int> warm_up = std::nullopt);

// The same on a log.

[[nodiscard]] inline HorizonEvaluation evaluate_horizon(const Model& model, const Log& log, int horizon,
                                                        const Compute& compute = {},
                                                        const ProgressCallback& progress = {}) {
  return model.evaluate_horizon(log, horizon, {.draws = {.compute = compute}, .progress = progress});
}

[[nodiscard]] inline FreeRunEvaluation evaluate_free_run(const Model& model, const Log& log,
                                                         const Compute& compute = {},
                                                         const ProgressCallback& progress = {}) {
  return model.free_run(log, {.draws = {.compute = compute}, .progress = progress});
}

[[nodiscard]] inline std::vector<Fan> replay(const Model& model, const Log& log,
                                             std::span<const std::size_t> starts, int horizon,
                                             const Compute& compute = {}) {
  return model.replay(log, starts, horizon, {.draws = {.compute = compute}});
}

}  // namespace credence
