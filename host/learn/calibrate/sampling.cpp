#include "host/learn/calibrate/sampling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/base/statistics.hpp"
#include "host/learn/infer/pareto.hpp"
#include "host/learn/infer/search.hpp"

namespace credence::calibration {

namespace {

constexpr Index kPilotDraws = 64;
/// From this share of effective draws on, the Laplace approximation is proposal enough.
constexpr double kEvenShare = 0.6;
/// If a quarter of its draws fall this many nats short of what it promises, they have left a curved ridge.
constexpr double kCurvedShortfall = 4;
/// With a smaller share of effective draws, weights have not corrected a Gaussian.
constexpr double kLeastEffectiveShare = 0.15;
/// A Gaussian that refining has narrowed by more than this has settled on a spike of a rough likelihood.
constexpr double kMostNarrowing = 2;
/// Roll-outs for each draw that is asked for: to refine q by Eq. (6), for all its rounds of importance
/// sampling, and to follow a ridge.
constexpr std::uint64_t kAscentCost = 2, kImportanceCost = 4;
constexpr Index kRidgeCost = 4, kMostDrawsForARidgeDraw = 4;

detail::Gaussian laplace_of(const Fit& fit) {
  const detail::Spectrum spectrum = detail::spectrum_of(fit.precision());
  const detail::Gaussian prior = detail::Gaussian::diagonal(fit.u(), Vector::Ones(fit.u().size()));
  return prior.moved(Vector::Zero(prior.dim()), {spectrum.values.cwiseMax(1), spectrum.axes});
}

/// The log posterior of u, less that of the mode.
detail::Density density_of(Fit& fit) {
  const double at_mode = fit.residual().squaredNorm() + fit.u().squaredNorm();
  return {[&fit, at_mode](const detail::Query& query, std::span<double> log_densities) {
    const Index count = std::ssize(log_densities);
    const Eigen::Map<const Matrix> all(query.request.theta.data(), fit.u().size(), count);
    for (Index first = 0; first < count; first += fit.batch_size()) {
      const Matrix u = all.middleCols(first, std::min(fit.batch_size(), count - first));
      Vector squares;
      fit.rollouts().remember(
          u, [&](const auto& field) { field("squares", squares); },
          [&] { squares = fit.residuals(u).colwise().squaredNorm() + u.colwise().squaredNorm(); });
      for (Index k = 0; k < u.cols(); ++k) log_densities[first + k] = (at_mode - squares[k]) / 2;
    }
  }};
}

enum class Shape { gaussian, skewed, curved };

Shape shape_of(detail::Target& target, const detail::Gaussian& laplace) {
  const Matrix epsilon = detail::standard_normals(target.random(), laplace.dim(), kPilotDraws);
  std::vector<double> log_ratios = detail::sorted_survivors(target.evaluate(laplace.color(epsilon)) +
                                                            epsilon.colwise().squaredNorm().transpose() / 2);
  if (log_ratios.empty()) return Shape::curved;
  if (detail::importance_weights(log_ratios).effective >= kEvenShare * log_ratios.size())
    return Shape::gaussian;
  return detail::quantile(log_ratios, 0.25) < -kCurvedShortfall ? Shape::curved : Shape::skewed;
}

}  // namespace

PosteriorDraws draw_posterior(Fit& fit, const CalibrateOptions& options) {
  const Index dim = fit.u().size();
  std::vector<Parameter> coordinates;
  for (Index i = 0; i < dim; ++i) coordinates.push_back(real(fmt::format("u{}", i)));
  // The roll-outs are shared between ranks further down, so every rank runs all of this.
  const InferOptions inference{.seed = options.seed};
  const detail::Density density = density_of(fit);
  detail::Target target(coordinates, inference, density);
  detail::Gaussian q = laplace_of(fit);

  const Index ridge_draws = std::clamp<Index>(kRidgeCost * options.draws / (dim + kUsualBroydenSteps),
                                              options.draws / kMostDrawsForARidgeDraw, options.draws);
  const Shape shape = shape_of(target, q);
  std::optional<detail::ImportanceSample> sample;
  if (shape == Shape::curved) sample = follow_ridge(fit, ridge_draws, target.random());
  if (!sample) {
    if (shape != Shape::gaussian) {
      detail::AscentPlan plan =
          detail::plan_ascent(inference, dim, {SIZE_MAX, target.evaluations() + kAscentCost * options.draws});
      const detail::PosteriorMode refined = detail::ascend(target, q, plan);
      const bool on_a_spike = refined.q.log_det < q.log_det - dim * std::log(kMostNarrowing);
      if (refined.status <= detail::AscentStatus::out_of_budget && !on_a_spike) q = refined.q;
    }
    sample = detail::importance_sample(target, {{q}}, options.draws,
                                       target.evaluations() + kImportanceCost * options.draws);
    sample->weighted &= 1 / sample->weights.squaredNorm() >= kLeastEffectiveShare * options.draws;
    if (!sample->weighted && shape != Shape::curved) {
      if (auto on_ridge = follow_ridge(fit, ridge_draws, target.random())) sample = std::move(on_ridge);
    }
  }
  std::vector<Index> alive;
  std::vector<double> weights;
  for (Index k = 0; k < sample->weights.size(); ++k) {
    if (sample->weights[k] > 0) alive.push_back(k), weights.push_back(sample->weights[k]);
  }
  PosteriorDraws draws{Matrix(dim, options.draws), sample->weighted};
  Index next = 0;
  for (const std::size_t k : detail::resample(weights, options.draws, target.random()))
    draws.u.col(next++) = sample->u.col(alive[k]);
  return draws;
}

}  // namespace credence::calibration
