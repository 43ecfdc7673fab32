#include "host/learn/identify/ranking.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

namespace credence::detail {

namespace {

/// Errors on held-out rows are noisy, so a larger model must earn its place: twice the weights must lower the
/// error by 1.4%, and hidden units by 2% more.
constexpr double kSizeExponent = 0.02;
constexpr double kUnitsPenalty = 1.02;
/// Beside hidden units, a real delay gains much. Under feedback, a false one often gains a little.
constexpr double kDelayPenalty = 1.1;
/// A start may join a mixture with up to this multiple of the error of its fold's best, and a structure is a
/// near tie with up to that multiple of the best one's.
constexpr double kNearBest = 2;
constexpr double kNearTie = 1.25;

/// No held-out run is long enough to show what a slight false feedback from an integrator adds up to.
constexpr double kIntegratorDiscount = 0.75;
/// Held-out rows share the log's controller and its motions, so they cannot show what it costs to mistake an
/// input for the state that it follows. An integrator adds that mistake up, too.
constexpr double kAffineDiscount = 0.9, kIntegratingAffineDiscount = 0.6;

/// The prior on a structure that predicts, in nats: for each number that a state or a disturbance adds to the
/// responses, and for each hidden unit. A load is more likely than a slow mode that the inputs barely move.
constexpr double kStateNats = 3, kDisturbanceNats = 1, kUnitNats = 0.5;

double prior_nats(const Candidate& start) {
  const StateSpace& shape = start.shape;
  return kStateNats * (shape.states - start.disturbances) * (shape.inputs + 2 * shape.outputs) +
         kDisturbanceNats * start.disturbances * 2 * shape.outputs + kUnitNats * shape.hidden;
}

Structure structure_of(const Candidate& start) {
  return {start.shape.states - start.disturbances,
          start.shape.hidden,
          start.integrators,
          start.delays,
          start.measured,
          start.form,
          start.disturbances};
}

double form_discount(const StructureFits& fits) {
  const Candidate& start = fits.starts.front();
  if (start.form == Form::general || start.predicts || fits.on_new_motions) return 1;
  // A state besides each position and its velocity could bring the input to the hidden units after all.
  const bool is_minimal = start.shape.states <= 2 * (start.integrators + start.shape.angles);
  return start.integrators > 0 && is_minimal ? kIntegratingAffineDiscount : kAffineDiscount;
}

double mean_over_folds(const StructureFits& fits, double Candidate::*figure) {
  const int folds = std::ranges::max_element(fits.starts, {}, &Candidate::fold)->fold + 1;
  double sum = 0;
  for (int fold = 0; fold < folds; ++fold) sum += std::log(fits.best_start(fold).*figure);
  return std::exp(sum / folds);
}

/// A linear model is affine and odd too, so against one a form earns no discount.
bool beats(const StructureFits& with_units, const StructureFits* linear) {
  return linear == nullptr ||
         with_units.penalised_criterion() / form_discount(with_units) < linear->penalised_criterion();
}

const StructureFits* least_of(const std::deque<StructureFits>& tried, bool linear, const auto& key) {
  const StructureFits* best = nullptr;
  for (const StructureFits& fits : tried) {
    if ((fits.shape().hidden == 0) != linear) continue;
    if (best == nullptr || std::invoke(key, fits) < std::invoke(key, *best)) best = &fits;
  }
  return best;
}

}  // namespace

Structure StructureFits::structure() const { return structure_of(starts.front()); }

bool StructureFits::is_modal() const { return std::ranges::all_of(starts, &Candidate::modal); }

const Candidate& StructureFits::best_start(int fold) const {
  return *std::ranges::min_element(
      starts, {}, [&](const Candidate& start) { return std::pair(start.fold != fold, start.criterion); });
}

double StructureFits::error() const { return mean_over_folds(*this, &Candidate::error); }

double StructureFits::criterion() const { return mean_over_folds(*this, &Candidate::criterion); }

double StructureFits::penalised_criterion() const {
  const Candidate& start = starts.front();
  // The held-out log score of independent Gaussian errors is −cells · log(error).
  if (start.predicts) return criterion() * std::exp(prior_nats(start) / cells);
  double factor = std::pow(shape().weights(), kSizeExponent);
  if (shape().hidden > 0) factor *= kUnitsPenalty;
  if (shape().hidden > 0 && std::ranges::any_of(start.delays, std::identity{})) factor *= kDelayPenalty;
  if (start.integrators > 0) factor *= kIntegratorDiscount;
  return factor * form_discount(*this) * criterion();
}

void Ranking::add(const Candidate& start) {
  const auto same = std::ranges::find(tried_, structure_of(start), &StructureFits::structure);
  (same == tried_.end() ? tried_.emplace_back(blank_) : *same).starts.push_back(start);
}

const StructureFits* Ranking::find(const Structure& structure) const {
  const auto found = std::ranges::find(tried_, structure, &StructureFits::structure);
  return found == tried_.end() ? nullptr : &*found;
}

const StructureFits* Ranking::best_linear() const {
  return least_of(tried_, /*linear=*/true, &StructureFits::penalised_criterion);
}

const StructureFits* Ranking::best_with_units() const {
  return least_of(tried_, /*linear=*/false, [linear = best_linear()](const StructureFits& fits) {
    return std::pair(!beats(fits, linear), fits.penalised_criterion());
  });
}

std::vector<const StructureFits*> Ranking::with_near_ties(const StructureFits& fits) const {
  std::vector<const StructureFits*> near_ties{&fits};
  for (const StructureFits& other : tried_) {
    // Larger linear models of a linear system are as good, but add nothing.
    const bool alike = fits.shape().hidden > 0 && other.shape().hidden > 0 &&
                       other.structure().delays == fits.structure().delays &&
                       other.structure().integrators == fits.structure().integrators &&
                       other.structure().form >= fits.structure().form;
    if (&other != &fits && alike && !fits.starts.front().predicts &&
        other.criterion() <= kNearTie * fits.criterion())
      near_ties.push_back(&other);
  }
  std::stable_sort(
      near_ties.begin() + 1, near_ties.end(),
      [](const StructureFits* a, const StructureFits* b) { return a->criterion() < b->criterion(); });
  return near_ties;
}

std::vector<Candidate> Ranking::best_starts(const StructureFits& fits, std::size_t count) const {
  std::vector<const Candidate*> all;
  for (const StructureFits* tie : with_near_ties(fits)) {
    for (const Candidate& start : tie->starts) all.push_back(&start);
  }
  std::stable_sort(all.begin(), all.end(),
                   [](const Candidate* a, const Candidate* b) { return a->criterion < b->criterion; });
  std::vector<Candidate> chosen;
  for (const Candidate* start : all) {
    const auto taken = static_cast<std::size_t>(std::ranges::count(chosen, start->fold, &Candidate::fold));
    if (taken < count && start->criterion <= kNearBest * fits.best_start(start->fold).criterion)
      chosen.push_back(*start);
  }
  return chosen;
}

const StructureFits* Ranking::best() const {
  const StructureFits *linear = best_linear(), *with_units = best_with_units();
  return with_units != nullptr && (must_have_units_ || beats(*with_units, linear)) ? with_units : linear;
}

}  // namespace credence::detail
