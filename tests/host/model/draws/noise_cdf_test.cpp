#include "host/model/draws/noise_cdf.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

namespace credence {
namespace {

TEST(NoiseCdf, MatchesClosedForms) {
  const detail::NoiseCdf gaussian(Likelihood::gaussian, 0), student(Likelihood::student_t, 3);
  for (const double z : {-50.0, -3.0, -0.7, 0.0, 0.1, 1.645, 8.0}) {
    EXPECT_NEAR(gaussian(z), std::erfc(-z / std::sqrt(2)) / 2, 1e-5);
    const double t = z / std::sqrt(3);
    EXPECT_NEAR(student(z), 0.5 + (t / (1 + t * t) + std::atan(t)) / std::numbers::pi, 1e-5);
  }
}

}  // namespace
}  // namespace credence
