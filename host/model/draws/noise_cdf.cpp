#include "host/model/draws/noise_cdf.hpp"

#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>

#include <algorithm>
#include <cmath>

namespace credence::detail {

NoiseCdf::NoiseCdf(Likelihood likelihood, double dof) {
  // Boost would otherwise work in long double, which is several times slower.
  using Policy = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  const auto tabulate = [&](const auto& distribution) {
    for (int cell = 1; cell < kCells; ++cell)
      mass_[cell] = cdf(distribution, static_cast<double>(cell) / (kCells - cell)) - 0.5;
    mass_[kCells] = 0.5;
  };
  if (likelihood == Likelihood::gaussian) {
    tabulate(boost::math::normal_distribution<double, Policy>());
  } else {
    tabulate(boost::math::students_t_distribution<double, Policy>(dof));
  }
}

double NoiseCdf::operator()(double residual) const {
  if (std::isnan(residual)) return residual;
  const double place = kCells - kCells / (1 + std::abs(residual));
  const int cell = std::min(static_cast<int>(place), kCells - 1);
  return 0.5 + std::copysign(mass_[cell] + (place - cell) * (mass_[cell + 1] - mass_[cell]), residual);
}

}  // namespace credence::detail
