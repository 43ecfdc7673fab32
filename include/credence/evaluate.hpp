#pragma once

#include <credence/identify.hpp>
#include <credence/posterior.hpp>

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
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
};

/// Scores of predictions `horizon` steps ahead, under the logged actions.
struct HorizonEvaluation {
  std::size_t starts = 0;        ///< rows that were rolled out from
  std::vector<double> rmse;      ///< by output, of the median over draws
  double coverage_90 = 0;        ///< a band that has run away covers nothing
  std::vector<double> width_90;  ///< by output: the median width of the 90% bands
  std::vector<Warning> warnings;
};

/// Scores of each episode simulated to its end from the logged actions alone. An output that was never logged
/// has NaN.
struct FreeRunEvaluation {
  int warm_up = 0;           ///< the first rows of each episode: the only ones whose observations are read
  std::size_t rows = 0;      ///< those that follow, which are scored
  std::vector<double> rmse;  ///< by output, of the median
  double coverage_90 = 0;    ///< a band that has run away covers nothing
  std::vector<double> width_90;  ///< by output: the median width of the 90% bands
  std::vector<Warning> warnings;
};

/// Is told, now and then, the share of the work that is done.
using FractionCallback = std::function<void(double fraction)>;

[[nodiscard]] Evaluation evaluate(const Posterior& posterior, const ReplayBuffer& data,
                                  const DrawOptions& options = {});

/// Starts from every row that has `horizon` rows of its episode ahead, or from 4,096 spread evenly over them.
[[nodiscard]] HorizonEvaluation evaluate_horizon(const Posterior& posterior, const ReplayBuffer& data,
                                                 int horizon, const DrawOptions& options = {},
                                                 const FractionCallback& progress = {});
/// A start also needs the model's warm-up behind it.
[[nodiscard]] HorizonEvaluation evaluate_horizon(const StateSpaceModel& model, const Log& log, int horizon,
                                                 const Compute& compute = {},
                                                 const FractionCallback& progress = {});

/// The warm-up is the model's history and one row more.
[[nodiscard]] FreeRunEvaluation evaluate_free_run(const Posterior& posterior, const ReplayBuffer& data,
                                                  const DrawOptions& options = {},
                                                  const FractionCallback& progress = {});
[[nodiscard]] FreeRunEvaluation evaluate_free_run(const StateSpaceModel& model, const Log& log,
                                                  const Compute& compute = {},
                                                  const FractionCallback& progress = {});

/// Where a simulation's mean or 90% band first lies more than ten times the logged range outside that range.
struct Runaway {
  int step = 0;  ///< counted from 1
  std::size_t output = 0;
};

/// The logged actions replayed from one row, with noise, each trajectory under one draw.
struct Fan {
  std::size_t start = 0;  ///< the row of the data that it starts from
  int horizon = 0;        ///< steps taken: fewer than asked for where the episode ends
  /// horizon × outputs, row-major; the quantiles are over the draws.
  std::vector<double> mean, q05, q25, q50, q75, q95;
  std::optional<Runaway> runaway;
};

/// One fan for each of `starts`.
[[nodiscard]] std::vector<Fan> replay(const Posterior& posterior, const ReplayBuffer& data,
                                      std::span<const std::size_t> starts, int horizon,
                                      const DrawOptions& options = {});
/// A start is the last row of the log whose observations are read, and is best at least a warm-up into its
/// episode. The bands are Gaussian about the components' median, which is also the fan's mean.
[[nodiscard]] std::vector<Fan> replay(const StateSpaceModel& model, const Log& log,
                                      std::span<const std::size_t> starts, int horizon,
                                      const Compute& compute = {});

}  // namespace credence
