// The built-in equations against transitions that Gym itself produced, stored as floats.
#include <credence/io.hpp>

#include <array>
#include <cmath>

#include "host/act/environments.hpp"
#include "tests/support/files.hpp"

namespace credence::detail {
namespace {

TEST(LoggedPhysics, PendulumMovesAndPaysAsLogged) {
  for (const char* file : {"rl/imitation/pendulum_final.npz", "rl/d3rlpy/pendulum_random_v1.1.0.h5"}) {
    SKIP_WITHOUT_DATA(file);
    const ReplayBuffer data = io::read(std::array{test::data_path(file)}).buffer;
    ASSERT_GT(data.size(), 10000);
    for (std::size_t index = 0; index < data.size(); ++index) {
      const Row row = data[index];
      const PendulumState state = {std::atan2(row.obs[1], row.obs[0]), row.obs[2]};
      const PendulumState next = pendulum_step(state, row.action[0]);
      // The d3rlpy log is of Pendulum-v0, which moved the angle before it limited the speed.
      if (std::abs(next.velocity) == 8 && std::string_view(file).starts_with("rl/d3rlpy")) continue;
      ASSERT_NEAR(std::cos(next.angle), row.next_obs[0], 2e-6) << file << ", row " << index;
      ASSERT_NEAR(std::sin(next.angle), row.next_obs[1], 2e-6) << file << ", row " << index;
      ASSERT_NEAR(next.velocity, row.next_obs[2], 2e-6) << file << ", row " << index;
      ASSERT_NEAR(pendulum_reward(state, row.action[0]), row.targets[0], 1e-5) << file << ", row " << index;
    }
  }
}

// Gym's two actions are the two ends of the continuous push.
TEST(LoggedPhysics, CartpoleMovesAsLogged) {
  const char* file = "rl/imitation/cartpole_final.npz";
  SKIP_WITHOUT_DATA(file);
  const ReplayBuffer data = io::read(std::array{test::data_path(file)}).buffer;
  ASSERT_GT(data.size(), 10000);
  for (std::size_t index = 0; index < data.size(); ++index) {
    const Row row = data[index];
    const CartpoleState next =
        cartpole_step({row.obs[0], row.obs[1], row.obs[2], row.obs[3]}, 2 * row.action[0] - 1);
    for (int i = 0; i < 4; ++i) ASSERT_NEAR(next[i], row.next_obs[i], 1e-6) << "row " << index;
  }
}

}  // namespace
}  // namespace credence::detail
