#pragma once

#include <credence/options.hpp>

#include <array>

namespace credence::detail {

/// The distribution function of standard Gaussian or Student-t noise, to 1e-5, from a table of Boost.Math's.
/// Calibration needs it for every draw, row and output, where an incomplete beta function would cost more
/// than the network.
class NoiseCdf {
 public:
  NoiseCdf(Likelihood likelihood, double dof);
  [[nodiscard]] double operator()(double residual) const;

 private:
  static constexpr int kCells = 512;
  std::array<double, kCells + 1> mass_{};  // between 0 and z, on an even grid of z / (1 + z)
};

}  // namespace credence::detail
