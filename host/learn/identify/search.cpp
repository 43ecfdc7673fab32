#include "host/learn/identify/search.hpp"

#include <credence/limits.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>
#include <numeric>

#include "host/learn/identify/autoregression.hpp"
#include "host/learn/identify/disturbances.hpp"
#include "host/learn/identify/growth.hpp"
#include "host/learn/identify/positions.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

namespace {

constexpr std::array kOrders{1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 40, 48, 64};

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
constexpr int kLeastStarts = 3;
constexpr int kMostStarts = 20;
/// The search goes on in a direction while each move takes the error below this share of what it was.
constexpr double kWorthGoingOn = 0.97;
/// A start that was grown from a smaller one gains a little just by being trained again, so it needs this.
constexpr double kWorthGrowing = 0.8;

constexpr int kFirstWidth = 8;
constexpr int kNarrowWidth = 4, kWidthStep = 8;
/// Steps for each length of segment.
constexpr int kLinearSteps = 8;
constexpr int kSearchSteps = 25, kLeastSteps = 5;
/// Enough for the probes to settle on the axes of q.
constexpr int kProbingSteps = 3;

bool is_within_limit(const StateSpace& shape, bool modal) {
  return live_weights(shape, modal) <= limits::kStateSpaceWeights;
}

/// No delay; those that a long autoregression finds; and shorter ones, since a slow lag can pass for a delay.
std::vector<std::vector<int>> delay_options(const Record& record, bool under_feedback) {
  std::vector<std::vector<int>> options{std::vector<int>(record.ports.inputs)};
  std::vector<int> found = estimate_delays(record, under_feedback);
  for (int tries = 0; tries < 2; ++tries) {
    if (std::ranges::count(options, found) == 0) options.push_back(found);
    for (int& delay : found) delay = delay * 3 / 4;
  }
  return options;
}

void take_aim(Candidate& start, Aim aim) {
  // Long enough to show what the inputs do, and too short for an integrator's drift to drown that.
  constexpr int kShortRun = 64;
  start.predicts = aim == Aim::predictions;
  start.horizon = aim == Aim::short_runs ? kShortRun : 0;
}

/// Whether an error keeps growing with the length of a run, as an integrator's does.
bool drifts(const StructureFits& fits) {
  constexpr double kDrift = 2.5;
  return std::ranges::any_of(fits.starts, [](const Candidate& start) {
    return std::ranges::max(start.longest_error) > kDrift * start.error;
  });
}

}  // namespace

/// The subspaces of one fold under one choice of delays. The first task that needs them finds them.
class StructureSearch::LinearStarts {
 public:
  /// The start of this order that simulates the training rows best. It has no θ if the rows are too few.
  Candidate best(const Problem& problem, const std::vector<int>& delays, std::span<const Stretch> rows,
                 int order, int least_order, Aim aim, TrajectoryTrainer& trainer) {
    const Record& record = trainer.use_delays(delays);
    std::call_once(found_, [&] {
      for (const int stride : {1, 4, 16})
        subspaces_.push_back(aim != Aim::free_runs
                                 ? Subspace::of_autoregression(record, rows, least_order + 3 * stride)
                                 : Subspace(record, rows, stride, least_order));
    });
    Candidate best;
    for (const Subspace& subspace : subspaces_) {
      std::optional<LinearStart> start = subspace.start(problem.units, order);
      if (!start) continue;
      take_aim(start->candidate, aim);
      Candidate candidate = trainer.with_best_gain(*start, rows);
      trainer.score(candidate, rows);
      if (candidate.error < best.error) best = std::move(candidate);
    }
    return best;
  }

 private:
  std::once_flag found_;
  std::vector<Subspace> subspaces_;
};

StructureSearch::StructureSearch(const Problem& problem, const IdentifyOptions& options, Aim aim,
                                 TaskRunner& runner)
    : problem_(problem),
      options_(options),
      aim_(aim),
      runner_(runner),
      folds_(folds_of(problem, predicts())),
      ranking_(options.hidden.value_or(0) > 0, held_out_cells(problem, folds_)) {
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
  if (is_refuted_ || (aim_ == Aim::short_runs && fitted_error() > kMostErrorOfShortRuns)) return false;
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

/// Prediction errors are free of bias only where the model can express the noise. A stated order is no sign
/// that none can.
bool StructureSearch::falls_behind_autoregression() const {
  constexpr double kFarWorse = 2;
  return !options_.states && most_feedback(problem_.feedback) >= Feedback::certain &&
         ranking_.best_linear()->best_start(0).error >
             kFarWorse * autoregression_error(problem_, folds_.front());
}

StructureSearch::Noise StructureSearch::measure_noise() {
  const std::vector<Candidate> free = round(folds_.size(), [&](std::size_t fold, TrajectoryTrainer& trainer) {
    return trainer.scored_on_free_runs(ranking_.best()->best_start(static_cast<int>(fold)),
                                       folds_[fold].held_out);
  });
  return {StructureFits{free}.error(), ranking_.best()->error()};
}

/// Of the best structure, on the rows that it was trained on.
double StructureSearch::fitted_error() {
  return StructureFits{round(folds_.size(),
                             [&](std::size_t fold, TrajectoryTrainer& trainer) {
                               return trainer.scored_on_free_runs(
                                   ranking_.best()->best_start(static_cast<int>(fold)),
                                   folds_[fold].training);
                             })}
      .error();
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

/// A prediction's criterion has its noise in it, and changes too little for any margin but its prior's.
double StructureSearch::worth_going_on() const { return predicts() ? 1 : kWorthGoingOn; }

bool StructureSearch::affords(double work) const { return work_ + work <= stage_end_ * budget(); }

std::vector<Candidate> StructureSearch::with_units(const StructureFits& parent, const Structure& structure,
                                                   int starts) {
  std::vector<Candidate> candidates;
  for (int s = 0; s < starts; ++s) {
    Random random({options_.seed, Purpose::start}, 0, streams_++);
    const Candidate& start = parent.best_start(s % static_cast<int>(folds_.size()));
    candidates.push_back(
        widened(restricted(start, structure.integrators, structure.form), structure.hidden, random));
  }
  return candidates;
}

const StructureFits* StructureSearch::linear_parent(Structure structure) const {
  structure.hidden = 0;
  if (!structure.measured) structure.integrators = 0;
  structure.form = Form::general;
  return ranking_.find(structure);
}

/// Hidden units may need an order or a delay that did not help a linear model.
void StructureSearch::try_linear(int order, const std::vector<int>& delays) {
  const std::vector<Candidate> starts =
      round(folds_.size(), [&](std::size_t fold, TrajectoryTrainer& trainer) {
        Candidate start =
            LinearStarts().best(problem_, delays, folds_[fold].training, order, orders_[0], aim_, trainer);
        start.fold = static_cast<int>(fold);
        return start;
      });
  if (std::ranges::none_of(starts, [](const Candidate& start) { return start.theta.empty(); }))
    train_and_rank(starts, kLinearSteps, /*from_shortest=*/true);
}

/// Whether it is the best structure with more states.
bool StructureSearch::grows_into(const Structure& structure) const {
  if (predicts() || ranking_.best_with_units() == nullptr) return false;
  Structure best = ranking_.best_with_units()->structure();
  if (structure.states <= best.states || suits_modal_form(problem_.units.shape(structure.states, 0)))
    return false;
  best.states = structure.states, best.measured = false;
  return best == structure;
}

/// Starts it from the linear model of its order, unless there is none, or the work is spent. The first that
/// is asked for is always tried.
bool StructureSearch::gains_by_trying(const Structure& structure) {
  const StateSpace shape = problem_.units.shape(structure.states + structure.disturbances, structure.hidden);
  const bool first = ranking_.best_with_units() == nullptr;
  const bool only_integrates = (structure.integrators > 0 || structure.form != Form::general) &&
                               shape.angles + structure.integrators >= structure.states;
  if (only_integrates || ranking_.find(structure) != nullptr) return false;
  if (linear_parent(structure) == nullptr && !predicts() && !structure.measured &&
      affords(trial_of(structure, suits_modal_form(shape)).work))
    try_linear(structure.states, structure.delays);
  const StructureFits* parent = linear_parent(structure);
  const Trial trial = trial_of(structure, parent != nullptr ? parent->is_modal() : suits_modal_form(shape));
  if (first ? std::isinf(trial.work) : !affords(trial.work)) {
    if (!first && structure.states > ranking_.best_with_units()->structure().states)
      note_if_cut_short(*ranking_.best_with_units(), trial.work);
    return false;
  }
  if (parent == nullptr) return false;
  const double before =
      first ? std::numeric_limits<double>::infinity() : ranking_.best_with_units()->penalised_criterion();
  std::vector<Candidate> candidates = with_units(*parent, structure, trial.starts);
  Structure with_feedback = structure;
  --with_feedback.integrators;
  if (const StructureFits* leaky = structure.measured ? nullptr : ranking_.find(with_feedback)) {
    // Units that have found their use need only lose that feedback.
    std::ranges::move(with_units(*leaky, structure, static_cast<int>(folds_.size())), candidates.begin());
  }
  const bool grows = std::cmp_greater(trial.starts, folds_.size()) && grows_into(structure);
  if (grows) {
    Random random({options_.seed, Purpose::start}, 0, streams_++);
    candidates.front() =
        with_more_states(ranking_.best_with_units()->best_start(0), structure.states, random);
  }
  std::vector<Candidate> trained = train(candidates, trial.steps, /*from_shortest=*/true);
  if (grows && trained.front().criterion > kWorthGrowing * candidates.front().criterion)
    trained.erase(trained.begin());
  for (const Candidate& candidate : trained) ranking_.add(candidate);
  return ranking_.best_with_units()->penalised_criterion() < worth_going_on() * before;
}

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

/// Tries the best structure that has units, with one part changed.
bool StructureSearch::gains_with(auto Structure::*part, const auto& value) {
  Structure changed = ranking_.best_with_units()->structure();
  changed.*part = value;
  changed.measured &= changed.states == problem_.record.ports.outputs;
  return gains_by_trying(changed);
}

/// Where the outputs are the state, as an arm's or a car's are, hidden units find its physics sooner in those
/// terms.
void StructureSearch::try_measured_states(Structure structure, std::span<const int> positions) {
  const int outputs = problem_.record.ports.outputs;
  if (outputs < 2 || options_.states.value_or(outputs) != outputs || outputs > limits::kStates ||
      problem_.units.shape(outputs, structure.hidden).weights() > limits::kStateSpaceWeights) {
    return;
  }
  const std::vector<Candidate> starts =
      round(folds_.size(), [&](std::size_t fold, TrajectoryTrainer& trainer) {
        const std::span<const Stretch> rows = folds_[fold].training;
        auto start =
            Subspace(trainer.use_delays(structure.delays), rows, positions).start(problem_.units, outputs);
        if (start) take_aim(start->candidate, aim_);
        Candidate candidate = start ? trainer.with_best_gain(*start, rows) : Candidate{};
        candidate.fold = static_cast<int>(fold);
        return candidate;
      });
  if (std::ranges::any_of(starts, [](const Candidate& start) { return start.theta.empty(); })) return;
  train_and_rank(starts, kLinearSteps, /*from_shortest=*/true);
  for (const Form form : {Form::general, Form::odd})
    gains_by_trying({outputs, structure.hidden, static_cast<int>(positions.size()), structure.delays,
                     /*measured=*/true, form});
}

void StructureSearch::choose_linear_order() {
  const std::vector<std::vector<int>> delays = delay_options(problem_.record, aim_ != Aim::free_runs);
  std::vector<std::size_t> open(delays.size());  // the options that are still near the best
  std::iota(open.begin(), open.end(), 0);
  const std::size_t folds = folds_.size();
  std::vector<LinearStarts> subspaces(delays.size() * folds);
  std::size_t next = 0;
  for (std::size_t wave = 4; next < orders_.size(); wave = 2) {
    const std::size_t first = std::exchange(next, std::min(next + wave, orders_.size()));
    const std::size_t each = open.size() * folds;
    const StateSpace shape = problem_.units.shape(orders_[first], 0);
    const bool modal = suits_modal_form(shape);
    const double work =
        static_cast<double>((next - first) * each) * kLinearSteps * work_of_step(shape, modal);
    if (first > 0 && !affords(work)) return note_if_cut_short(*ranking_.best_linear(), work);
    const std::vector<Candidate> starts =
        round((next - first) * each, [&](std::size_t index, TrajectoryTrainer& trainer) {
          const std::size_t fold = index % folds, option = open[index % each / folds];
          Candidate start = subspaces[option * folds + fold].best(
              problem_, delays[option], folds_[fold].training, orders_[next - 1 - index / each], orders_[0],
              aim_, trainer);
          start.fold = static_cast<int>(fold);
          return start;
        });
    std::vector<Candidate> candidates;
    for (auto start = starts.begin(); start != starts.end(); start += folds) {
      const bool whole =
          std::none_of(start, start + folds, [](const Candidate& c) { return c.theta.empty(); });
      if (whole) candidates.insert(candidates.end(), start, start + folds);
    }
    train_and_rank(candidates, predicts() ? kPredictorSteps : kLinearSteps, /*from_shortest=*/true);
    const StructureFits* best = ranking_.best_linear();
    require(best != nullptr, "the log's episodes are too short or too few for a model of {} states",
            orders_[0]);
    // A model needs about as many states as it has outputs before more can stop helping.
    if (best->shape().states < orders_[first] && orders_[next - 1] >= problem_.record.ports.outputs) return;
    constexpr double kStillOpen = 1.1;
    std::erase_if(open, [&](std::size_t option) {
      return std::ranges::none_of(ranking_.all(), [&](const StructureFits& other) {
        return other.structure().delays == delays[option] &&
               other.criterion() <= kStillOpen * best->criterion();
      });
    });
  }
}

/// The best linear model may have spent states on a load, so the orders below its own are tried too.
void StructureSearch::try_disturbances() {
  const Structure best = ranking_.best_linear()->structure();
  const int outputs = problem_.record.ports.outputs;
  std::vector<Candidate> candidates;
  for (const StructureFits& fits : ranking_.all()) {
    const Structure structure = fits.structure();
    const StateSpace shape = problem_.units.shape(structure.states + outputs, options_.hidden.value_or(0));
    if (structure.states > best.states + 1 || structure.states + outputs + 1 < best.states) continue;
    std::vector<Candidate> freed;
    for (const Candidate& start : fits.starts) {
      if (structure.states <= best.states && shape.states <= limits::kStates &&
          is_within_limit(shape, fits.is_modal()))
        candidates.push_back(disturbed(start));
      if (std::optional<Candidate> load = with_mode_as_load(start); load && !options_.states)
        freed.push_back(*load);
    }
    if (freed.size() == fits.starts.size()) candidates.insert(candidates.end(), freed.begin(), freed.end());
  }
  train_and_rank(candidates, kPredictorSteps, /*from_shortest=*/true);
}

/// A few units on the best linear model, and then on its neighbours, which may have spent less on what is not
/// linear.
void StructureSearch::choose_predicting_states() {
  Structure structure = ranking_.best_linear()->structure();
  structure.hidden = options_.hidden.value_or(kNarrowWidth);
  if (!gains_by_trying(structure)) return;
  gains_with(&Structure::form, Form::affine);
  gains_with(&Structure::disturbances, problem_.record.ports.outputs - structure.disturbances);
  gains_with(&Structure::delays, std::vector<int>(structure.delays.size()));
  for (auto lower = std::ranges::lower_bound(orders_, structure.states); lower != orders_.begin(); --lower) {
    if (!gains_with(&Structure::states, *(lower - 1))) break;
  }
}

/// A linear model spends states and delays on what is not linear, so this begins at the lowest order that
/// comes near the best linear error, and without a delay unless that is clearly better there.
void StructureSearch::choose_states() {
  constexpr double kNear = 2, kClearlyBetter = 0.9;
  const StructureFits& linear = *ranking_.best_linear();
  const std::vector<int> late = linear.structure().delays, prompt(late.size());
  const auto linear_criterion = [&](int states, const std::vector<int>& delays) {
    const StructureFits* other = ranking_.find({states, 0, 0, delays});
    return other != nullptr ? other->criterion() : std::numeric_limits<double>::infinity();
  };
  const auto order = std::ranges::find_if(orders_, [&](int states) {
    return states >= linear.shape().states || linear_criterion(states, late) <= kNear * linear.criterion();
  });
  const bool delayed = linear_criterion(*order, late) < kClearlyBetter * linear_criterion(*order, prompt);
  const Structure first{*order, options_.hidden.value_or(kFirstWidth), 0, delayed ? late : prompt};
  if (!gains_by_trying(first)) return;
  if (const std::vector<int> positions = find_positions(problem_.record); !positions.empty())
    try_measured_states(first, positions);
  try_measured_states(first, {});

  for (int count = 1; drifts(linear) && !ranking_.best_with_units()->structure().measured &&
                      count <= problem_.record.ports.outputs;
       ++count) {
    Structure integrating = ranking_.best_with_units()->structure();
    integrating.integrators = count;
    const bool gains = gains_by_trying(integrating);
    integrating.form = Form::affine;
    if (!gains_by_trying(integrating) && !gains) break;
  }
  const auto gains_with_other_delays = [&] {
    return gains_with(&Structure::delays,
                      ranking_.best_with_units()->structure().delays == late ? prompt : late);
  };
  gains_with_other_delays();
  const bool needs_more = gains_with_more_states();
  // A delay that made up for too few states may be false once there are enough.
  if (needs_more && gains_with_other_delays()) gains_with_more_states();
  for (auto lower = order; !needs_more && lower != orders_.begin(); --lower) {
    if (!gains_with(&Structure::states, *(lower - 1))) break;
  }
  if (ranking_.best() == &linear) gains_with(&Structure::states, linear.shape().states);
  try_forms();
}

/// One order after another. While a linear model leads, it passes over large orders that plainly lack modes.
bool StructureSearch::gains_with_more_states() {
  constexpr double kLacksModes = 1.1;
  bool has_gained = false;
  const Structure from = ranking_.best_with_units()->structure();
  for (auto order = std::ranges::upper_bound(orders_, from.states); order != orders_.end(); ++order) {
    const StructureFits *own = ranking_.find({*order, 0, 0, from.delays}), *linear = ranking_.best_linear();
    if (ranking_.best() == linear && own != nullptr && suits_modal_form(own->shape()) &&
        own->criterion() > kLacksModes * linear->criterion())
      continue;
    if (!gains_with(&Structure::states, *order)) break;
    has_gained = true;
  }
  return has_gained;
}

/// An odd model is input-affine too, so it is tried only if that form comes near.
void StructureSearch::try_forms() {
  constexpr double kNear = 1.5;
  const StructureFits& best = *ranking_.best_with_units();
  Structure structure = best.structure();
  structure.form = Form::affine;
  gains_by_trying(structure);
  const StructureFits* affine = ranking_.find(structure);
  structure.form = Form::odd;
  if (affine != nullptr && affine->criterion() < kNear * best.criterion()) gains_by_trying(structure);
}

void StructureSearch::choose_width() {
  if (options_.hidden || ranking_.best_with_units() == nullptr) return;
  for (const StructureFits* chosen = ranking_.best(); chosen == ranking_.best_with_units();) {
    Structure wider = chosen->structure();
    wider.hidden += std::min(wider.hidden, kWidthStep);
    if (wider.hidden > limits::kStateSpaceHidden) break;
    const Trial trial = trial_of(wider, chosen->is_modal());
    if (!affords(trial.work)) {
      note_if_cut_short(*chosen, trial.work);
      break;
    }
    train_and_rank(with_units(*chosen, wider, trial.starts), trial.steps, /*from_shortest=*/false);
    const double before = std::exchange(chosen, ranking_.best())->penalised_criterion();
    if (chosen->penalised_criterion() >= worth_going_on() * before) break;
  }
  Structure narrow = ranking_.best_with_units()->structure();
  if (std::exchange(narrow.hidden, kNarrowWidth) == kFirstWidth) gains_by_trying(narrow);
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

void StructureSearch::add_starts() {
  // On a short log, a few unlucky starts can leave hidden units just behind a linear model.
  constexpr double kJustBehind = 1.25;
  const StructureFits *best = ranking_.best_with_units(), *chosen = ranking_.best();
  if (best == nullptr ||
      (best != chosen && (folds_.size() < kFolds || best->criterion() > kJustBehind * chosen->criterion())))
    return;
  const std::vector<const StructureFits*> near_ties = ranking_.with_near_ties(*best);
  // Where many are kept, twice as many are tried, since a good part of them end in a poor mode.
  const std::size_t kept = components_of_fold() * folds_.size(),
                    wanted = kept > kLeastStarts ? 2 * kept : kept;
  std::size_t starts = 0;
  for (const StructureFits* tie : near_ties) starts += tie->starts.size();
  std::vector<Candidate> candidates;
  double work = 0;
  for (std::size_t turn = 0; starts + candidates.size() < wanted; ++turn) {
    const StructureFits& tie = *near_ties[turn % near_ties.size()];
    const Trial trial = trial_of(tie.structure(), tie.is_modal());
    work += trial.work;
    if (!affords(work)) break;
    const std::vector<Candidate> more =
        with_units(*linear_parent(tie.structure()), tie.structure(), trial.starts);
    candidates.insert(candidates.end(), more.begin(), more.end());
  }
  train_and_rank(candidates, trial_of(best->structure(), best->is_modal()).steps, /*from_shortest=*/true);
}

/// A large model gives up steps.
TrainingPlan StructureSearch::affordable_final_plan(const Candidate& candidate) const {
  TrainingPlan plan = final_plan(problem_, candidate, folds_);
  plan.steps = steps_within(kDearestStart, work_of_step(candidate.shape, candidate.modal, /*is_final=*/true),
                            plan.steps);
  plan.most_work = kDearestStart * budget();
  return plan;
}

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
