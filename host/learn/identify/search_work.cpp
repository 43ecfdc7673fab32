// What the structures of a search cost, and which of them its budget allows.
#include <algorithm>
#include <cmath>

#include "host/learn/identify/search.hpp"

namespace credence::detail {

namespace {

/// The work, as step_size.hpp counts it, after which no further structure is tried: some minutes of one
/// core. This and the next are multiplied by the effort.
constexpr double kWorkBudget = 1e12;
/// The work that further starts of the chosen structure are worth, with their training on all rows.
constexpr double kWorkOfStarts = 9e10;
/// Shares of the budget. A start that costs more than the first has no second beside it, and one has fewer
/// steps rather than cost more than the other.
constexpr double kCheapStart = 0.05, kDearestStart = 0.15;
/// The lengths of segment that a start goes through, where a long one counts twice.
constexpr int kUsualLengths = 3;
/// Of that of one start: a second that is dropped, and the training on all rows.
constexpr double kWorkOfComponent = 3;
constexpr int kMostStarts = 20;
/// For each length of segment.
constexpr int kSearchSteps = 25, kLeastSteps = 5;

}  // namespace

double StructureSearch::budget() const { return options_.effort * kWorkBudget; }

/// Of one step at each length.
double StructureSearch::work_of_step(const StateSpace& shape, bool modal, bool is_final) const {
  const std::size_t rows = problem_.record.rows();
  return kUsualLengths * step_work(shape, modal, step_size_for(shape, modal, rows, is_final), rows);
}

/// The effort is shared between more steps and larger structures.
int StructureSearch::steps_within(double share, double step, int usual) const {
  const double steps = std::min(usual * std::sqrt(options_.effort), share * budget() / step);
  return std::max(static_cast<int>(steps), kLeastSteps);
}

/// A start for each fold, and a second if it is cheap, since one can fail by chance.
StructureSearch::Trial StructureSearch::trial_of(const Structure& structure, bool modal) const {
  const StateSpace shape = problem_.units.shape(structure.states + structure.disturbances, structure.hidden);
  const double step = work_of_step(shape, modal);
  const int steps = steps_within(kDearestStart, step, kSearchSteps);
  const int starts = std::max(static_cast<int>(folds_.size()), steps * step < kCheapStart * budget() ? 2 : 1);
  return {starts, steps, is_within_limit(shape, modal) ? starts * steps * step : HUGE_VAL};
}

bool StructureSearch::affords(double work) const { return work_ + work <= stage_end_ * budget(); }

/// A structure that is past the limit of weights has infinite work, and no effort would buy it.
void StructureSearch::note_if_cut_short(const StructureFits& smaller, double work) {
  if (std::isfinite(work)) cut_short_.push_back(&smaller);
}

bool StructureSearch::is_cut_short() const {
  const StructureFits *best = ranking_.best(), *with_units = ranking_.best_with_units();
  if (std::ranges::count(cut_short_, best) > 0) return true;
  // A linear model leads, but units helped at the highest order that could be paid for.
  return best != with_units && std::ranges::count(cut_short_, with_units) > 0 &&
         with_units->penalised_criterion() <
             worth_going_on() * linear_parent(with_units->structure())->penalised_criterion();
}

/// As many as their work is worth, and the same number for each fold.
std::size_t StructureSearch::components_of_fold() const {
  const StructureFits* best = ranking_.best_with_units();
  if (best == nullptr || predicts()) return 1;
  // Starts of one fold that end with the same error have found the same model.
  constexpr double kSameError = 1.05;
  const bool agree =
      folds_.size() == 1 && std::ranges::max_element(best->starts, {}, &Candidate::criterion)->criterion <
                                kSameError * best->criterion();
  if (agree) return kLeastStarts;
  const double each = kWorkOfComponent * best->best_start(0).work;
  const double components =
      std::clamp<double>(options_.effort * kWorkOfStarts / each, kLeastStarts, kMostStarts);
  return static_cast<std::size_t>(std::ceil(components / static_cast<double>(folds_.size())));
}

/// A large model gives up steps.
TrainingPlan StructureSearch::affordable_final_plan(const Candidate& candidate) const {
  TrainingPlan plan = final_plan(problem_, candidate, folds_);
  plan.steps = steps_within(kDearestStart, work_of_step(candidate.shape, candidate.modal, /*is_final=*/true),
                            plan.steps);
  plan.most_work = kDearestStart * budget();
  return plan;
}

}  // namespace credence::detail
