#pragma once

#include <credence/infer.hpp>

#include <gmock/gmock.h>

#include <cmath>
#include <string>
#include <vector>

// Densities whose moments are known.
namespace credence::test {

using Theta = std::span<const double>;

inline double square(double x) { return x * x; }

/// Named "0", "1", ...
inline std::vector<Parameter> reals(int count) {
  std::vector<Parameter> parameters;
  parameters.reserve(count);
  for (int j = 0; j < count; ++j) parameters.push_back(real(std::to_string(j)));
  return parameters;
}

/// A Gaussian in which neighbours correlate at `correlation`.
struct Chain {
  std::vector<double> mean, sd;
  double correlation = 0;

  double operator()(Theta theta) const {
    double squares = 0, previous = 0;
    for (std::size_t j = 0; j < mean.size(); ++j) {
      const double z = (theta[j] - mean[j]) / sd[j];
      squares += j == 0 ? z * z : square(z - correlation * previous) / (1 - square(correlation));
      previous = z;
    }
    return -squares / 2;
  }
};

/// With 1,500 effective draws or more, these bounds are about four standard errors.
inline void expect_moments(const Inference& fit, const std::vector<double>& mean,
                           const std::vector<double>& sd) {
  EXPECT_TRUE(fit.converged()) << fit.reason();
  for (std::size_t j = 0; j < mean.size(); ++j) {
    const std::string& name = fit.parameters()[j].name;
    EXPECT_NEAR((fit.mean(name) - mean[j]) / sd[j], 0, 0.1) << name;
    EXPECT_NEAR(fit.sd(name) / sd[j], 1, 0.08) << name;
  }
}

inline auto warns_of(const std::string& text) { return ::testing::Contains(::testing::HasSubstr(text)); }

}  // namespace credence::test
