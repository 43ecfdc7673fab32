#include <fmt/ranges.h>

#include <numeric>

#include "host/act/tasks.hpp"
#include "host/base/file/authorship.hpp"
#include "host/base/file/whole_file.hpp"
#include "host/cli/command.hpp"
#include "host/cli/compute_flags.hpp"
#include "host/cli/files.hpp"
#include "host/cli/model_output.hpp"
#include "host/cli/run.hpp"
#include "host/cli/supervisor.hpp"
#include "host/use/report/agent_page.hpp"

namespace credence::cli {

namespace {

double mean_return(std::span<const double> returns) {
  return std::accumulate(returns.begin(), returns.end(), 0.0) / static_cast<double>(returns.size());
}

/// A line for each episode, or with many episodes for each block of them.
std::string describe_returns(std::span<const double> returns) {
  constexpr std::size_t kMostLines = 20;
  const std::size_t block = (returns.size() + kMostLines - 1) / kMostLines;
  std::vector<std::vector<std::string>> rows = {{"episode", block > 1 ? "mean return" : "return"}};
  for (std::size_t first = 0; first < returns.size(); first += block) {
    const std::size_t end = std::min(first + block, returns.size());
    rows.push_back({end - first > 1 ? fmt::format("{}-{}", first + 1, end) : std::to_string(end),
                    fmt::format("{:.3f}", mean_return(returns.subspan(first, end - first)))});
  }
  return align(rows);
}

History in_simulator_steps(History history, int repeat) {
  history.steps *= repeat;
  for (Episode& episode : history.episodes) episode.step *= repeat, episode.steps *= repeat;
  for (ModelCheck& check : history.checks) check.step *= repeat;
  return history;
}

class AgentCommand final : public Command {
 public:
  explicit AgentCommand(Flags& flags) {
    flags.required("ENVIRONMENT", "", name_,
                   fmt::format("{}; or with the Python package a Gymnasium id, or dm_control's DOMAIN-TASK",
                               fmt::join(names_of(task_.task), ", ")));
    flags.option("--steps", "N", steps_, "Steps of the simulator to learn from, in all");
    flags.option("--episodes", "E", episodes_, fmt::format("Or episodes (default: {})", task_.episodes));
    flags.option("--repeat", "K", repeat_,
                 "Steps of the simulator for each action (default: 2 for dm_control, otherwise 1)");
    flags.option("--evaluate", "E", evaluations_,
                 "Episodes without exploring, at the end (default: 10 with --steps, otherwise 0)");
    flags.group("Output");
    flags.option("-o,--output", "FILE", output_, "The agent; `credence export` takes its policy from there");
    flags.toggle("--resume", resume_, "Go on from the output file, or from its checkpoint");
    flags.option("--checkpoint-every", "SECONDS", training_.checkpoint_seconds, "Default: 60");
    flags.option("--report", "FILE.html", report_,
                 "The learning curve, imagined against real returns, and coverage");
    flags.option("--plot", "FILE", plot_, "Draw the learning curve, as SVG");
    flags.group("Planning, in place of a policy");
    flags.toggle("--plan", plan_, "Plan each action (default: for pendulum and cartpole without --steps)");
    flags.option("--draws", "N", task_.draws, "Plan on the mean of N draws (default: 1, posterior sampling)");
    flags.option("--disagreement-penalty", "K", task_.disagreement_penalty,
                 "Less K standard deviations between the draws");
    flags.group("Deep sea");
    flags.option("--size", "N", task_.size, "The side of the grid (default: 10)");
    flags.option("--epsilon", "SHARE", task_.epsilon, "Act epsilon-greedily in place of sampling");
    computing_.declare(flags);
  }

  Result run() override {
    settle_flags();
    const auto [environment, repeat] = make_environment();
    const std::optional<ModelOutput> output = output_ ? std::optional(ModelOutput(*output_)) : std::nullopt;
    const std::unique_ptr<TrainableAgent> agent = make_agent_for(*environment, repeat);
    if (output) training_.checkpoint = output->checkpoint();

    Result result;
    try {
      result.failed = !train(*agent, *environment, repeat);
    } catch (...) {
      if (output && agent->history().steps > 0) output->save(*agent, false, result.json);
      throw;
    }
    if (output) output->save(*agent, !result.failed, result.json);
    if (output && !result.failed) result.json["output"] = output_->string();
    describe(in_simulator_steps(agent->history(), repeat), result);
    const int evaluations = evaluations_.value_or(steps_ ? kUsualEvaluations : 0);
    if (result.failed || evaluations == 0) return result;
    const std::vector<double> returns = agent->evaluate(*environment, evaluations, task_.seed);
    result.json["evaluation"] = returns;
    result.text += fmt::format("without exploring, {} episodes return {:.3f} on average\n", evaluations,
                               mean_return(returns));
    return result;
  }

 private:
  static constexpr int kUsualEvaluations = 10;

  void settle_flags() {
    require(!(steps_ && episodes_), "give --steps or --episodes, and not both");
    require(steps_.value_or(1) >= 1, "--steps is {}; it must be at least 1", steps_.value_or(1));
    task_.episodes = episodes_.value_or(task_.episodes);
    require(task_.episodes >= 1, "episodes is {}; it must be at least 1", task_.episodes);
    require(evaluations_.value_or(0) >= 0, "--evaluate is {}; it must be 0 or more",
            evaluations_.value_or(0));
    detail::require_positive("--checkpoint-every", training_.checkpoint_seconds);
    require(output_ || !resume_, "--resume needs the file to go on from: give -o");
    const auto names = names_of(task_.task);
    is_built_in_ = std::ranges::count(names, name_) > 0;
    if (is_built_in_) task_.task = detail::parse_name<detail::Task>("ENVIRONMENT", name_);
    require(!plan_ || !is_deep_sea(), "--plan needs continuous actions, and deep-sea has a discrete one");
    task_.plan = plan_ || task_.draws || task_.disagreement_penalty || (is_built_in_ && !steps_);
    task_.seed = computing_.seed.value_or(0);
    task_.compute = computing_.compute();
    std::vector<std::filesystem::path> outputs;
    for (const auto& path : {output_, report_, plot_}) {
      if (!path) continue;
      require(std::ranges::count(outputs, weakly_canonical(*path)) == 0, "two outputs are both {}",
              path->string());
      check_output(*path, {});
      outputs.push_back(weakly_canonical(*path));
    }
  }

  [[nodiscard]] bool is_deep_sea() const { return is_built_in_ && task_.task == detail::Task::deep_sea; }

  [[nodiscard]] NamedEnvironment make_environment() const {
    if (is_built_in_) {
      require(repeat_.value_or(1) == 1, "--repeat is for Gymnasium's and dm_control's environments");
      return {detail::make_task(task_)};
    }
    require(!task_.size && !task_.epsilon, "size and epsilon belong to deep-sea, not to {}", name_);
    require(loaders().environment != nullptr,
            "'{}' is none of {}. Gymnasium's and dm_control's environments need the command of the Python "
            "package",
            name_, fmt::join(names_of(task_.task), ", "));
    return loaders().environment(name_, repeat_);
  }

  /// All that --resume must find unchanged.
  [[nodiscard]] std::string describe_run(int repeat) const {
    std::string label = name_;
    if (repeat > 1) label += fmt::format(" with each action repeated {} times", repeat);
    if (task_.plan && !is_deep_sea()) label += ", planning";
    if (task_.draws) label += fmt::format(", {} draws", *task_.draws);
    if (task_.disagreement_penalty)
      label += fmt::format(", a disagreement penalty of {}", *task_.disagreement_penalty);
    if (task_.epsilon) label += fmt::format(", epsilon {}", *task_.epsilon);
    return label + fmt::format(", seed {}", task_.seed);
  }

  [[nodiscard]] std::unique_ptr<TrainableAgent> make_agent_for(const Environment& environment,
                                                               int repeat) const {
    const std::string label = describe_run(repeat);
    const ModelAgentOptions modelling = detail::model_agent_options(task_);
    if (resume_ && exists(stopped_run(*output_))) {
      auto agent = load_agent(stopped_run(*output_), {modelling.planner, task_.compute});
      const std::string saved = agent->history().environment;
      require(saved == label, "{} was trained on '{}', but this command is for '{}'",
              stopped_run(*output_).string(), saved, label);
      return agent;
    }
    if (resume_) say(fmt::format("there is no {}, so this starts from the beginning", output_->string()));
    std::unique_ptr<TrainableAgent> agent;
    if (is_deep_sea()) {
      agent = std::make_unique<ValueAgent>(environment.spaces(), detail::value_agent_options(task_));
    } else {
      agent = std::make_unique<ModelAgent>(environment.spaces(), modelling);
    }
    agent->name_environment(label);
    return agent;
  }

  /// Up to the total that the flags give. False if a signal stopped it.
  bool train(TrainableAgent& agent, Environment& environment, int repeat) {
    const Interrupts interrupts;
    console::ProgressLine line = make_progress_line();
    TrainOptions options = training_;
    options.progress = [&](Progress progress) {
      if (steps_) progress.step *= repeat, progress.steps *= repeat;
      line.update(progress);
      return !Interrupts::seen();
    };
    const auto left = [](std::size_t total, std::size_t done) { return total - std::min(total, done); };
    const History& history = agent.history();
    if (steps_) {
      agent.train(environment, left((*steps_ + repeat - 1) / repeat, history.steps), options);
    } else if (const std::size_t episodes = left(task_.episodes, history.episodes.size()); episodes > 0) {
      agent.run(environment, static_cast<int>(episodes), options);
    }
    return !Interrupts::seen();
  }

  void describe(const History& history, Result& result) const {
    std::vector<double> returns;
    detail::DeepSeaJudge judge(task_.size.value_or(detail::kUsualDeepSea));
    result.json["steps"] = history.steps;
    result.json["episodes"] = Json::array();
    for (const Episode& episode : history.episodes) {
      returns.push_back(episode.total_reward);
      judge.record(episode.total_reward);
      result.json["episodes"].push_back(
          {{"step", episode.step}, {"return", episode.total_reward}, {"length", episode.steps}});
    }
    result.json["returns"] = returns;
    result.text = describe_returns(returns);
    if (const std::optional<int> solved_at = judge.solved_at(); is_deep_sea()) {
      result.json["solved_at"] = solved_at ? Json(*solved_at) : Json();
      result.text += solved_at ? fmt::format("solved at episode {}\n", *solved_at) : "not solved\n";
    }
    if (result.failed)
      say(fmt::format("interrupted after {} steps and {} episodes", history.steps, returns.size()));
    if (report_) history.report(*report_);
    if (!plot_) return;
    std::string svg = report::draw(report::learning_chart(name_, returns));
    svg.insert(svg.find('>') + 1, fmt::format("<!-- Drawn by {} -->", detail::kBlankSeal));
    detail::write_file(*plot_, detail::sealed(svg));
  }

  std::string name_;
  bool is_built_in_ = false, plan_ = false, resume_ = false;
  detail::TaskOptions task_;
  std::optional<int> steps_, episodes_, repeat_, evaluations_;
  TrainOptions training_;
  std::optional<std::filesystem::path> output_, report_, plot_;
  ComputeFlags computing_;
};

}  // namespace

std::unique_ptr<Command> make_agent(Flags& flags) { return std::make_unique<AgentCommand>(flags); }

}  // namespace credence::cli
