#include "host/learn/identify/plans.hpp"

#include <algorithm>
#include <iterator>

#include "host/learn/identify/repeats.hpp"
#include "host/log/fingerprint.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

namespace {

/// One motion alone would be a poor judge.
constexpr int kFoldsOfMotions = 3;

}  // namespace

Problem pose_problem(const Log& log, Units units, std::optional<int> warm_up) {
  Problem problem{
      .units = std::move(units), .feedback = find_feedback(log), .fingerprint = fingerprint_of(log)};
  problem.record = make_record(log, problem.units);
  problem.warm_up = warm_up ? *warm_up : choose_warm_up(problem.record);
  if (most_feedback(problem.feedback) >= Feedback::certain)
    problem.motions = repeated_motions(problem.record, problem.warm_up);
  return problem;
}

Split split_of(const Problem& problem, bool predicts, int fold) {
  if (problem.repeats(predicts) == 1) return split_record(problem.record, problem.warm_up, fold);
  Split split;
  for (std::size_t e = 0; e < problem.motions.size(); ++e) {
    std::ranges::copy(
        after_warm_up(std::span(problem.record.episodes).subspan(e, 1), problem.warm_up),
        std::back_inserter(problem.motions[e] % kFolds == fold ? split.held_out : split.training));
  }
  return split;
}

std::vector<Split> folds_of(const Problem& problem, bool predicts) {
  constexpr std::size_t kLeastRows = 40;
  // Predictions differ so little that they need more rows.
  const std::size_t rows = problem.record.rows(), wanted = (predicts ? 3 : 1) * kLongLogRows;
  require(rows >= kLeastRows, "the log has {} rows; a simulation model needs at least {}", rows, kLeastRows);
  std::vector<Split> folds;
  const int count = problem.repeats(predicts) > 1
                        ? kFoldsOfMotions
                        : static_cast<int>(std::min<std::size_t>((wanted + rows - 1) / rows, kFolds));
  for (int fold = 0; fold < count; ++fold) {
    const Split& split = folds.emplace_back(split_of(problem, predicts, fold));
    for (const auto* part : {&split.training, &split.held_out}) {
      const Segments all = cut_segments(problem.record, *part, {problem.warm_up, rows, rows});
      require(!all.list.empty(),
              "too little of the log is left to hold some out: its episodes are too short, "
              "or a long part of it has no observations");
    }
  }
  return folds;
}

double held_out_cells(const Problem& problem, std::span<const Split> folds) {
  std::size_t rows = 0;
  for (const Split& split : folds) rows += rows_of(split.held_out);
  return static_cast<double>(rows) * problem.record.ports.outputs;
}

StepSize step_size_for(const Problem& problem, const Candidate& candidate) {
  return step_size_for(candidate.shape, candidate.modal, problem.record.rows());
}

std::size_t most_length(std::span<const Split> folds) { return 2 * longest_of(folds.front().held_out); }

TrainingPlan final_plan(const Problem& problem, const Candidate& candidate, std::span<const Split> folds) {
  constexpr int kFinalSteps = 15;
  constexpr std::size_t kFinalSegments = 128;
  return {.steps = candidate.predicts ? kPredictorSteps : kFinalSteps,
          .size = step_size_for(candidate.shape, candidate.modal, problem.record.rows(), /*is_final=*/true),
          .segments = kFinalSegments,
          .most_length = most_length(folds),
          .favour_longest = true,
          .keep_particles = true};
}

}  // namespace credence::detail
