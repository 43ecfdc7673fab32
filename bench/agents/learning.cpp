#include "bench/agents/learning.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <string>

#include "bench/agents/verdict.hpp"
#include "bench/support/program.hpp"
#include "host/act/tasks.hpp"

namespace credence::bench {

namespace {

constexpr double kEpsilon = 0.05;

std::string outcome(const detail::TaskResult& result) {
  return result.solved_at ? fmt::format("solved at {}", *result.solved_at)
                          : fmt::format("unsolved in {}", result.returns.size());
}

}  // namespace

bool learn_pendulum(const Runs& runs, int draws) {
  constexpr int kEpisodes = 10, kLearning = 4;  // the first are not scored
  fmt::print("pendulum, {} draw(s) an episode: returns, and the mean of episodes 5 to {}\n", draws,
             kEpisodes);
  double overall = 0;
  for (const std::uint64_t seed : runs.seeds) {
    const Stopwatch watch;
    const std::vector<double> returns =
        detail::run_task({.episodes = kEpisodes, .draws = draws, .seed = seed, .compute = runs.compute})
            .returns;
    const double mean =
        std::accumulate(returns.begin() + kLearning, returns.end(), 0.0) / (kEpisodes - kLearning);
    fmt::print("  seed {:<3} {:6.0f}   mean {:6.1f}  {:5.1f} s\n", seed, fmt::join(returns, ""), mean,
               watch.seconds());
    overall += mean / static_cast<double>(runs.seeds.size());
  }
  return verdict(overall >= -200, fmt::format("the mean is {:.1f}; the target is -200", overall));
}

// One return depends on where the pendulum starts: from the bottom the best is near -350, and failing is
// -1,000.
bool swing_up_once(const Runs& runs) {
  const std::vector<double> returns =
      detail::run_task({.episodes = 6, .seed = runs.seeds[0], .compute = runs.compute}).returns;
  fmt::print("pendulum: {:6.0f}\n", fmt::join(returns, ""));
  const auto swung = std::ranges::count_if(returns, [](double total) { return total > -500; });
  return verdict(swung >= 2, fmt::format("it swings up in {} of 6 episodes; the target is 2", swung));
}

bool learn_cartpole(const Runs& runs, int draws) {
  constexpr int kEpisodes = 5;
  fmt::print("cartpole, {} draw(s) an episode: returns, from the first random episode\n", draws);
  std::size_t balanced = 0;
  for (const std::uint64_t seed : runs.seeds) {
    const Stopwatch watch;
    const detail::TaskResult result = detail::run_task({.task = detail::Task::cartpole,
                                                        .episodes = kEpisodes,
                                                        .draws = draws,
                                                        .seed = seed,
                                                        .compute = runs.compute});
    fmt::print("  seed {:<3} {:6.0f}  {:5.1f} s\n", seed, fmt::join(result.returns, ""), watch.seconds());
    balanced += std::ranges::max(result.returns) == 200 ? 1 : 0;
  }
  return verdict(2 * balanced > runs.seeds.size(),
                 fmt::format("{} of {} seeds reach 200 by episode 5; the target is the median seed", balanced,
                             runs.seeds.size()));
}

bool explore_deep_sea(const Runs& runs, int size, int episodes, int baseline_episodes) {
  fmt::print("deep sea {}: Thompson sampling, and epsilon-greedy at {}\n", size, kEpsilon);
  std::size_t solved = 0;
  for (const std::uint64_t seed : runs.seeds) {
    detail::TaskOptions options{.task = detail::Task::deep_sea,
                                .episodes = episodes,
                                .size = size,
                                .stop_when_solved = true,
                                .seed = seed,
                                .compute = runs.compute};
    const Stopwatch watch;
    const detail::TaskResult sampling = detail::run_task(options);
    const double seconds = watch.seconds();
    options.epsilon = kEpsilon;
    options.episodes = baseline_episodes;
    const std::string baseline = baseline_episodes > 0 ? outcome(detail::run_task(options)) : "not run";
    fmt::print("  seed {:<3} {:<18} {:5.1f} s    {}\n", seed, outcome(sampling), seconds, baseline);
    solved += sampling.solved_at ? 1 : 0;
  }
  return verdict(5 * solved >= 4 * runs.seeds.size(),
                 fmt::format("{} of {} seeds solve it; the target is 4 in 5", solved, runs.seeds.size()));
}

}  // namespace credence::bench
