// A search's moves among the structures that have hidden units.
#include <credence/limits.hpp>

#include <algorithm>
#include <cmath>

#include "host/learn/identify/growth.hpp"
#include "host/learn/identify/positions.hpp"
#include "host/learn/identify/search.hpp"

namespace credence::detail {

namespace {

/// A start that was grown from a smaller one gains a little just by being trained again, so it needs this.
constexpr double kWorthGrowing = 0.8;

constexpr int kFirstWidth = 8;
constexpr int kNarrowWidth = 4, kWidthStep = 8;

/// Whether an error keeps growing with the length of a run, as an integrator's does.
bool drifts(const StructureFits& fits) {
  constexpr double kDrift = 2.5;
  return std::ranges::any_of(fits.starts, [](const Candidate& start) {
    return std::ranges::max(start.longest_error) > kDrift * start.error;
  });
}

}  // namespace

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
  // It rises only where the first network to beat the linear model replaces one with a discount.
  const double after = ranking_.best_with_units()->penalised_criterion();
  return after < worth_going_on() * before || after > before;
}

/// Tries the best structure that has units, with one part changed.
bool StructureSearch::gains_with(auto Structure::*part, const auto& value) {
  Structure changed = ranking_.best_with_units()->structure();
  changed.*part = value;
  changed.measured &= changed.states == problem_.record.ports.outputs;
  return gains_by_trying(changed);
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
  const std::vector<int> positions = find_positions(problem_.record);
  try_measured_states(first, positions);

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
  // A weak spring can pass for none.
  if (!positions.empty()) try_measured_states(first, {});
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

}  // namespace credence::detail
