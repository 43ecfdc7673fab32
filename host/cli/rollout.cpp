#include <credence/evaluate.hpp>

#include "host/cli/console.hpp"
#include "host/cli/query_flags.hpp"
#include "host/cli/table.hpp"
#include "host/use/report/logged.hpp"

namespace credence::cli {

namespace {

std::vector<std::size_t> episode_starts(const ReplayBuffer& data) {
  std::vector<std::size_t> starts;
  for (std::size_t i = 0; i < data.size(); ++i) {
    if (data[i].position == 0) starts.push_back(i);
  }
  return starts;
}

/// The last row of each episode's warm-up.
std::vector<std::size_t> episode_starts(const Log& log, std::size_t warm_up) {
  std::vector<std::size_t> starts;
  for (const Log::Episode& episode : log.episodes) {
    if (episode.rows() > warm_up) starts.push_back(episode.begin + warm_up - 1);
  }
  require(!starts.empty(), "no episode is longer than the model's warm-up of {} rows", warm_up);
  return starts;
}

using LoggedOutputs = std::function<std::vector<double>(const Fan&)>;

Table tabulate(const std::vector<Fan>& fans, const Columns& columns, const LoggedOutputs& logged_outputs) {
  Table table{.names = {"start", "step"}};
  const std::vector<std::string> outputs = columns.outputs();
  for (const std::string& name : outputs) {
    for (const char* suffix : {"_logged", "_mean", "_q05", "_q25", "_q50", "_q75", "_q95"}) {
      table.names.push_back(name + suffix);
    }
  }
  for (const Fan& fan : fans) {
    const std::vector<double> logged = logged_outputs(fan);
    for (int step = 0; step < fan.horizon; ++step) {
      table.values.insert(table.values.end(), {static_cast<double>(fan.start), step + 1.0});
      for (std::size_t i = step * outputs.size(); i < (step + 1) * outputs.size(); ++i) {
        table.values.insert(table.values.end(), {logged[i], fan.mean[i], fan.q05[i], fan.q25[i], fan.q50[i],
                                                 fan.q75[i], fan.q95[i]});
      }
    }
  }
  return table;
}

class RolloutCommand final : public Command {
 public:
  explicit RolloutCommand(Flags& flags) {
    flags.required("--horizon", "H", horizon_, "Steps to take");
    flags.option("--start", "ROWS", starts_,
                 "Transitions to start from, counted from 0 (default: each episode's first). For a model "
                 "from identify, rows (default: the last of each warm-up)");
    flags.option("-o,--output", "FILE", output_, "The CSV file to write (default: standard output)");
    query_.declare_dt(flags);
    query_.declare(flags);
  }

  Result run() override {
    if (output_) query_.check_output(*output_);
    if (query_.is_identified()) return run_identified(query_.load_identified());
    const Query query = query_.load();
    if (starts_.empty()) starts_ = episode_starts(query.data);
    return deliver_fans(replay(query.model, query.data, starts_, horizon_, query.draws),
                        query.model.columns(), [&](const Fan& fan) {
                          return report::logged_outputs(query.model, query.data, fan.start, fan.horizon);
                        });
  }

 private:
  Result run_identified(const LogQuery& query) {
    const std::size_t warm_up = query.model.summary().warm_up;
    if (starts_.empty()) starts_ = episode_starts(query.log, warm_up);
    const std::vector<Fan> fans = replay(query.model, query.log, starts_, horizon_, query.compute);
    const auto early = std::ranges::count_if(starts_, [&](std::size_t start) {
      return start + 1 <
             std::ranges::upper_bound(query.log.episodes, start, {}, &Log::Episode::end)->begin + warm_up;
    });
    if (early > 0) {
      warn(
          {"rows", "",
           fmt::format("{} of {} rollouts start within the first {} rows of their episode, so their state is "
                       "less well known "
                       "than their bands suppose",
                       early, fans.size(), warm_up - 1)});
    }
    return deliver_fans(fans, query.model.columns(),
                        [&](const Fan& fan) { return report::logged_outputs(query.model, query.log, fan); });
  }

  [[nodiscard]] Result deliver_fans(const std::vector<Fan>& fans, const Columns& columns,
                                    const LoggedOutputs& logged) const {
    const auto cut_short =
        std::count_if(fans.begin(), fans.end(), [&](const Fan& fan) { return fan.horizon < horizon_; });
    if (cut_short > 0) {
      warn({"rows", "",
            fmt::format("{} of {} rollouts reach the end of their episode in fewer than {} steps", cut_short,
                        fans.size(), horizon_)});
    }
    const auto runs_away = [](const Fan& fan) { return fan.runaway.has_value(); };
    if (const auto first = std::ranges::find_if(fans, runs_away); first != fans.end()) {
      warn({"unstable", "",
            fmt::format("{} ({} of {} rollouts do)", report::describe_runaway(*first, columns),
                        std::ranges::count_if(fans, runs_away), fans.size())});
    }
    return deliver(tabulate(fans, columns, logged), output_, json);
  }

  QueryFlags query_;
  int horizon_ = 0;
  std::vector<std::size_t> starts_;
  std::optional<std::filesystem::path> output_;
};

}  // namespace

std::unique_ptr<Command> make_rollout(Flags& flags) { return std::make_unique<RolloutCommand>(flags); }

}  // namespace credence::cli
