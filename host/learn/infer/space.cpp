#include "host/learn/infer/space.hpp"

#include <credence/limits.hpp>

#include <algorithm>
#include <cmath>
#include <set>

#include "kernels/common/require.hpp"

namespace credence {

Parameter real(std::string name, std::optional<double> guess) {
  return {.name = std::move(name), .guess = guess};
}

Parameter positive(std::string name, std::optional<double> guess) {
  return {.name = std::move(name), .low = 0, .guess = guess};
}

Parameter bounded(std::string name, double low, double high, std::optional<double> guess) {
  return {std::move(name), low, high, guess};
}

namespace detail {

void check_parameters(std::span<const Parameter> parameters) {
  require_range("the number of parameters", std::ssize(parameters), 1, limits::kParameters);
  std::set<std::string_view> names;
  for (const auto& [name, low, high, guess] : parameters) {
    require(!name.empty(), "parameter {} has no name", names.size() + 1);
    require(names.insert(name).second, "two parameters are named '{}'", name);
    require(std::nextafter(low, high) < high, "'{}' has the empty interval ({}, {})", name, low, high);
    require(std::isinf(low) || std::isinf(high) || std::isfinite(high - low),
            "the interval of '{}' is too wide: make an end infinite", name);
    require(!guess || (low < *guess && *guess < high), "the guess {} for '{}' is not inside ({}, {})",
            guess.value_or(0), name, low, high);
  }
}

double constrain(const Parameter& parameter, double u) {
  const double low = parameter.low, high = parameter.high;
  double theta = u;
  if (std::isfinite(low) && std::isfinite(high)) {
    const double gap = (high - low) / (1 + std::exp(std::abs(u)));  // from the nearer end, for precision
    theta = u < 0 ? low + gap : high - gap;
  } else if (std::isfinite(low)) {
    theta = low + std::exp(u);
  } else if (std::isfinite(high)) {
    theta = high - std::exp(u);
  }
  if (theta <= low) return std::nextafter(low, high);
  return theta >= high ? std::nextafter(high, low) : theta;
}

double log_jacobian(const Parameter& parameter, double u) {
  if (std::isinf(parameter.low) && std::isinf(parameter.high)) return 0;
  if (std::isinf(parameter.low) || std::isinf(parameter.high)) return u;
  return std::log(parameter.high - parameter.low) - std::abs(u) - 2 * std::log1p(std::exp(-std::abs(u)));
}

Origin origin_of(const Parameter& parameter) {
  if (!parameter.guess) return {};
  // A guess is taken to be good to about a quarter of its size.
  constexpr double kShare = 0.25;
  const double guess = *parameter.guess;
  if (std::isinf(parameter.low) && std::isinf(parameter.high)) {
    return {guess, guess == 0 ? 1 : kShare * std::abs(guess)};
  }
  if (std::isinf(parameter.high)) return {std::log(guess - parameter.low), kShare};
  if (std::isinf(parameter.low)) return {std::log(parameter.high - guess), kShare};
  return {std::log(guess - parameter.low) - std::log(parameter.high - guess), kShare};
}

}  // namespace detail
}  // namespace credence
