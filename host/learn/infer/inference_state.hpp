#pragma once

#include <credence/infer.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace credence::detail {

struct InferenceState {
  std::vector<Parameter> parameters;
  std::vector<std::vector<double>> values;  ///< for each parameter, its value in each weighted draw
  std::vector<double> weights;              ///< positive, and they sum to 1
  std::vector<std::size_t> resampled;       ///< the weighted draws that stand as equally weighted ones
  bool weighted = false;
  bool converged = false;
  std::string reason;
  std::vector<Warning> warnings;
  double elbo = 0;
  double pareto_k = 0;
  std::uint64_t evaluations = 0;
  std::uint64_t failures = 0;
  std::size_t steps = 0;
};

}  // namespace credence::detail
