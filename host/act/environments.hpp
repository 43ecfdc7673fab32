#pragma once

#include <array>

// The equations of the built-in control tasks, apart from their episodes, so that logged transitions can
// check them.
namespace credence::detail {

struct PendulumState {
  double angle = 0;  ///< from upright, in radians
  double velocity = 0;
};

/// 50 ms later. The torque is within its bounds.
PendulumState pendulum_step(const PendulumState& state, double torque);
/// Of the step that starts at `state`.
double pendulum_reward(const PendulumState& state, double torque);

/// The cart's position and velocity, then the pole's angle from upright and its velocity.
using CartpoleState = std::array<double, 4>;

/// 20 ms later. A push of 1 is 10 N.
CartpoleState cartpole_step(const CartpoleState& state, double push);
bool cartpole_has_fallen(double position, double angle);

}  // namespace credence::detail
