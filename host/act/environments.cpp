#include "host/act/environments.hpp"

#include <credence/environment.hpp>
#include <credence/limits.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "host/act/spaces.hpp"
#include "host/log/columns.hpp"
#include "kernels/common/random.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

// A uniform rod of 1 kg and 1 m under a gravity of 10, by semi-implicit Euler.
PendulumState pendulum_step(const PendulumState& state, double torque) {
  constexpr double kStep = 0.05, kTopSpeed = 8;
  const double acceleration = 15 * std::sin(state.angle) + 3 * torque;
  const double velocity = std::clamp(state.velocity + kStep * acceleration, -kTopSpeed, kTopSpeed);
  return {state.angle + kStep * velocity, velocity};
}

double pendulum_reward(const PendulumState& state, double torque) {
  const double angle = std::remainder(state.angle, 2 * std::numbers::pi);
  return -(angle * angle + 0.1 * state.velocity * state.velocity + 0.001 * torque * torque);
}

// Without friction, by explicit Euler.
CartpoleState cartpole_step(const CartpoleState& state, double push) {
  constexpr double kStep = 0.02, kGravity = 9.8, kForce = 10, kPoleMass = 0.1, kMass = 1.1, kHalfLength = 0.5;
  constexpr double kLever = kPoleMass * kHalfLength / kMass;
  const auto [position, velocity, angle, spin] = state;
  const double sine = std::sin(angle), cosine = std::cos(angle);
  const double drive = kForce * push / kMass + kLever * spin * spin * sine;
  const double turning =
      (kGravity * sine - cosine * drive) / (kHalfLength * 4 / 3 - kLever * cosine * cosine);
  const double acceleration = drive - kLever * turning * cosine;
  return {position + kStep * velocity, velocity + kStep * acceleration, angle + kStep * spin,
          spin + kStep * turning};
}

bool cartpole_has_fallen(double position, double angle) {
  return std::abs(position) > 2.4 || std::abs(angle) > 12 * std::numbers::pi / 180;
}

namespace {

constexpr int kControlSteps = 200;

/// Checks the actions and keeps the time limit of a system with one action.
class BuiltIn : public Environment {
 public:
  BuiltIn(Spaces spaces, int time_limit)
      : spaces_(std::move(spaces)), columns_(columns_of(spaces_)), time_limit_(time_limit) {}

  [[nodiscard]] Spaces spaces() const final { return spaces_; }

  std::vector<double> reset(std::uint64_t seed) final {
    Random random({seed, Purpose::environment});
    start(random);
    steps_left_ = time_limit_;
    return observation();
  }

  Outcome step(std::span<const double> action) final {
    require(steps_left_ > 0, "no episode is running: reset the environment first");
    check_action(columns_, action);
    const ActionSpace& bounds = spaces_.action;
    const double reward =
        advance(bounds.choices > 0 ? action[0] : std::clamp(action[0], bounds.low[0], bounds.high[0]));
    const bool terminated = has_ended();
    steps_left_ = terminated ? 0 : steps_left_ - 1;
    return {observation(), reward, terminated, !terminated && steps_left_ == 0};
  }

 private:
  virtual void start(Random& random) = 0;
  /// Gives the reward.
  virtual double advance(double action) = 0;
  [[nodiscard]] virtual bool has_ended() const = 0;
  [[nodiscard]] virtual std::vector<double> observation() const = 0;

  Spaces spaces_;
  Columns columns_;
  int time_limit_;
  int steps_left_ = 0;
};

class Pendulum final : public BuiltIn {
 public:
  Pendulum() : BuiltIn({3, {.low = {-2}, .high = {2}}}, kControlSteps) {}

 private:
  void start(Random& random) override {
    state_ = {random.uniform(-std::numbers::pi, std::numbers::pi), random.uniform(-1, 1)};
  }
  double advance(double torque) override {
    return pendulum_reward(std::exchange(state_, pendulum_step(state_, torque)), torque);
  }
  [[nodiscard]] bool has_ended() const override { return false; }
  [[nodiscard]] std::vector<double> observation() const override {
    return {std::cos(state_.angle), std::sin(state_.angle), state_.velocity};
  }

  PendulumState state_;
};

class Cartpole final : public BuiltIn {
 public:
  Cartpole() : BuiltIn({4, {.low = {-1}, .high = {1}}}, kControlSteps) {}

 private:
  void start(Random& random) override {
    for (double& value : state_) value = random.uniform(-0.05, 0.05);
  }
  double advance(double push) override {
    state_ = cartpole_step(state_, push);
    return 1;
  }
  [[nodiscard]] bool has_ended() const override { return cartpole_has_fallen(state_[0], state_[2]); }
  [[nodiscard]] std::vector<double> observation() const override { return {state_.begin(), state_.end()}; }

  CartpoleState state_ = {};
};

/// Each step sinks one level and moves one column. Only going right at every level reaches the reward.
class DeepSea final : public BuiltIn {
 public:
  DeepSea(int size, std::uint64_t seed)
      : BuiltIn({size * size, {.choices = 2}}, size),
        size_(size),
        right_(static_cast<std::size_t>(size) * size) {
    Random random({seed, Purpose::environment});
    for (double& action : right_) action = static_cast<double>(random.below(2));
  }

 private:
  void start(Random& /*random*/) override { level_ = column_ = 0; }
  double advance(double action) override {
    const bool right = action == right_[level_++ * size_ + column_];
    const double treasure = column_ == size_ - 1 ? 1 : 0;
    column_ = std::clamp(column_ + (right ? 1 : -1), 0, size_ - 1);
    return right ? treasure - 0.01 / size_ : 0;
  }
  [[nodiscard]] bool has_ended() const override { return level_ == size_; }
  [[nodiscard]] std::vector<double> observation() const override {
    std::vector<double> grid(right_.size());
    if (!has_ended()) grid[level_ * size_ + column_] = 1;
    return grid;
  }

  int size_;
  std::vector<double> right_;  // for each cell, the action that moves right
  int level_ = 0, column_ = 0;
};

}  // namespace

}  // namespace credence::detail

namespace credence {

std::unique_ptr<Environment> make_pendulum() { return std::make_unique<detail::Pendulum>(); }

std::unique_ptr<Environment> make_cartpole() { return std::make_unique<detail::Cartpole>(); }

std::unique_ptr<Environment> make_deep_sea(int size, std::uint64_t seed) {
  detail::require_range("the size of deep sea", size, 2, std::lround(std::sqrt(limits::kInputs)));
  return std::make_unique<detail::DeepSea>(size, seed);
}

}  // namespace credence
