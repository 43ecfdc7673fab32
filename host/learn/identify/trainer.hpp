#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "host/learn/identify/candidate.hpp"
#include "host/learn/identify/gauss_newton.hpp"
#include "host/learn/identify/repeats.hpp"
#include "host/learn/identify/segment_residuals.hpp"
#include "host/learn/identify/subspace.hpp"
#include "host/log/feedback.hpp"

namespace credence::detail {

/// What every candidate is trained on.
struct Problem {
  Units units;
  Record record;
  int warm_up = 1;
  std::vector<Feedback> feedback;  ///< by action
  std::vector<int> motions;        ///< of a log under feedback: see repeated_motions()
  std::uint32_t fingerprint = 0;   ///< of the log

  /// How often the log makes each of its motions. Their innovations do not repeat.
  [[nodiscard]] double repeats(bool predicts) const {
    if (predicts || motions.empty()) return 1;
    return static_cast<double>(std::ssize(motions) - std::ranges::count(motions, kNoMotion)) /
           (std::ranges::max(motions) + 1);
  }
};

/// How much a candidate is trained.
struct TrainingPlan {
  int steps = 0;  ///< for each length of segment, at most; see StepSize::steps_each
  StepSize size;
  /// After this, longer segments are begun only if the model runs away.
  double most_work = std::numeric_limits<double>::infinity();
  /// The observer is learned from the segments' beginnings, so a short log is cut again until it has this
  /// many.
  std::size_t segments = 16;
  std::size_t most_length = 0;  ///< of a segment, for hidden units without an integrator
  /// A candidate's criterion is its error on the validation rows, times that on the fitted rows over it to
  /// this power.
  double fitted_share = 0;
  bool from_shortest = false;  ///< otherwise it goes on at the length that it had reached
  bool lengthen = true;
  bool favour_longest = false;  ///< a length is chosen as much by the longest runs as by all the others
  bool keep_particles = false;
  /// Of a candidate that goes on from a saved model: what that knew, as the precision of a second prior about
  /// the same mean. It is square, over the free weights.
  std::span<const double> inherited;
};

/// Trains and scores one candidate at a time, on a back end of its own.
class TrajectoryTrainer {
 public:
  TrajectoryTrainer(const Problem& problem, TrajectoryBackend& backend)
      : problem_(problem), runs_(backend, problem.units, problem.warm_up) {}

  /// The record with those delays, which the next two calls then work on.
  const Record& use_delays(const std::vector<int>& delays);

  /// The start with whichever of its gains simulates the stretches best.
  Candidate with_best_gain(const LinearStart& start, std::span<const Stretch> stretches);

  /// Sets the candidate's errors. `error` is the geometric mean, over the outputs and over runs of several
  /// lengths up to a whole stretch, of the root mean square error as a share of the output's sd. For one that
  /// predicts, it is that of one row ahead.
  void score(Candidate& candidate, std::span<const Stretch> stretches);

  /// A candidate that predicts, with the errors of its free runs.
  Candidate scored_on_free_runs(Candidate candidate, std::span<const Stretch> stretches);

  /// Fits longer and longer segments of `fitted`, and keeps the length with the best criterion.
  void train(Candidate& candidate, std::span<const Stretch> fitted, std::span<const Stretch> validation,
             const TrainingPlan& plan);

  /// Moves the counts of what has been done since the last call to the candidate.
  void charge(Candidate& candidate);

 private:
  void validate(Candidate& candidate, std::span<const Stretch> fitted, std::span<const Stretch> validation,
                const TrainingPlan& plan);
  void descend(Candidate& candidate, GaussNewton& optimiser, SegmentResiduals& residuals,
               const TrainingPlan& plan);
  std::vector<double> relative_errors(const Candidate& candidate, std::span<const Stretch> stretches,
                                      std::size_t length);

  const Problem& problem_;
  SegmentRuns runs_;
  std::vector<int> delays_;
};

}  // namespace credence::detail
