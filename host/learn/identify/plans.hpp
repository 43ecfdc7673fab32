#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "host/learn/identify/trainer.hpp"

// On which rows a model is trained, and for how long: what a search and a renewal have in common.
namespace credence::detail {

/// Steps of a candidate that predicts, which has one length of segment.
inline constexpr int kPredictorSteps = 30;

/// A structure's best starts, each with its q.
struct FinalFits {
  std::vector<Candidate> validated;  ///< as they were trained without their fold's held-out rows
  std::vector<Candidate> refitted;   ///< and then on every row
};

Problem pose_problem(const Log& log, Units units, std::optional<int> warm_up = {});

/// A fold holds out blocks of rows. But the runs of a controller that follows the same reference again are so
/// alike that a free run of one can be learned by heart from another, so those are held out together.
Split split_of(const Problem& problem, bool predicts, int fold);

/// A log that is short holds out more of its fifths. Throws InputError for one that is too short.
std::vector<Split> folds_of(const Problem& problem, bool predicts);
double held_out_cells(const Problem& problem, std::span<const Split> folds);

StepSize step_size_for(const Problem& problem, const Candidate& candidate);

/// Little longer than the held-out runs, which alone can show whether a length helps.
std::size_t most_length(std::span<const Split> folds);

/// For a candidate that has been validated, and is now trained on every row.
TrainingPlan final_plan(const Problem& problem, const Candidate& candidate, std::span<const Split> folds);

}  // namespace credence::detail
