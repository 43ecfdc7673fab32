#include <credence/identify.hpp>

#include <tuple>

#include "host/cli/command.hpp"
#include "host/cli/files.hpp"
#include "host/cli/model_output.hpp"
#include "host/cli/option_flags.hpp"
#include "host/cli/query_flags.hpp"
#include "host/cli/ranks.hpp"
#include "host/cli/supervisor.hpp"
#include "host/compute/choose.hpp"
#include "host/log/columns.hpp"
#include "host/model/description.hpp"
#include "host/model/state_space/structure_text.hpp"

namespace credence::cli {

namespace {

std::string describe_responses(const IdentifySummary& summary) {
  constexpr std::size_t kMostLines = 8;
  std::vector<std::vector<std::string>> poles{{"pole", "magnitude (90% interval)"}},
      channels{{"step", "gain", "delay"}};
  for (const auto& [real, imag, magnitude] : summary.poles) {
    if (imag < 0 || poles.size() > kMostLines) continue;
    poles.push_back({detail::describe_pair(real, imag), detail::describe_interval(magnitude)});
  }
  for (const auto& [action, obs, gain, delay] : summary.channels) {
    channels.push_back({fmt::format("{} to {}", action, obs),
                        gain ? detail::describe_interval(*gain) : "unknown or infinite",
                        detail::describe_interval(delay)});
  }
  return align(poles) + (channels.size() > 1 && channels.size() <= 1 + kMostLines ? align(channels) : "");
}

/// With `value`, `q05` and `q95`, which are null for none.
Json with_interval(Json object, const std::optional<Interval>& interval) {
  const auto [value, q05, q95] = interval.value_or(Interval{NAN, NAN, NAN});
  object.update({{"value", value}, {"q05", q05}, {"q95", q95}});
  return object;
}

class IdentifyCommand final : public Command {
 public:
  explicit IdentifyCommand(Flags& flags) {
    flags.data(data_);
    flags.required("-o,--output", "MODEL", output_, "The model file to write");
    flags.option("--from", "MODEL", from_, "Renew a saved model on new data, and keep its structure");
    options_.declare(flags);
    flags.toggle("--resume", resume_, "Finish the interrupted run that had this output, on the same data");
    flags.option("--checkpoint-every", "SECONDS", checkpoint_seconds_,
                 fmt::format("Time between checkpoints (default: {})", checkpoint_seconds_));
    columns_.declare(flags);
    for (const char* name : {"--reward", "--history", "--target", "--inputs"}) flags.hide(name);
    computing_.declare(flags);
  }

  Result run() override {
    const Columns& named = columns_.named;
    require(named.targets.empty() && named.inputs.empty() && named.reward.empty(),
            "identify takes --obs and --action; for --target, --inputs or --reward, use 'credence fit'");
    require(columns_.read_options().checks.history == 0,
            "identify takes no --history: its state holds the past, and it finds delays itself");
    detail::require_positive("--checkpoint-every", checkpoint_seconds_);
    compute_ = computing_.requested();
    compute_.cluster = ranks();
    if (is_first_rank()) check_output(output_, data_);
    if (resume_) return finish_stopped();
    if (from_) return renew(*from_);
    const io::LogSet logs = cli::read_log(data_, columns_.read_options());
    choose_backend_for(logs.log);
    return train([&](const ProgressCallback& callback) { return identify(logs.log, options(), callback); });
  }

 private:
  [[nodiscard]] IdentifyOptions options() const {
    return options_.over({.seed = computing_.seed.value_or(0), .compute = compute_});
  }

  void choose_backend_for(const Log& log) {
    const detail::BackendChoice choice = detail::choose_backend(
        compute_, detail::identification_workload(log.rows(), std::ssize(log.action), std::ssize(log.obs)));
    if (!choice.warning.empty()) warn({"backend", "", choice.warning});
    compute_ = choice.compute;
  }

  /// The data for a saved model, whose columns the flags may repeat.
  [[nodiscard]] io::LogSet read_for(const StateSpaceModel& model, const std::string& source) {
    const IdentifyOptions& saved = model.options();
    columns_.model.require_same(
        {.angles = saved.angles, .degrees = saved.degrees, .quaternion = saved.quaternion}, source);
    io::ReadOptions reading = columns_.layout.read_options(model, io::Use::more_training);
    if (columns_.named != Columns{}) reading.columns = columns_.columns();
    detail::add_sensors(reading.columns, model.columns());
    reading.checks.usual_step = 0;
    io::LogSet logs = cli::read_log(data_, reading);
    choose_backend_for(logs.log);
    return logs;
  }

  [[nodiscard]] Result renew(const std::filesystem::path& source) {
    const StateSpaceModel start = StateSpaceModel::load(source);
    warn_if_unfinished(start, source);
    const io::LogSet logs = read_for(start, source.string());
    return train(
        [&](const ProgressCallback& callback) { return identify(start, logs.log, options(), callback); });
  }

  /// A stopped renewal holds the model that it renews, so --from is not read again.
  [[nodiscard]] Result finish_stopped() {
    const std::string source = stopped_run(output_).string();
    const StateSpaceModel stopped = StateSpaceModel::load(source);
    const IdentifyOptions& saved = stopped.options();
    options_.require_same(saved, source);
    require_saved("--seed", computing_.seed, saved.seed, source);
    const io::LogSet logs = read_for(stopped, source);
    if (stopped.summary().finished) {
      std::ignore = resume(stopped, logs.log);  // which refuses another log
      say(fmt::format("{} is already finished", source));
      return {.json = to_json(stopped.summary(), 0)};
    }
    return train(
        [&](const ProgressCallback& callback) { return resume(stopped, logs.log, compute_, callback); });
  }

  [[nodiscard]] Result train(const std::function<StateSpaceModel(const ProgressCallback&)>& job) const {
    const ModelOutput output(output_);
    Supervisor supervisor(output.checkpoint(), checkpoint_seconds_);
    const StateSpaceModel model = job(std::ref(supervisor));
    const double seconds = supervisor.training_seconds();
    const IdentifySummary& summary = model.summary();
    Json result = to_json(summary, seconds);
    warn(summary.warnings);
    output.save(model, result);
    if (!summary.finished) return {.json = result, .failed = true};
    return {
        .json = result,
        .text = fmt::format("{}: {} ({} weights), from {} rows in {:.1f} s on {}\n"
                            "{} on held-out rows miss by {:.3g}% of a standard deviation; the "
                            "best linear model's by {:.3g}%\n{}",
                            output_.string(), detail::describe_structure(summary.chosen),
                            summary.chosen.weights, summary.rows, seconds, detail::name_of(compute_.backend),
                            summary.chosen.predicts ? "predictions of the next row" : "free runs",
                            100 * summary.chosen.error, 100 * model.linear_baseline().summary().chosen.error,
                            describe_responses(summary))};
  }

  [[nodiscard]] Json to_json(const IdentifySummary& summary, double seconds) const {
    Json poles = Json::array(), gains = poles, delays = poles;
    for (const auto& [real, imag, magnitude] : summary.poles)
      poles.push_back(with_interval({{"real", real}, {"imag", imag}}, magnitude));
    for (const auto& [action, obs, gain, delay] : summary.channels) {
      gains.push_back(with_interval({{"action", action}, {"obs", obs}}, gain));
      delays.push_back(with_interval({{"action", action}, {"obs", obs}}, delay));
    }
    return {{"states", summary.chosen.states},
            {"hidden", summary.chosen.hidden},
            {"weights", summary.chosen.weights},
            {"evaluations", summary.evaluations},
            {"seconds", seconds},
            {"backend", detail::name_of(compute_.backend)},
            {"integrators", summary.chosen.integrators},
            {"delays", summary.chosen.delays},
            {"disturbances", summary.chosen.disturbances},
            {"predicts", summary.chosen.predicts},
            {"horizon", summary.chosen.horizon},
            {"poles", poles},
            {"gain", gains},
            {"dead_time", delays},
            {"components", summary.components},
            {"held_out_error", summary.chosen.error},
            {"warm_up", summary.warm_up},
            {"rows", summary.rows},
            {"finished", summary.finished},
            {"output", output_.string()}};
  }

  std::vector<std::filesystem::path> data_;
  std::filesystem::path output_;
  std::optional<std::filesystem::path> from_;
  OptionFlags<IdentifyOptions> options_;
  bool resume_ = false;
  double checkpoint_seconds_ = 30;
  ColumnFlags columns_;
  ComputeFlags computing_;
  Compute compute_;
};

}  // namespace

std::unique_ptr<Command> make_identify(Flags& flags) { return std::make_unique<IdentifyCommand>(flags); }

}  // namespace credence::cli
