#include "host/learn/calibrate/search.hpp"

#include <credence/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace credence::calibration {

namespace {

constexpr Index kCandidates = 24, kCandidatesForAParameter = 8, kMostCandidates = 160;
/// Where nearly all of the prior fails, so many more sets of candidates are drawn.
constexpr int kMostCandidateSets = 4;
/// Bounds that are further apart than this ratio are also searched evenly in the logarithm. From a low bound
/// of 0, that search covers three decades.
constexpr double kWideRatio = 30, kDecadesFromZero = 1e-3;
/// A search cannot leave a bound that it starts too near to. This is 0.1% of the interval.
constexpr double kFarthestStart = 3.1;

constexpr std::size_t kShortestSegment = 16, kShortestHorizon = 32, kGrowth = 4;
/// The search needs no more rows than this, and only its winner goes on to all of them.
constexpr std::size_t kSearchRows = 2000;
/// The cells that a run must have for each unknown that it alone determines.
constexpr std::size_t kCellsForAnUnknown = 6;
/// A run that magnifies an error in its state by more than this is too far from linear to be fitted. A
/// double integrator reaches 7.
constexpr double kMostSensitivity = 30;
/// Longer runs have lost the log if their relative error is above the first, and has grown by the second.
constexpr double kLostError = 0.3, kLostGrowth = 2;
/// Misses with this correlation from row to row are motion that the simulator does not follow.
constexpr double kLostCorrelation = 0.8;
constexpr int kStartsWhileLost = 16, kStartsFromOneSet = 4;

constexpr int kStageSteps = 15, kLastStageSteps = 40, kMostStalls = 3;
constexpr double kStageTolerance = 0.5, kStalledGain = 0.02;  // in nats
/// A ratio of errors that no overfitting explains.
constexpr double kClearlyBetter = 0.85;
/// Errors that differ by less than this share are taken for the same.
constexpr double kSameError = 0.02;

/// A Latin hypercube, half of it even in the logarithm of each parameter that spans decades.
Matrix draw_candidates(const Rollouts& rollouts, detail::Random& random) {
  const Index dim = rollouts.dim(),
              count = std::min(kCandidates + kCandidatesForAParameter * dim, kMostCandidates);
  Matrix values(dim, count), u(dim, count);
  std::vector<Index> strata(count);
  std::iota(strata.begin(), strata.end(), 0);
  for (Index i = 0; i < dim; ++i) {
    const double low = rollouts.parameters()[i].low, high = rollouts.parameters()[i].high;
    const double least = low > 0 ? low : kDecadesFromZero * high;
    const bool wide = low >= 0 && high > kWideRatio * least;
    for (Index k = count; k > 1; --k) std::swap(strata[k - 1], strata[random.below(k)]);
    for (Index k = 0; k < count; ++k) {
      const double share = (strata[k] + random.uniform()) / count;
      values(i, k) = wide && k % 2 == 1 ? least * std::pow(high / least, share) : std::lerp(low, high, share);
    }
  }
  for (Index k = 0; k < count; ++k) u.col(k) = rollouts.particle(values.col(k));
  return u;
}

/// Whether much of some observation's motion is missed, however well the others are followed.
bool is_lost(const Fit& fit) {
  const Vector shares = rms_of(fit.record(), fit.layout(), fit.misses()).cwiseQuotient(fit.record().spread);
  for (Index j = 0; j < shares.size(); ++j) {
    if (shares[j] > kLostError && successive_correlation(fit.layout(), fit.misses(), j) > kLostCorrelation)
      return true;
  }
  return false;
}

class Search {
 public:
  Search(JournaledRollouts& rollouts, const Record& record, const CalibrateOptions& options)
      : rollouts_(rollouts),
        record_(record),
        options_(options),
        random_({options.seed, detail::Purpose::start}),
        longest_(std::min(options.segment.value_or(record.longest_episode()), record.longest_episode())),
        candidates_(draw_candidates(rollouts, random_)) {
    Vector guess(rollouts.dim());
    for (Index i = 0; i < guess.size(); ++i) guess[i] = rollouts.parameters()[i].guess.value_or(0);
    candidates_.col(0) = rollouts.particle(guess).cwiseMax(-kFarthestStart).cwiseMin(kFarthestStart);
  }

  std::vector<Start> run(std::optional<bool> restarts) {
    const bool stated = longest_ < record_.longest_episode();
    restarts_ = stated || (restarts ? *restarts : can_restart());
    std::vector<Vector> ranked = rank_candidates();
    if (ranked.empty() && restarts_ && !stated) {
      restarts_ = false;  // a measured state may be one that the simulator refuses
      ranked = rank_candidates();
    }
    for (int set = 1; set < kMostCandidateSets && ranked.empty(); ++set) {
      candidates_ = draw_candidates(rollouts_, random_);
      ranked = rank_candidates();
    }
    while (!ranked.empty() && wants_more()) {
      descend_from(ranked.front());
      ranked.erase(ranked.begin());
      if (tried_ < kStartsFromOneSet || starts_.empty() || !is_lost(starts_.front().fit)) continue;
      // The best of a new set is likelier to lie off a plateau than the next of this one.
      candidates_ = draw_candidates(rollouts_, random_);
      if (std::vector<Vector> fresh = rank_candidates(); !fresh.empty())
        ranked.insert(ranked.begin(), std::move(fresh.front()));
    }
    if (!starts_.empty() && starts_.front().fit.holds_hidden_states()) release_states(starts_.front());
    while (!starts_.empty() && !take_all_rows(starts_.front())) starts_.erase(starts_.begin());
    if (starts_.empty()) {
      throw Error(fmt::format("the simulator failed for {} particles, and no search could start: {}",
                              rollouts_.failures(), rollouts_.first_error()));
    }
    return std::move(starts_);
  }

 private:
  /// Whether the simulator, restarted from its own outputs, goes on as it would have. It does not if it has
  /// a state or a clock that it is not told of, or if it ignores the state that it is given.
  bool can_restart() {
    constexpr std::size_t kLongestTest = 512;
    constexpr Index kMostTries = 6;
    constexpr double kTolerance = 1e-3;
    const std::vector<SimulatorState>& states = rollouts_.states();
    const auto is_unmeasured = [](const SimulatorState& state) { return state.measured_by.empty(); };
    if (states.empty() || std::ranges::any_of(states, is_unmeasured)) return false;
    for (Index k = 0; k < kMostTries; ++k) {
      // An unstable system may only last for a short test.
      const std::size_t rows = k < kMostTries / 2 ? kLongestTest : 2 * kShortestSegment;
      Record own = excerpt(record_, std::ranges::max(record_.episodes, {}, &Log::Episode::rows), rows);
      Fit unbroken(rollouts_, own, cut(own, rows, false), candidates_.col(k));
      if (!unbroken.start()) continue;
      std::ranges::copy(unbroken.simulated(), own.obs.data());
      Fit restarted(rollouts_, own, cut(own, kShortestSegment, true), candidates_.col(k));
      if (!restarted.start()) continue;
      const Index steps = own.obs.cols() - 1;
      const Vector motion = (own.obs.rightCols(steps) - own.obs.leftCols(steps)).cwiseAbs().rowwise().sum();
      Vector missed = Vector::Zero(motion.size());
      for (Index cell = 0; cell < own.obs.size(); ++cell)
        missed[cell % missed.size()] += std::abs(restarted.misses()[cell]);
      return (missed.array() <= kTolerance * kShortestSegment * motion.array()).all() && motion.sum() > 0;
    }
    return false;
  }

  [[nodiscard]] Layout some_runs(std::size_t length) const {
    return cut(record_, length, restarts_, kSearchRows);
  }

  [[nodiscard]] std::size_t first_length() const {
    const double cells_in_a_row = 1.0 * (!record_.obs.array().isNaN()).count() / record_.obs.cols();
    const std::size_t unknowns = rollouts_.states().size() + (restarts_ ? 0 : rollouts_.dim());
    const auto rows = static_cast<std::size_t>(kCellsForAnUnknown * unknowns / cells_in_a_row);
    return std::min(std::max(rows, restarts_ ? kShortestSegment : kShortestHorizon), longest_);
  }

  [[nodiscard]] std::size_t longer(std::size_t length, std::size_t factor) const {
    return 3 * length * factor > 2 * longest_ ? longest_ : length * factor;
  }

  /// Those that can be simulated, the best first. The guess is the user's knowledge, and is at least second.
  std::vector<Vector> rank_candidates() {
    const Fit scorer(rollouts_, record_, some_runs(restarts_ ? first_length() : longest_),
                     candidates_.col(0));
    const std::vector<double> errors = scorer.errors(candidates_);
    std::vector<Index> order(errors.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](Index k) { return std::pair(errors[k], k); });
    if (const auto guess = std::ranges::find(order, 0); guess > order.begin())
      std::rotate(order.begin() + 1, guess, guess + 1);
    std::vector<Vector> ranked;
    for (const Index k : order) {
      if (std::isfinite(errors[k])) ranked.emplace_back(candidates_.col(k));
    }
    return ranked;
  }

  /// Restarts leave few false modes. Without them, more starts are needed to find the true one.
  [[nodiscard]] bool wants_more() const {
    if (starts_.empty()) return true;
    if (options_.starts) return tried_ < *options_.starts;
    // Wide bounds are mostly a plateau where nothing moves, so starts that agree there prove nothing.
    if (is_lost(starts_.front().fit)) return tried_ < kStartsWhileLost;
    const int usual = restarts_ ? 2 : 4;
    const bool in_doubt = agreeing_ < 2 || starts_.front().stages.back().error > kLostError;
    return tried_ < (in_doubt ? 2 * usual : usual);
  }

  /// Short runs lead every start to the same place if they show little, so some starts leave them out.
  [[nodiscard]] std::size_t length_to_begin_with() const {
    if (restarts_) return tried_ < 2 ? first_length() : longer(first_length(), kGrowth);
    return tried_ % 2 == 0 ? first_length() : longest_;
  }

  /// A machine often starts as its model does, and a body at rest on the floor is a state that can hardly be
  /// found in any other way. So the first start holds the hidden states, and later ones do if that has won.
  [[nodiscard]] bool should_hold_states() const {
    if (restarts_ || std::ranges::none_of(rollouts_.states(), is_hidden)) return false;
    return tried_ == 0 || (tried_ > 2 && !starts_.empty() && starts_.front().fit.holds_hidden_states());
  }

  static void fit_runs(Fit& fit, int steps) {
    fit.settle_states();
    descend(fit, steps, kStageTolerance, [&] { fit.use_tempered_noise(); });
  }

  void fit_stage(Start& start, std::size_t length) const {
    fit_runs(start.fit, length == longest_ ? kLastStageSteps : kStageSteps);
    start.stages.push_back({length, start.fit.error(), start.fit.u()});
  }

  /// Moves on to longer runs, unless the simulator is too sensitive for them or loses the log.
  bool lengthen(Start& start) const {
    const Start::Stage last = start.stages.back();
    const bool may_stay = restarts_ && !options_.segment;
    for (const std::size_t factor : {kGrowth, kGrowth / 2}) {
      Start next = start;
      const std::size_t length = longer(last.length, factor);
      next.fit.recut(some_runs(length));
      if (!next.fit.start()) continue;
      if (may_stay) next.fit.probe_states();
      if (may_stay && next.fit.sensitivity() > kMostSensitivity) continue;
      fit_stage(next, length);
      if (may_stay && next.fit.error() > std::max(kLostError, kLostGrowth * last.error)) return false;
      start = std::move(next);
      return true;
    }
    return false;
  }

  /// On the longest runs that it was fitted to and that can all be simulated. false: there are none.
  bool take_all_rows(Start& start) const {
    for (; !start.stages.empty(); start.stages.pop_back()) {
      const std::size_t length = start.stages.back().length;
      Layout all = cut(record_, length, restarts_);
      if (all.size() == start.fit.layout().size() && all.cells() == start.fit.layout().cells()) return true;
      Fit fit = start.fit;
      fit.recut(std::move(all));
      if (fit.start()) {
        fit_runs(fit, kLastStageSteps);
        start.fit = std::move(fit);
        return true;
      }
      if (!restarts_) break;
    }
    return false;
  }

  /// Unless the fit is then worse, or is little better and rests on a linear model that does not hold.
  void release_states(Start& start) {
    Fit fit = start.fit;
    fit.hold_hidden_states(false);
    if (!fit.start()) return;
    fit_runs(fit, kLastStageSteps);
    const double ratio = fit.error() / start.fit.error();
    if (ratio > 1 + kSameError || (ratio > kClearlyBetter && !fit.is_linear_in_states(random_))) return;
    start.stages.back() = {start.stages.back().length, fit.error(), fit.u()};
    start.fit = std::move(fit);
  }

  /// The earlier start whose path this one has joined, or none.
  [[nodiscard]] const Start* joined(const Start& start) const {
    const Start::Stage& now = start.stages.back();
    const Matrix precision = start.fit.precision();
    for (const Start& other : starts_) {
      const auto then = std::ranges::find(other.stages, now.length, &Start::Stage::length);
      if (then == other.stages.end() || std::abs(std::log(then->error / now.error)) > kSameError) continue;
      const Vector gap = then->u - now.u;
      if (gap.dot(multiply(precision, gap).col(0)) < now.u.size() + 1) return &other;
    }
    return nullptr;
  }

  /// The log of the ratio of their errors, on the longest runs that both were fitted to.
  static double compare(const Start& first, const Start& second) {
    for (std::size_t k = first.stages.size(); k-- > 0;) {
      const Start::Stage& stage = first.stages[k];
      const auto same = std::ranges::find(second.stages, stage.length, &Start::Stage::length);
      if (same != second.stages.end()) return std::log(stage.error / same->error);
    }
    return std::log(first.stages.back().error / second.stages.back().error);
  }

  void descend_from(const Vector& u) {
    const std::size_t length = length_to_begin_with();
    Start start{Fit(rollouts_, record_, some_runs(length), u)};
    start.fit.hold_hidden_states(should_hold_states());
    ++tried_;
    if (!start.fit.start()) return;
    fit_stage(start, length);
    do {
      if (const Start* other = joined(start)) {
        agreeing_ += other == &starts_.front() ? 1 : 0;
        return;
      }
    } while (start.stages.back().length < longest_ && lengthen(start));
    if (!restarts_ && start.stages.back().length < longest_) return;  // it has not seen the whole log

    const double gap = starts_.empty() ? -HUGE_VAL : compare(start, starts_.front());
    const bool alike = std::abs(gap) < kSameError;
    const bool is_best = alike && start.stages.back().length != starts_.front().stages.back().length
                             ? start.stages.back().length > starts_.front().stages.back().length
                             : gap < 0;
    agreeing_ = alike ? agreeing_ + 1 : is_best ? 1 : agreeing_;
    starts_.insert(is_best ? starts_.begin() : starts_.end(), std::move(start));
  }

  JournaledRollouts& rollouts_;
  const Record& record_;
  const CalibrateOptions& options_;
  detail::Random random_;
  std::size_t longest_;
  Matrix candidates_;
  bool restarts_ = false;
  std::vector<Start> starts_;
  int tried_ = 0;
  int agreeing_ = 0;  ///< starts that fit as well as the best, itself included
};

}  // namespace

bool descend(Fit& fit, int steps, double tolerance, const std::function<void()>& update_noise) {
  int step = 0, stalls = 0;
  bool settled = false;
  const auto progress = [&](const auto& field) {
    field("step", step);
    field("stalls", stalls);
    field("settled", settled);
    fit.fields(field);
  };
  const std::string key = fit.rollouts().key_of(fit.simulated());
  if (fit.rollouts().recall(key, progress)) fit.refresh();
  while (!settled && step < steps) {
    fit.settle_states();
    update_noise();
    const double gain = fit.step();
    stalls = gain < kStalledGain ? stalls + 1 : 0;
    settled = stalls == kMostStalls || std::max(gain / 4, fit.remaining_gain()) < tolerance;
    ++step;
    fit.rollouts().keep(key, progress);
  }
  return settled;
}

std::vector<Start> search(JournaledRollouts& rollouts, const Record& record, std::optional<bool> restarts,
                          const CalibrateOptions& options) {
  return Search(rollouts, record, options).run(restarts);
}

}  // namespace credence::calibration
