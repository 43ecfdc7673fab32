#include "host/learn/identify/standings.hpp"

#include <algorithm>
#include <cmath>

namespace credence::detail {

namespace {

/// Errors on held-out rows are noisy, so a larger model must earn its place: twice the weights must lower the
/// error by 1.4%, and hidden units by 2% more.
constexpr double kSizeExponent = 0.02;
constexpr double kUnitsHandicap = 1.02;
/// Beside hidden units, a real delay gains much. Under feedback, a false one often gains a little.
constexpr double kDelayHandicap = 1.1;
/// A start may join a mixture with up to this multiple of the error of its fold's best, and a structure is a
/// rival with up to that multiple of the leader's.
constexpr double kNearBest = 2;
constexpr double kRivalError = 1.25;

/// No held-out run is long enough to show what a slight false feedback from an integrator adds up to.
constexpr double kIntegratorAllowance = 0.75;
/// Held-out rows share the log's controller and its motions, so they cannot show what it costs to mistake an
/// input for the state that it follows. An integrator adds that mistake up, too.
constexpr double kAffineAllowance = 0.9, kIntegratingAffineAllowance = 0.6;

Structure structure_of(const Candidate& start) {
  return {start.shape.states, start.shape.hidden, start.integrators,
          start.delays,       start.measured,     start.form};
}

double form_allowance(const Candidate& start) {
  if (start.form == Form::general) return 1;
  // A state besides each position and its velocity could bring the input to the hidden units after all.
  const bool is_minimal = start.shape.states <= 2 * (start.integrators + start.shape.angles);
  return start.integrators > 0 && is_minimal ? kIntegratingAffineAllowance : kAffineAllowance;
}

double mean_over_folds(const Contender& contender, double Candidate::*figure) {
  const int folds = std::ranges::max_element(contender.starts, {}, &Candidate::fold)->fold + 1;
  double sum = 0;
  for (int fold = 0; fold < folds; ++fold) sum += std::log(contender.best_start(fold).*figure);
  return std::exp(sum / folds);
}

}  // namespace

Structure Contender::structure() const { return structure_of(starts.front()); }

const Candidate& Contender::best_start(int fold) const {
  return *std::ranges::min_element(
      starts, {}, [&](const Candidate& start) { return std::pair(start.fold != fold, start.rank); });
}

double Contender::error() const { return mean_over_folds(*this, &Candidate::error); }

double Contender::rank() const { return mean_over_folds(*this, &Candidate::rank); }

double Contender::handicapped_rank() const {
  const Candidate& start = starts.front();
  double factor = std::pow(shape().weights(), kSizeExponent);
  if (shape().hidden > 0) factor *= kUnitsHandicap;
  if (shape().hidden > 0 && std::ranges::any_of(start.delays, std::identity{})) factor *= kDelayHandicap;
  if (start.integrators > 0) factor *= kIntegratorAllowance;
  return factor * form_allowance(start) * rank();
}

void Standings::add(const Candidate& start) {
  const auto same = std::ranges::find(contenders_, structure_of(start), &Contender::structure);
  (same == contenders_.end() ? contenders_.emplace_back() : *same).starts.push_back(start);
}

const Contender* Standings::find(const Structure& structure) const {
  const auto found = std::ranges::find(contenders_, structure, &Contender::structure);
  return found == contenders_.end() ? nullptr : &*found;
}

const Contender* Standings::best_where(bool linear) const {
  const Contender* best = nullptr;
  for (const Contender& contender : contenders_) {
    if ((contender.shape().hidden == 0) != linear) continue;
    if (best == nullptr || contender.handicapped_rank() < best->handicapped_rank()) best = &contender;
  }
  return best;
}

std::vector<const Contender*> Standings::with_rivals(const Contender& contender) const {
  std::vector<const Contender*> rivals{&contender};
  for (const Contender& other : contenders_) {
    // Larger linear models of a linear system are as good, but add nothing.
    const bool alike = contender.shape().hidden > 0 && other.shape().hidden > 0 &&
                       other.structure().delays == contender.structure().delays &&
                       other.structure().integrators == contender.structure().integrators &&
                       other.structure().form >= contender.structure().form;
    if (&other != &contender && alike && other.rank() <= kRivalError * contender.rank())
      rivals.push_back(&other);
  }
  std::stable_sort(rivals.begin() + 1, rivals.end(),
                   [](const Contender* a, const Contender* b) { return a->rank() < b->rank(); });
  return rivals;
}

std::vector<Candidate> Standings::best_starts(const Contender& contender, std::size_t count) const {
  std::vector<const Candidate*> all;
  for (const Contender* rival : with_rivals(contender)) {
    for (const Candidate& start : rival->starts) all.push_back(&start);
  }
  std::stable_sort(all.begin(), all.end(),
                   [](const Candidate* a, const Candidate* b) { return a->rank < b->rank; });
  std::vector<Candidate> chosen;
  for (const Candidate* start : all) {
    const auto taken = static_cast<std::size_t>(std::ranges::count(chosen, start->fold, &Candidate::fold));
    if (taken < count && start->rank <= kNearBest * contender.best_start(start->fold).rank)
      chosen.push_back(*start);
  }
  return chosen;
}

const Contender* Standings::leader() const {
  const Contender *linear = best_linear(), *with_units = best_with_units();
  if (with_units == nullptr) return linear;
  // A linear model is affine and odd too.
  const double rank = with_units->handicapped_rank() / form_allowance(with_units->starts.front());
  return must_have_units_ || rank < linear->handicapped_rank() ? with_units : linear;
}

}  // namespace credence::detail
