#include <fmt/ranges.h>

#include <numeric>

#include "host/act/tasks.hpp"
#include "host/base/file/authorship.hpp"
#include "host/base/file/whole_file.hpp"
#include "host/cli/command.hpp"
#include "host/cli/compute_flags.hpp"
#include "host/cli/files.hpp"
#include "host/cli/supervisor.hpp"
#include "host/use/report/figures.hpp"

namespace credence::cli {

namespace {

/// A line for each episode, or with many episodes for each block of them.
std::string describe_returns(const std::vector<double>& returns) {
  constexpr std::size_t kMostLines = 20;
  const std::size_t block = (returns.size() + kMostLines - 1) / kMostLines;
  std::vector<std::vector<std::string>> rows = {{"episode", block > 1 ? "mean return" : "return"}};
  for (std::size_t first = 0; first < returns.size(); first += block) {
    const std::size_t end = std::min(first + block, returns.size());
    const double mean = std::accumulate(returns.begin() + first, returns.begin() + end, 0.0) / (end - first);
    rows.push_back({end - first > 1 ? fmt::format("{}-{}", first + 1, end) : std::to_string(end),
                    fmt::format("{:.3f}", mean)});
  }
  return align(rows);
}

class AgentCommand final : public Command {
 public:
  explicit AgentCommand(Flags& flags) {
    flags.required("ENVIRONMENT", "", options_.task,
                   fmt::format("{}", fmt::join(names_of(options_.task), ", ")));
    flags.option("--episodes", "E", options_.episodes,
                 fmt::format("Episodes to run (default: {})", options_.episodes));
    flags.option("--plot", "FILE", plot_, "Draw the learning curve, as SVG");
    flags.group("Pendulum and cartpole");
    flags.option("--draws", "N", options_.draws,
                 "Plan on the mean of N draws (default: 1, posterior sampling)");
    flags.option("--disagreement-penalty", "K", options_.disagreement_penalty,
                 "Less K standard deviations between the draws");
    flags.group("Deep sea");
    flags.option("--size", "N", options_.size, "The side of the grid (default: 10)");
    flags.option("--epsilon", "SHARE", options_.epsilon, "Act epsilon-greedily in place of sampling");
    computing_.declare(flags);
  }

  Result run() override {
    options_.seed = computing_.seed.value_or(0);
    options_.compute = computing_.compute();
    if (plot_) check_output(*plot_, {});
    const auto [returns, solved_at] = run_with_progress();
    if (plot_) {
      std::string svg = report::draw(report::learning_chart(detail::name_of(options_.task), returns));
      svg.insert(svg.find('>') + 1, fmt::format("<!-- Drawn by {} -->", detail::kBlankSeal));
      detail::write_file(*plot_, detail::sealed(svg));
    }

    Result result{.json = {{"returns", returns}},
                  .text = describe_returns(returns),
                  .failed = std::ssize(returns) < options_.episodes};
    if (options_.task == detail::Task::deep_sea) {
      result.json["solved_at"] = solved_at ? Json(*solved_at) : Json();
      result.text += solved_at ? fmt::format("solved at episode {}\n", *solved_at) : "not solved\n";
    }
    if (result.failed)
      say(fmt::format("interrupted after {} of {} episodes", returns.size(), options_.episodes));
    return result;
  }

 private:
  [[nodiscard]] detail::TaskResult run_with_progress() const {
    const Interrupts interrupts;
    console::ProgressLine line = make_progress_line();
    return detail::run_task(options_, [&](const Episode& episode) {
      line.update(episode, options_.episodes);
      return !Interrupts::seen();
    });
  }

  detail::TaskOptions options_;
  std::optional<std::filesystem::path> plot_;
  ComputeFlags computing_;
};

}  // namespace

std::unique_ptr<Command> make_agent(Flags& flags) { return std::make_unique<AgentCommand>(flags); }

}  // namespace credence::cli
