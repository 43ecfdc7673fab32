#include "host/learn/infer/importance.hpp"

#include <algorithm>
#include <cmath>

#include "host/learn/infer/pareto.hpp"

namespace credence::detail {
namespace {

constexpr int kWiderRounds = 3;

struct Round {
  Matrix u;
  Vector log_ratios;
  Vector weights;
  double pareto_k = 0;
  double effective = 0;

  /// Bounded weights can have a ragged top, and so a high k, while they spread well.
  [[nodiscard]] bool usable() const {
    const double share = effective / weights.size();
    return share >= (pareto_k <= largest_pareto_k(weights.size()) ? 0.025 : 0.25);
  }
};

Round weigh(Target& target, const Approximation& proposal, int draws) {
  Sample sample = proposal.draw(target.random(), draws);
  Vector log_ratios = target.evaluate(sample.u) - sample.log_q;
  const ImportanceWeights smoothed = importance_weights(std::span(log_ratios.data(), draws));
  return {std::move(sample.u), std::move(log_ratios),
          Eigen::Map<const Vector>(smoothed.weights.data(), draws), smoothed.pareto_k, smoothed.effective};
}

/// Moves q towards the weighted mean and covariance, as far as the effective draws can tell them.
Gaussian match_moments(const Gaussian& q, const Round& round) {
  const double trust = round.effective / (round.effective + 5.0 * q.dim());
  const Matrix epsilon = q.whiten(round.u);
  const Vector mean = multiply(epsilon, round.weights);
  const Matrix spread = (epsilon.colwise() - mean) * round.weights.cwiseSqrt().asDiagonal();
  Spectrum spectrum = spectrum_of(multiply(spread, spread.transpose()));
  spectrum.values = (1 - trust + trust * spectrum.values.array()).inverse();
  return q.moved(trust * mean, spectrum);
}

/// Each round counts by its effective draws.
void pool(const std::vector<Round>& rounds, ImportanceSample& importance) {
  const Eigen::Index draws = rounds.front().u.cols(), count = draws * std::ssize(rounds);
  importance.u.resize(rounds.front().u.rows(), count);
  importance.weights.resize(count);
  for (Eigen::Index r = 0; r < std::ssize(rounds); ++r) {
    importance.u.middleCols(r * draws, draws) = rounds[r].u;
    importance.weights.segment(r * draws, draws) = rounds[r].effective * rounds[r].weights;
  }
  importance.weights /= importance.weights.sum();
  importance.weighted = true;
}

std::vector<Round> wider_rounds(Target& target, Approximation proposal, Round latest, std::uint64_t limit) {
  const int draws = latest.u.cols();
  proposal.heavy_tailed = true;
  std::vector<Round> rounds;
  double effective = 0;
  for (int i = 0; i < kWiderRounds && effective < 0.7 * draws && target.evaluations() + draws <= limit; ++i) {
    if (proposal.components.size() == 1 && !proposal.flow) {
      proposal.components[0] = match_moments(proposal.components[0], latest);
    }
    latest = weigh(target, proposal, draws);
    if (!latest.usable()) continue;
    effective += latest.effective;
    rounds.push_back(latest);
  }
  return rounds;
}

}  // namespace

ImportanceSample importance_sample(Target& target, const Approximation& q, int draws, std::uint64_t limit) {
  const Round own = weigh(target, q, draws);
  const Vector alive = (!own.log_ratios.array().isNaN()).cast<double>();
  const double survivors = alive.sum();
  const double mean = own.log_ratios.array().isNaN().select(0, own.log_ratios).sum() / survivors;
  // Where particles fail, this is the ELBO of q cut down to the region where they do not.
  ImportanceSample importance{own.u, alive / survivors, false, mean + std::log(survivors / draws),
                              own.pareto_k};

  const bool even = own.effective >= (own.pareto_k <= 0.5 ? 0.8 : 0.95) * draws;
  std::vector<Round> rounds;
  if (!even) rounds = wider_rounds(target, q, own, limit);
  if (rounds.empty() && own.usable()) rounds.push_back(own);
  if (!rounds.empty()) pool(rounds, importance);
  return importance;
}

std::vector<std::size_t> resample(std::span<const double> weights, int draws, Random& random) {
  std::vector<std::size_t> picked;
  const double offset = random.uniform();
  double below = weights.front();
  std::size_t source = 0;
  for (int i = 0; i < draws; ++i) {
    while (below < (i + offset) / draws && source + 1 < weights.size()) below += weights[++source];
    // Placed at random, so that any run of the draws is a fair sample too.
    picked.push_back(source);
    std::swap(picked.back(), picked[random.below(i + 1)]);
  }
  return picked;
}

}  // namespace credence::detail
