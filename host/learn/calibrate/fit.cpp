#include "host/learn/calibrate/fit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace credence::calibration {

namespace {

/// In prior standard deviations: a longer probe along a ridge would measure its bend.
constexpr double kLongestProbe = 0.02;
/// A probe is lost in a simulator's roughness if the even part of its response is this share of the odd part.
/// It is then lengthened by a factor up to a limit, at most so many times.
constexpr double kRoughShare = 0.3, kRoughLengthening = 6, kLongestRoughProbe = 0.2;
constexpr int kMostLengthenings = 12;

Matrix particles_in(std::span<const double> values, Index dim) {
  return Eigen::Map<const Matrix>(values.data(), dim, std::ssize(values) / dim);
}

}  // namespace

Fit::Fit(JournaledRollouts& rollouts, const Record& record, Layout layout, const Vector& u)
    : StateFit(rollouts, record, std::move(layout), u), optimizer_({u.begin(), u.end()}) {
  forget_responses();
}

void Fit::forget_responses() {
  response_ = Matrix::Zero(layout_.cells(), u_.size());
  drift_ = Matrix::Zero(offsets_.size(), u_.size());
}

void Fit::recut(Layout layout) {
  StateFit::recut(std::move(layout));
  forget_responses();
}

bool Fit::start() {
  if (!StateFit::start()) return false;
  use_tempered_noise();
  return true;
}

void Fit::refresh() {
  StateFit::refresh();
  jacobian_ = project(response_, drift_);
}

Fit::Batch Fit::run_shifted(const Matrix& u, const Matrix& shifts) const {
  return run(u, multiply(jacobian_.bottomRows(offsets_.size()), shifts).colwise() + offsets_);
}

void Fit::widen(double factor) {
  noise_.widening *= factor;
  refresh();
}

Fit::Responses Fit::respond(const Matrix& probes) const {
  Matrix misses = Matrix::Zero(layout_.cells(), probes.cols());
  Matrix offsets = Matrix::Zero(offsets_.size(), probes.cols());
  std::vector<Index> left(probes.cols());
  std::iota(left.begin(), left.end(), 0);
  // A probe that fails is tried to the other side, and shorter. If all of that fails, it has no response.
  for (const double share : {1.0, -1.0, 0.5, -0.25}) {
    if (left.empty()) break;
    const Matrix shifts = share * probes(Eigen::all, left);
    const Batch batch = run_shifted(shifts.colwise() + u_, shifts);
    const Matrix responses = differences(batch.simulated, simulated_);
    std::vector<Index> failed;
    for (Index k = 0; k < responses.cols(); ++k) {
      if (!std::isfinite(responses.col(k).squaredNorm())) {
        failed.push_back(left[k]);
        continue;
      }
      misses.col(left[k]) = responses.col(k) / share;
      offsets.col(left[k]) = (batch.offsets.col(k) - offsets_) / share;
    }
    left = failed;
  }
  return {misses, offsets};
}

void Fit::adopt_responses(const Matrix& misses, const Matrix& offsets, const Matrix& probes) {
  const Matrix inverse = detail::inverse_of(probes).matrix;
  response_ = multiply(misses, inverse);
  drift_ = multiply(offsets, inverse);
  jacobian_ = project(response_, drift_);
}

/// Each measurement moves the states by the drift that the last one found, and corrects that. Where dry
/// friction makes the states' responses too small, the correction overshoots, and its growing error would
/// pass for information. Without a drift, there is no error to grow.
bool Fit::drop_unstable_drift(const Matrix& probes) {
  auto corrected = jacobian_.bottomRows(offsets_.size());
  const double size = multiply(drift_, probes).norm();
  if (size == 0 || multiply(corrected - drift_, probes).norm() <= size) return false;
  corrected.setZero();
  return true;
}

/// Contacts that chatter answer any probe, however short, and that would pass for information.
std::vector<bool> Fit::are_rough(const Responses& ahead, const Responses& behind) const {
  const Matrix odd = project(ahead.misses - behind.misses, ahead.offsets - behind.offsets);
  const Matrix even = project(ahead.misses + behind.misses, ahead.offsets + behind.offsets);
  std::vector<bool> rough(odd.cols());
  for (Index k = 0; k < odd.cols(); ++k) rough[k] = even.col(k).norm() > kRoughShare * odd.col(k).norm();
  return rough;
}

void Fit::find_shortest_probe(const Vector& stiffest) {
  const double own = stiffest.norm();
  double length = std::max(own, shortest_probe_ / kRoughLengthening);
  for (int round = 0; round < kMostLengthenings && length < kLongestProbe; ++round) {
    const Vector probe = length / own * stiffest;
    if (!are_rough(respond(probe), respond(-probe))[0]) break;
    length *= kRoughLengthening;
  }
  shortest_probe_ = length > own ? std::min(length, kLongestRoughProbe) : 0;
}

void Fit::linearise(const Matrix& precision) {
  probe_states();
  const auto [values, axes] = detail::spectrum_of(precision);
  const Vector lengths = (kProbe * values.array().max(1).rsqrt()).min(kLongestProbe);
  measure_along(axes, lengths);
  if (drop_unstable_drift(axes * lengths.asDiagonal())) measure_along(axes, lengths);
}

void Fit::measure_along(const Matrix& axes, Vector lengths) {
  Matrix misses(layout_.cells(), axes.cols()), offsets(offsets_.size(), axes.cols());
  std::vector<Index> left(axes.cols());
  std::iota(left.begin(), left.end(), 0);
  for (int round = 0; !left.empty(); ++round) {
    const Matrix probes = axes(Eigen::all, left) * lengths(left).asDiagonal();
    const Responses ahead = respond(probes), behind = respond(-probes);
    misses(Eigen::all, left) = (ahead.misses - behind.misses) / 2;
    offsets(Eigen::all, left) = (ahead.offsets - behind.offsets) / 2;
    const std::vector<bool> is_rough = are_rough(ahead, behind);
    std::vector<Index> rough;
    for (std::size_t k = 0; k < left.size() && round < kMostLengthenings; ++k) {
      double& length = lengths[left[k]];
      if (length == kLongestProbe || length == kLongestRoughProbe || !is_rough[k]) continue;
      length = std::min(kRoughLengthening * length, kLongestRoughProbe);
      rough.push_back(left[k]);
    }
    left = rough;
  }
  adopt_responses(misses, offsets, axes * lengths.asDiagonal());
}

Fit::Responses Fit::measure_ahead(const Matrix& probes) {
  const Index dim = u_.size();
  Index stiffest = 0;
  probes.leftCols(dim).colwise().norm().minCoeff(&stiffest);
  find_shortest_probe(probes.col(stiffest));
  Vector stretch = Vector::Ones(probes.cols());
  for (Index k = 0; k < dim; ++k) stretch[k] = std::max(shortest_probe_ / probes.col(k).norm(), 1.0);
  auto [misses, offsets] = respond(probes * stretch.asDiagonal());
  misses *= stretch.cwiseInverse().asDiagonal();
  offsets *= stretch.cwiseInverse().asDiagonal();
  adopt_responses(misses.leftCols(dim), offsets.leftCols(dim), probes.leftCols(dim));
  return {misses, offsets};
}

std::vector<double> Fit::gram(std::span<const double> particles) {
  const Matrix all = particles_in(particles, u_.size()),
               probes = all.rightCols(all.cols() - 1).colwise() - u_;
  Responses responses = measure_ahead(probes);
  if (drop_unstable_drift(probes)) responses = measure_ahead(probes);
  Matrix columns(jacobian_.rows(), all.cols());
  columns.col(0) = residual();
  columns.rightCols(probes.cols()) = project(responses.misses, responses.offsets);
  const Matrix sums = detail::gram_of(columns);
  return {sums.data(), sums.data() + sums.size()};
}

std::vector<double> Fit::squares(std::span<const double> particles) {
  // The first is the current point, which has been simulated.
  const Matrix u = particles_in(particles.subspan(u_.size()), u_.size());
  trials_ = run_shifted(u, u.colwise() - u_);
  const Matrix projected = project(differences(trials_.simulated, layout_.logged), trials_.offsets);
  std::vector<double> sums{residual().squaredNorm()};
  for (Index k = 0; k < u.cols(); ++k) sums.push_back(projected.col(k).squaredNorm());
  return sums;
}

double Fit::step() {
  const std::vector<double> zeros(u_.size()), ones(u_.size(), 1);
  const double gain = optimizer_.step(*this, {zeros, ones, ones}, kProbe);
  const Batch trials = std::exchange(trials_, {});
  const Matrix reached = particles_in(optimizer_.theta(), u_.size());
  for (Index k = 0; k < trials.u.cols() && gain > 0; ++k) {
    if (trials.u.col(k) != reached || trials.simulated.col(k).hasNaN()) continue;
    u_ = reached;
    offsets_ = trials.offsets.col(k);
    simulated_ = trials.simulated.col(k);
    misses_ = differences(simulated_, layout_.logged);
    break;
  }
  return gain;
}

Matrix Fit::residuals(const Matrix& u, const Matrix& shifts) {
  Batch batch = run_shifted(u, shifts);
  return project(differences(std::move(batch.simulated), layout_.logged), batch.offsets);
}

std::vector<double> Fit::errors(const Matrix& u) const {
  std::vector<double> errors;
  for (Index first = 0; first < u.cols(); first += batch_size()) {
    const Index count = std::min(batch_size(), u.cols() - first);
    const Matrix misses =
        differences(run(u.middleCols(first, count), offsets_.replicate(1, count)).simulated, layout_.logged);
    for (Index k = 0; k < count; ++k) {
      const bool finite = std::isfinite(misses.col(k).squaredNorm());
      errors.push_back(finite ? relative_error(*record_, layout_, misses.col(k)) : HUGE_VAL);
    }
  }
  return errors;
}

Index Fit::batch_size() const {
  constexpr Index kMostCells = Index{1} << 20, kLeastParticles = 16;
  return std::max(kMostCells / layout_.cells(), kLeastParticles);
}

Vector Fit::response_to(const Matrix& change) const {
  Record changed = *record_;
  changed.actions += change;
  return differences(rollouts_->simulate(changed, layout_, rollouts_->values(u_), starts(offsets_)),
                     simulated_);
}

Matrix Fit::beyond_reach(const Matrix& changes) const {
  const Matrix projected = project(changes, Matrix::Zero(offsets_.size(), changes.cols()));
  const Matrix shifts =
      multiply(detail::power_of(precision(), -1, 1), multiply(projected.transpose(), jacobian_).transpose());
  return projected - multiply(jacobian_, shifts);
}

Matrix Fit::drawn_misses(detail::Random& random, Index pairs) const {
  const Index n = states();
  const Matrix shifts =
      multiply(detail::power_of(precision(), -0.5, 1), detail::standard_normals(random, u_.size(), pairs));
  Matrix moves = multiply(response_, shifts);
  const Matrix state_moves = multiply(jacobian_.bottomRows(offsets_.size()) - drift_, shifts);
  const Vector to_best = residual().tail(offsets_.size()) - offsets_;
  Vector centre = misses_;
  for (Index s = 0; s < layout_.size() && n > 0; ++s) {
    const Matrix response = layout_.of(state_response_, s);
    const Matrix own = multiply(state_roots_[s], detail::standard_normals(random, n, pairs));
    layout_.of(moves, s) += multiply(response, state_moves.middleRows(s * n, n) + own);
    layout_.of(centre, s) += multiply(response, to_best.segment(s * n, n));
  }
  Matrix draws(layout_.cells(), 2 * pairs);
  draws.leftCols(pairs) = moves.colwise() + centre;
  draws.rightCols(pairs) = (-moves).colwise() + centre;
  return draws;
}

double Fit::sensitivity() const {
  const Index own = std::ssize(rollouts_->states());
  double most = 0;
  for (const Segment& segment : layout_.segments) {
    const Index quarter = std::max<Index>(segment.rows / 4, 1) * layout_.outputs;
    const auto size_from = [&](Index first) {
      double sum = 0;
      for (Index cell = first; cell < first + quarter; ++cell)
        sum += state_response_.row(cell).head(own).squaredNorm() /
               std::pow(record_->spread[cell % layout_.outputs], 2);
      return std::sqrt(sum);
    };
    const double early = size_from(segment.first_cell);
    if (early > 0)
      most = std::max(most, size_from(segment.first_cell + segment.rows * layout_.outputs - quarter) / early);
  }
  return most;
}

bool Fit::is_linear_in_states(detail::Random& random) const {
  constexpr Index kDraws = 4;
  const Index n = states();
  Matrix offsets = offsets_.replicate(1, kDraws);
  for (Index s = 0; s < layout_.size(); ++s)
    offsets.middleRows(s * n, n) += multiply(state_roots_[s], detail::standard_normals(random, n, kDraws));
  const Batch batch = run(u_.replicate(1, kDraws), offsets);
  // The projection takes a linear response out again. What is left may be as large as that response was.
  const Matrix left =
      project(differences(batch.simulated, layout_.logged), batch.offsets).colwise() - residual();
  return left.squaredNorm() < kDraws * offsets_.size();
}

/// A likelihood that presses a parameter against its bound is curved in u by the map itself: by u² at the
/// mode, which the Jacobian does not show. Elsewhere that term is small, or cancels along a ridge.
Vector Fit::prior_precision() const {
  constexpr double kNearBound = 2, kMostInformation = 10;
  const Vector squares = u_.cwiseAbs2(), information = jacobian_.colwise().squaredNorm();
  const Vector bend = (squares.array() - kNearBound * kNearBound).max(0);
  return 1 + (information.array() < kMostInformation * squares.array()).select(bend.array(), 0);
}

Matrix Fit::precision() const { return detail::gram_of(jacobian_) + Matrix(prior_precision().asDiagonal()); }

double Fit::remaining_gain() const {
  const Vector gradient = multiply(jacobian_.transpose(), residual()) + u_;
  return multiply(detail::power_of(precision(), -0.5, 1), gradient).squaredNorm() / 2;
}

std::pair<Vector, Vector> Fit::state(Index segment) const {
  const Index n = states();
  if (n == 0) return {};
  const Matrix through_u = multiply(jacobian_.middleRows(layout_.cells() + segment * n, n),
                                    detail::power_of(precision(), -0.5, 1));
  const Vector variance = state_roots_[segment].rowwise().squaredNorm() + through_u.rowwise().squaredNorm();
  return {starts(offsets_).middleRows(segment * n, n), variance.cwiseSqrt().cwiseProduct(prior_.spread)};
}

}  // namespace credence::calibration
