#pragma once

#include <credence/infer.hpp>

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace credence::detail {

/// This rank's share of some particles.
struct Query {
  Request request;
  std::span<const std::uint32_t> rows;  ///< the minibatch B
  double weight = 1;                    ///< on the log-likelihood: |D| / (|B| β)
};

/// What the three forms of `infer` have in common.
struct Density {
  std::function<void(const Query& query, std::span<double> log_densities)> evaluate;
  std::size_t rows = 0;  ///< |D|; 0 where the density is not a sum over rows
  std::string warning;   ///< about the way that it is evaluated, for the result
};

/// Throws InputError for what `run_inference` cannot do.
void check_inference(const std::vector<Parameter>& parameters, const InferOptions& options);

/// The whole method, on arguments that have been checked: search for modes, refine, fit a flow, draw.
Inference run_inference(const std::vector<Parameter>& parameters, const InferOptions& options,
                        const Density& density);

}  // namespace credence::detail
