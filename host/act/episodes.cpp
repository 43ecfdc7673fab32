#include <credence/agent.hpp>

#include <utility>

#include "host/act/spaces.hpp"
#include "host/log/columns.hpp"
#include "kernels/common/random.hpp"
#include "kernels/common/require.hpp"

namespace credence {

namespace {

/// The environment's own exceptions pass through; only what it returns is checked.
void check_returned(const Columns& columns, const Episode& episode, std::span<const double> obs,
                    double reward) {
  try {
    detail::check_values("observation", obs, columns.obs);
    detail::require(std::isfinite(reward), "reward is {}; it must be finite", reward);
  } catch (const InputError& error) {
    const std::string call = episode.steps == 0 ? "reset" : fmt::format("step {}", episode.steps);
    throw InputError(fmt::format("episode {}, {}: the environment's {}", episode.number, call, error.what()));
  }
}

Episode play(Environment& environment, Agent& agent, const Columns& columns, int number, std::uint64_t seed) {
  Episode episode{.number = number};
  std::vector<double> obs = environment.reset(seed);
  check_returned(columns, episode, obs, 0);
  agent.begin_episode();
  for (bool over = false; !over;) {
    const std::span<const double> action = agent.act(obs);
    Outcome outcome = environment.step(action);
    ++episode.steps;
    check_returned(columns, episode, outcome.obs, outcome.reward);
    agent.observe({obs, action, outcome.obs, outcome.reward}, outcome.terminated);
    episode.total_reward += outcome.reward;
    over = outcome.terminated || outcome.truncated;
    obs = std::move(outcome.obs);
  }
  return episode;
}

}  // namespace

std::vector<double> run_episodes(Environment& environment, Agent& agent, int episodes, std::uint64_t seed,
                                 const EpisodeCallback& callback) {
  detail::require(episodes >= 1, "episodes is {}; it must be at least 1", episodes);
  const Spaces spaces = environment.spaces();
  detail::require(spaces == agent.spaces(), "the environment has {}, but the agent was made for {}",
                  detail::describe(spaces), detail::describe(agent.spaces()));
  const Columns columns = detail::columns_of(spaces);
  detail::Random reset_seeds({seed, detail::Purpose::environment, 1});
  std::vector<double> returns;
  for (int done = 0; done < episodes; ++done) {
    const Episode episode = play(environment, agent, columns, done + 1, reset_seeds.bits());
    agent.learn();
    returns.push_back(episode.total_reward);
    if (callback && !callback(episode)) break;
  }
  return returns;
}

}  // namespace credence
