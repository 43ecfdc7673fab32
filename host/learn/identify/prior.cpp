#include "host/learn/identify/prior.hpp"

#include <algorithm>
#include <cmath>

namespace credence::detail {

namespace {

/// Of the Student-t prior: the fewest that leave it a variance.
constexpr double kPriorDof = 3;
/// The scale of a hidden unit's output, as a share of its row's.
constexpr double kUnitScale = 0.35;
/// An output's row has the scale of its change over this many steps, if that is less than its sd: in the
/// prior, and in the trust region.
constexpr double kOutputSteps = 32;
constexpr double kDampedOutputSteps = 2;
/// A group's scale is this many times the root mean square of its weights, within these shares of its first
/// one.
constexpr double kGroupRoom = 2;
constexpr double kLeastGroupShare = 0.01;

double row_scale(const Candidate& candidate, int row, double steps) {
  const StateSpace& shape = candidate.shape;
  if (row < shape.states) return candidate.result_sd[row];
  double squares = 0;
  for (int i = 0; i < shape.states; ++i) {
    const double own = row - shape.states == i && i < shape.angles ? 1 : 0;
    squares += std::pow(
        (candidate.prior_mean[shape.readout() + row * shape.terms() + 1 + i] + own) * candidate.result_sd[i],
        2);
  }
  // An output that no state explains may still follow the inputs at once.
  double explained = 0;
  for (int i = shape.first_input(); i < shape.features(); ++i)
    explained += std::pow(candidate.prior_mean[shape.readout() + row * shape.terms() + i], 2);
  constexpr double kLeastShare = 1e-3;
  return std::clamp(steps * std::sqrt(squares) + std::sqrt(explained), kLeastShare * candidate.result_sd[row],
                    candidate.result_sd[row]);
}

/// A weight's scale would let its term, alone, make up its row's usual result.
std::vector<double> prior_scales(const Candidate& candidate, double output_steps) {
  const StateSpace& shape = candidate.shape;
  std::vector<double> scales;
  for (int h = 0; h < shape.hidden; ++h) {
    for (const double sd : candidate.feature_sd) scales.push_back(1 / sd);
  }
  for (int row = 0; row < shape.results(); ++row) {
    const double result = row_scale(candidate, row, output_steps);
    for (const double sd : candidate.feature_sd) scales.push_back(result / sd);
    scales.insert(scales.end(), shape.hidden, kUnitScale * result);
  }
  for (int i = 0; i < shape.states * shape.outputs; ++i) {
    scales.push_back(candidate.result_sd[i / shape.outputs] +
                     std::abs(candidate.prior_mean[shape.observer() + i]));
  }
  for (int i = 0; i < shape.states * shape.outputs; ++i)
    scales.push_back(candidate.feature_sd[1 + i / shape.outputs]);
  return scales;
}

/// The group is one weight of each hidden unit, `stride` apart.
void shrink_group(std::span<const double> theta, int hidden, int first, int stride,
                  std::vector<double>& scales) {
  double squares = 0;
  for (int h = 0; h < hidden; ++h)
    squares += std::pow(theta[first + h * stride] / scales[first + h * stride], 2) / hidden;
  const double share = std::clamp(kGroupRoom * std::sqrt(squares), kLeastGroupShare, 1.0);
  for (int h = 0; h < hidden; ++h) scales[first + h * stride] *= share;
}

std::vector<double> precision_of(const Candidate& candidate, std::span<const double> theta,
                                 double output_steps) {
  const StateSpace& shape = candidate.shape;
  std::vector<double> scales = prior_scales(candidate, output_steps);
  if (std::count(candidate.prior_mean.begin(), candidate.prior_mean.begin() + shape.readout(), 0.0) ==
      shape.readout()) {
    for (int feature = 1; feature < shape.features(); ++feature)
      shrink_group(theta, shape.hidden, feature, shape.features(), scales);
    for (int row = 0; row < shape.results(); ++row) {
      shrink_group(theta, shape.hidden, shape.readout() + row * shape.terms() + shape.features(), 1, scales);
    }
  }
  std::vector<double> precision(scales.size());
  for (std::size_t i = 0; i < scales.size(); ++i) {
    precision[i] = (kPriorDof + 1) /
                   (kPriorDof * std::pow(scales[i], 2) + std::pow(theta[i] - candidate.prior_mean[i], 2));
  }
  return precision;
}

}  // namespace

std::vector<double> prior_precision(const Candidate& candidate, std::span<const double> theta) {
  return precision_of(candidate, theta, kOutputSteps);
}

std::vector<double> damping_scale(const Candidate& candidate, std::span<const double> theta) {
  std::vector<double> scale = precision_of(candidate, theta, kDampedOutputSteps);
  std::ranges::transform(scale, prior_precision(candidate, theta), scale.begin(), std::ranges::max);
  return scale;
}

void centre_unit_prior(Candidate& candidate) {
  std::fill_n(candidate.prior_mean.begin(), candidate.shape.readout(), 0);
}

}  // namespace credence::detail
