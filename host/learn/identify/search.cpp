#include "host/learn/identify/search.hpp"

#include <credence/limits.hpp>

#include <algorithm>
#include <array>

#include "kernels/common/require.hpp"

namespace credence::detail {

namespace {

constexpr std::array kOrders{1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 40, 48, 64};
/// The search goes on in a direction while each move takes the error below this share of what it was.
constexpr double kWorthGoingOn = 0.97;
/// Enough for the probes to settle on the axes of q.
constexpr int kProbingSteps = 3;

}  // namespace

StructureSearch::StructureSearch(const Problem& problem, const IdentifyOptions& options, Aim aim,
                                 TaskRunner& runner)
    : problem_(problem),
      options_(options),
      aim_(aim),
      runner_(runner),
      folds_(folds_of(problem, predicts())),
      ranking_(options.hidden.value_or(0) > 0, held_out_cells(problem, folds_),
               problem.repeats(predicts()) > 1) {
  const int least_order = std::max(1, problem.units.angles), hidden = options.hidden.value_or(0);
  require(options.states.value_or(least_order) >= least_order,
          "each angle is a state, so the model needs at least {} states", least_order);
  require(problem.record.ports.row_size() <= limits::kStateSpaceWeights, "the log has too many columns: {}",
          problem.record.ports.row_size() - 1);
  orders_.push_back(options.states.value_or(least_order));
  const StateSpace least = problem.units.shape(orders_[0], hidden);
  const int weights = live_weights(least, suits_modal_form(least));
  require(weights <= limits::kStateSpaceWeights,
          "a model of these columns with {} states and {} hidden units has {} weights; the limit is {}",
          orders_[0], hidden, weights, limits::kStateSpaceWeights);
  for (const int order : kOrders) {
    const StateSpace shape = problem.units.shape(order, hidden);
    if (!options.states && order > least_order && is_within_limit(shape, suits_modal_form(shape)))
      orders_.push_back(order);
  }
}

bool StructureSearch::run(const std::function<bool(const Noise&)>& is_wanted) {
  begin_stage(kFirstStage, 0.2);
  choose_linear_order();
  is_refuted_ = predicts() && falls_behind_autoregression() && is_wanted(measure_noise());
  // Feedback biases a fit of runs by about the square of its error.
  constexpr double kMostErrorOfShortRuns = 0.5;
  if (is_refuted_ || (aim_ == Aim::short_runs && free_run_error(&Split::training) > kMostErrorOfShortRuns))
    return false;
  return go_on(is_wanted);
}

bool StructureSearch::go_on(const std::function<bool(const Noise&)>& is_wanted) {
  if (predicts()) try_disturbances();
  if (predicts() && !is_wanted(measure_noise())) return false;
  if (options_.hidden != 0) {
    begin_stage("states", 0.7);
    predicts() ? choose_predicting_states() : choose_states();
    if (predicts() && !is_wanted(measure_noise())) return false;
    begin_stage("hidden units", 0.8);
    choose_width();
    begin_stage("starts", 0.9);
    if (!predicts()) add_starts();
  }
  begin_stage("all rows", 1);
  finish();
  return true;
}

StructureSearch::Noise StructureSearch::measure_noise() {
  return {free_run_error(&Split::held_out), ranking_.best()->error()};
}

/// Of the best structure, on that part of each fold.
double StructureSearch::free_run_error(std::vector<Stretch> Split::*part) {
  const auto score = [&](std::size_t fold, TrajectoryTrainer& trainer) {
    return trainer.scored_on_free_runs(ranking_.best()->best_start(static_cast<int>(fold)),
                                       folds_[fold].*part);
  };
  return StructureFits{round(folds_.size(), score)}.error();
}

void StructureSearch::begin_stage(std::string_view name, double until) {
  stage_ = name;
  done_ = std::exchange(stage_end_, until);
}

/// A stage does not know how many rounds it will take, so each is given a third of what is left. The last
/// stage has one.
double StructureSearch::fraction(double of_round) const {
  return done_ + (stage_end_ - done_) * of_round / (stage_end_ < 1 ? 3 : 1);
}

std::vector<Candidate> StructureSearch::round(std::size_t count, const TaskRunner::Task& task) {
  std::vector<Candidate> results = runner_.run(count, task);
  for (const Candidate& result : results) evaluations_ += result.evaluations, work_ += result.work;
  done_ = fraction(1);
  return results;
}

void StructureSearch::train_and_rank(const std::vector<Candidate>& candidates, int steps,
                                     bool from_shortest) {
  for (const Candidate& candidate : train(candidates, steps, from_shortest)) ranking_.add(candidate);
}

std::vector<Candidate> StructureSearch::train(const std::vector<Candidate>& candidates, int steps,
                                              bool from_shortest) {
  // A failure may show only on rows that no fold holds out. Since they were fitted, they count for half.
  const double cells = 1.0 * rows_of(after_warm_up(problem_.record.episodes, problem_.warm_up)) *
                       problem_.record.ports.outputs;
  const double fitted_share = (1 - held_out_cells(problem_, folds_) / cells) / 2;
  return round(candidates.size(), [&](std::size_t index, TrajectoryTrainer& trainer) {
    Candidate candidate = candidates[index];
    const Split& split = folds_.at(candidate.fold);
    trainer.train(candidate, split.training, split.held_out,
                  {.steps = steps,
                   .size = step_size_for(problem_, candidate),
                   .most_length = most_length(folds_),
                   .fitted_share = fitted_share,
                   .from_shortest = from_shortest});
    return candidate;
  });
}

/// A prediction's criterion has its noise in it, and changes too little for any margin but its prior's.
double StructureSearch::worth_going_on() const { return predicts() ? 1 : kWorthGoingOn; }

void StructureSearch::finish() {
  std::vector<Candidate> chosen = ranking_.best_starts(*ranking_.best(), components_of_fold());
  const std::size_t best_count = chosen.size();
  const std::vector<Candidate> linear = ranking_.best_starts(*ranking_.best_linear(), 1);
  if (ranking_.best() != ranking_.best_linear()) chosen.insert(chosen.end(), linear.begin(), linear.end());

  const std::vector<Stretch> rows = after_warm_up(problem_.record.episodes, problem_.warm_up);
  const std::vector<Candidate> done =
      round(2 * chosen.size(), [&](std::size_t index, TrajectoryTrainer& trainer) {
        Candidate candidate = chosen[index % chosen.size()];
        if (index < chosen.size()) {
          trainer.train(candidate, rows, rows, affordable_final_plan(candidate));
        } else {
          const Split& split = folds_.at(candidate.fold);
          StepSize size = step_size_for(problem_, candidate);
          size.gradients = 0;
          trainer.train(candidate, split.training, split.held_out,
                        {.steps = kProbingSteps, .size = size, .lengthen = false, .keep_particles = true});
        }
        return candidate;
      });
  const auto validated = done.begin() + chosen.size();
  final_fits_ = {{validated, validated + best_count}, {done.begin(), done.begin() + best_count}};
  linear_final_fits_ = {{done.end() - linear.size(), done.end()}, {validated - linear.size(), validated}};
}

}  // namespace credence::detail
