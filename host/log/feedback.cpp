// Granger's test: the observations' past helps to predict an action, beyond the actions' own past.
#include "host/log/feedback.hpp"

#include <algorithm>
#include <cmath>

#include "host/log/columns.hpp"
#include "host/log/lagged.hpp"

namespace credence::detail {

namespace {

constexpr int kMostOwnLags = 64, kMostOwnValues = 192;
constexpr std::size_t kMostTestedRows = 1 << 14;
/// In standard deviations of a χ² above its mean. Chance passes the first about once in 20,000 logs, and the
/// second once in 200.
constexpr double kSureEvidence = 7, kFaintEvidence = 3.5;
/// Of an action's variance given the past. No sensor is so exact, but a controller's own arithmetic is.
constexpr double kExactShare = 1e-5;

/// A least-squares fit of the actions.
struct ActionFit {
  ActionFit(Matrix given, const Matrix& actions) : regressors(std::move(given)) {
    const Matrix weights = regress(regressors, actions);
    left = (actions - multiply(regressors, weights)).cwiseAbs2().colwise().mean().array() + kLeastVariance;
  }

  /// That its further regressors explain more than chance would.
  [[nodiscard]] double evidence_over(const ActionFit& smaller, Eigen::Index action) const {
    return gain_over(smaller, action) / std::sqrt(2 * (regressors.cols() - smaller.regressors.cols()));
  }

  /// The χ² of those regressors, less its mean by chance.
  [[nodiscard]] double gain_over(const ActionFit& smaller, Eigen::Index action) const {
    const auto added = static_cast<double>(regressors.cols() - smaller.regressors.cols());
    const auto freedom = static_cast<double>(regressors.rows() - regressors.cols());
    return freedom * std::log(smaller.left[action] / left[action]) - added;
  }

  Matrix regressors;
  Eigen::ArrayXd left;  ///< of each action's variance
};

/// The stretches' rows, one after another. A missing value is held, since a line across a gap would show the
/// future.
Matrix gathered(const std::vector<Signal>& signals, std::span<const Stretch> stretches) {
  Matrix values(rows_of(stretches), signals.size());
  for (std::size_t c = 0; c < signals.size(); ++c) {
    double* out = values.col(c).data();
    for (const Stretch& stretch : stretches)
      out = std::copy(signals[c].begin() + stretch.begin, signals[c].begin() + stretch.end, out);
  }
  return standardised(std::move(values));
}

/// The latest rows one by one, and then means over blocks that double, since an integral acts slowly.
Matrix coarse_past(const Matrix& signals, std::span<const std::size_t> rows, int lags) {
  int reached = std::min(lags, 4);
  Matrix past = block_means(signals, rows, -reached, reached, 1);
  for (; 2 * reached <= lags; reached *= 2)
    past = side_by_side(past, block_means(signals, rows, -2 * reached, 1, reached));
  return past;
}

}  // namespace

std::vector<Feedback> find_feedback(const Log& log) {
  std::vector<Feedback> found(log.action.size());
  if (found.empty() || log.obs.empty() || !repairs(log.columns, "feedback")) return found;
  const std::vector<Stretch> sample =
      log.rows() <= kMostTestedRows ? log.episodes : sample_stretches(log, kMostTestedRows);
  const Matrix actions = gathered(log.action, sample), obs = gathered(log.obs, sample);
  std::vector<Stretch> runs;
  // An episode's last action has no effect, and may not have been logged.
  for (std::size_t first = 0; const Stretch& stretch : sample) {
    runs.push_back({first, first + stretch.rows() - 1});
    first += stretch.rows();
  }
  const auto lags =
      std::min<Eigen::Index>({kMostOwnLags, std::max<Eigen::Index>(kMostOwnValues / actions.cols(), 1),
                              static_cast<Eigen::Index>(longest_of(runs) / 4),
                              actions.rows() / (2 * kRowsPerRegressor * (actions.cols() + obs.cols()))});
  if (lags == 0) return found;

  const std::vector<std::size_t> rows = sample_rows(runs, lags, 1);
  const Matrix now = block_means(actions, rows, 0, 1, 1);
  const ActionFit level(Matrix::Ones(rows.size(), 1), now);
  const ActionFit own(side_by_side(level.regressors, block_means(actions, rows, -lags, lags, 1)), now);
  const ActionFit past(side_by_side(own.regressors, coarse_past(obs, rows, lags)), now);
  const ActionFit present(side_by_side(past.regressors, block_means(obs, rows, 0, 1, 1)), now);
  const ActionFit recent(side_by_side(side_by_side(level.regressors, coarse_past(obs, rows, lags)),
                                      block_means(actions, rows, -(lags / 2), lags / 2, 1)),
                         now);
  for (Eigen::Index i = 0; i < actions.cols(); ++i) {
    const double evidence = past.evidence_over(own, i);
    if (evidence > kFaintEvidence || present.evidence_over(past, i) > kSureEvidence)
      found[i] = Feedback::suspected;
    // An action with an empty band of frequencies, as a multisine has, is told better by each further lag of
    // its own. A plant remembers such lags, so its observations must tell more than the older half of them.
    if (evidence > kSureEvidence && past.gain_over(own, i) > past.gain_over(recent, i))
      found[i] = Feedback::certain;
    // A plant without noise whose observation follows its row's action looks the same, so the action must
    // also be like a loop's, and not white.
    if (present.left[i] < kExactShare * past.left[i] && own.evidence_over(level, i) > kSureEvidence)
      found[i] = Feedback::exact;
  }
  return found;
}

Feedback most_feedback(const std::vector<Feedback>& by_action) {
  return by_action.empty() ? Feedback::none : std::ranges::max(by_action);
}

}  // namespace credence::detail
