#pragma once

#include <credence/options.hpp>
#include <credence/replay_buffer.hpp>

#include <vector>

#include "host/log/saturation.hpp"
#include "host/model/network/transform.hpp"
#include "kernels/common/network.hpp"

namespace credence::detail {

/// p(o', r | o, a; θ) without its θ.
struct NetworkModel {
  NetworkModel() = default;
  /// Fills in the defaults. Throws InputError for options that are wrong, in conflict or past the limits.
  NetworkModel(Columns data_columns, ModelOptions model_options);

  /// The linear path alone, with noise that does not depend on the input.
  [[nodiscard]] NetworkModel linear() const;
  /// In network units, at the usual time step. Empty unless the noise is known.
  [[nodiscard]] std::vector<float> known_log_scale() const;
  [[nodiscard]] bool student() const { return network.likelihood == Likelihood::student_t; }

  Columns columns;
  ModelOptions options;
  Transform transform;
  Network network;
  std::vector<Saturation> saturation;  ///< of each observation, in the rows so far
};

}  // namespace credence::detail
