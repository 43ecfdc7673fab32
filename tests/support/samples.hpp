#pragma once

#include <credence/credence.hpp>

#include <cstdint>
#include <vector>

// Simulated data whose truth is known.
namespace credence::test {

inline constexpr Compute kOneCpuThread{BackendKind::cpu, 1};
inline constexpr DrawOptions kCpuDraws{.compute = kOneCpuThread};

/// Options for a fit that takes a moment: everything is stated, so there is no search.
FitOptions brief_fit(std::vector<int> hidden, std::size_t steps);

/// y = sin 2x + noise, with x uniform in [low, high].
ReplayBuffer wave(int rows, double noise_sd, std::uint64_t seed, double low = -2, double high = 2);

struct Swing {
  int episodes = 4;
  int steps = 100;
  double noise_sd = 0.01;  ///< added to the velocity at each step
  double gravity = 10;
  double dt = 0.05;
  bool timed = false;
  std::uint64_t seed = 1;
};

/// A damped pendulum under random torques, as (angle, velocity), torque and reward. The angle is not wrapped.
ReplayBuffer swing(const Swing& system);

/// The same rows and episodes, with `change` applied to each observation and next observation.
ReplayBuffer with_observations(const ReplayBuffer& data, void (*change)(std::vector<double>& obs));

/// The bytes of the model's file.
std::string saved(const Posterior& posterior);

}  // namespace credence::test
