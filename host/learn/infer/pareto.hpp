#pragma once

#include <span>
#include <vector>

// Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry, 2024).
namespace credence::detail {

struct ImportanceWeights {
  std::vector<double> weights;  ///< they sum to 1
  double pareto_k = 0;          ///< the shape of their tail; infinite if there are too few to tell
  double effective = 0;         ///< the effective number of draws, 1 / Σ weight²
};

/// Above this Pareto k, so many draws are too few to be trusted: min(1 − 1/log₁₀ S, 0.7) for S draws.
double largest_pareto_k(std::size_t draws);

/// A log-weight that is not finite is a weight of 0. Throws Error if all are.
ImportanceWeights importance_weights(std::span<const double> log_weights);

}  // namespace credence::detail
