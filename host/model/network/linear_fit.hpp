#pragma once

#include <vector>

#include "host/model/network/transform.hpp"

namespace credence::detail {

/// Least squares on network rows: where the linear path and the noise start, and the scale of every weight.
struct LinearFit {
  std::vector<double> weights;      ///< (inputs + 1) × outputs, biases last
  std::vector<double> residual_sd;  ///< outputs; never 0
  std::vector<double> input_rms;    ///< inputs; 1 for one that is always 0
  std::vector<double> target_rms;   ///< outputs; 1 for one that is always 0
  std::vector<double> target_sd;    ///< outputs
};

/// `ridge` has one penalty for each output on the squares of its weights, or is empty for next to none.
LinearFit fit_linear(const EncodedRows& rows, int inputs, int outputs, std::span<const double> ridge = {});

}  // namespace credence::detail
