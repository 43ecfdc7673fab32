#include "tests/support/samples.hpp"

#include <array>
#include <cmath>

#include "host/base/file/whole_file.hpp"
#include "kernels/common/random.hpp"
#include "tests/support/files.hpp"

namespace credence::test {

FitOptions brief_fit(std::vector<int> hidden, std::size_t steps) {
  return {.model = {.hidden = std::move(hidden)},
          .training = {.batch = 32, .steps = steps, .components = 1, .temperature = 1},
          .seed = 1,
          .compute = kOneCpuThread};
}

ReplayBuffer wave(int rows, double noise_sd, std::uint64_t seed, double low, double high) {
  detail::Random random({seed, detail::Purpose::simulation});
  ReplayBuffer data(Columns::regression(1, 1));
  for (int row = 0; row < rows; ++row) {
    const double x = random.uniform(low, high);
    data.append(std::array{x}, std::array{std::sin(2 * x) + noise_sd * random.normal()});
  }
  return data;
}

ReplayBuffer swing(const Swing& system) {
  detail::Random random({system.seed, detail::Purpose::simulation});
  ReplayBuffer data({.obs = {"angle", "velocity"},
                     .action = {"torque"},
                     .reward = "reward",
                     .time = system.timed ? "t" : ""});
  for (int episode = 0; episode < system.episodes; ++episode) {
    std::array obs{random.uniform(-3, 3), random.uniform(-6, 6)};
    for (int step = 0; step < system.steps; ++step) {
      const std::array torque{random.uniform(-4, 4)};
      const double acceleration = torque[0] - system.gravity * std::sin(obs[0]) - 0.2 * obs[1];
      const std::array next{obs[0] + system.dt * obs[1] + 0.1 * system.noise_sd * random.normal(),
                            obs[1] + system.dt * acceleration + system.noise_sd * random.normal()};
      data.append({obs, torque, next, std::cos(obs[0]) + system.noise_sd * random.normal(), system.dt});
      obs = next;
    }
    data.end_episode();
  }
  return data;
}

ReplayBuffer with_observations(const ReplayBuffer& data, void (*change)(std::vector<double>& obs)) {
  ReplayBuffer changed(data.columns());
  for (std::size_t index = 0; index < data.size(); ++index) {
    const Row row = data[index];
    std::vector<double> obs(row.obs.begin(), row.obs.end()), next(row.next_obs.begin(), row.next_obs.end());
    change(obs);
    change(next);
    if (row.position == 0) changed.end_episode();
    changed.append({obs, row.action, next, row.targets.empty() ? 0 : row.targets[0], row.dt});
  }
  return changed;
}

std::string saved(const Posterior& posterior) {
  const Scratch scratch;
  posterior.save(scratch.path("model"));
  return detail::read_file(scratch.path("model"));
}

}  // namespace credence::test
