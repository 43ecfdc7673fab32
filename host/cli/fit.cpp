#include <credence/learner.hpp>

#include <fmt/ranges.h>
#include "host/cli/column_flags.hpp"
#include "host/cli/command.hpp"
#include "host/cli/compute_flags.hpp"
#include "host/cli/files.hpp"
#include "host/cli/model_output.hpp"
#include "host/cli/option_flags.hpp"
#include "host/cli/ranks.hpp"
#include "host/cli/supervisor.hpp"
#include "host/learn/checkpoint/checkpoint.hpp"
#include "host/learn/fit/start.hpp"
#include "host/log/columns.hpp"

namespace credence::cli {

namespace {

/// A fit that has been checked and has its data, waiting for its callback.
using Job = std::function<Posterior(const ProgressCallback&)>;

void require_same_columns(const Columns& given, const Columns& saved, std::string_view source) {
  const auto same = [&](std::string_view flag, const auto& names, const auto& saved_names) {
    require_saved(flag, std::optional(names), saved_names, source);
  };
  same("--obs", given.obs, saved.obs);
  same("--action", given.action, saved.action);
  same("--reward", given.reward, saved.reward);
  same("--time", given.time, saved.time);
  same("--target", given.targets, saved.targets);
  same("--inputs", given.inputs, saved.inputs);
}

class FitCommand final : public Command {
 public:
  explicit FitCommand(Flags& flags) {
    flags.data(data_);
    flags.required("-o,--output", "MODEL", output_, "The model file to write");
    flags.option("--from", "MODEL", from_, "Go on from a saved model, on the data as it now is");
    flags.option("--prior-from", "MODEL", prior_from_,
                 "A saved model is the prior of data that it has not seen");
    flags.toggle("--resume", resume_, "Finish the interrupted fit that had this output, on the same data");
    flags.option("--checkpoint-every", "SECONDS", checkpoint_seconds_,
                 fmt::format("Time between checkpoints (default: {})", checkpoint_seconds_));
    columns_.declare(flags);
    flags.group("Model");
    model_.declare(flags);
    flags.group("Training");
    training_.declare(flags);
    computing_.declare(flags);
  }

  Result run() override {
    require(!from_ || !prior_from_, "--from and --prior-from conflict: give one of them");
    const TrainingOptions stated = training_.over({});
    require(!prior_from_ || (!stated.prior && !stated.prior_sd),
            "--prior-from conflicts with --prior and --prior-sd: the saved model is the prior");
    detail::require_positive("--checkpoint-every", checkpoint_seconds_);
    compute_ = computing_.requested();
    compute_.cluster = ranks();
    if (is_first_rank()) check_output(output_, data_);
    if (resume_) return finish_stopped();
    if (from_) return train(continuation(*from_, /*as_prior=*/false));
    if (prior_from_) return train(continuation(*prior_from_, /*as_prior=*/true));
    return train(fresh_start());
  }

 private:
  [[nodiscard]] std::uint64_t seed() const { return computing_.seed.value_or(0); }

  [[nodiscard]] Job fresh_start() {
    const FitOptions options{model_.over(columns_.model.over({})), training_.over({}), seed(), compute_};
    return [options, data = read(columns_.read_options())](const ProgressCallback& callback) {
      return fit(data, options, callback);
    };
  }

  [[nodiscard]] Job continuation(const std::filesystem::path& path, bool as_prior) {
    const Start start{Posterior::load(path), as_prior, training_.is_automatic("--temperature")};
    warn_if_unfinished(start.posterior, path);
    return [this, start, data = read_for(start.posterior, path)](const ProgressCallback& callback) {
      return fit(start, data, training_.over({}), seed(), compute_, callback);
    };
  }

  /// The stopped fit already holds what it took from --from or --prior-from, so those are not read again.
  [[nodiscard]] Result finish_stopped() {
    const std::filesystem::path source = stopped_run(output_);
    const Posterior stopped = Posterior::load(source);
    const Summary summary = stopped.summary();
    training_.require_same(summary.training, source.string());
    require_saved("--seed", computing_.seed, summary.seed, source.string());
    const ReplayBuffer data = read_for(stopped, source);
    if (!summary.finished) {
      return train(
          [&](const ProgressCallback& callback) { return resume(stopped, data, compute_, callback); });
    }
    detail::require_same_data(stopped, data);
    say(fmt::format("{} is already finished; --from trains it further", output_.string()));
    return {.json = to_json(stopped, 0)};
  }

  /// The data for a saved model, whose columns and options the flags may repeat but not change.
  [[nodiscard]] ReplayBuffer read_for(const Posterior& saved, const std::filesystem::path& source) {
    model_.require_same(saved.model(), source.string());
    columns_.model.require_same(saved.model(), source.string());
    // The flags may leave out a regression's inputs, or name whole arrays: compare what they turn out to
    // mean.
    const bool are_named = columns_.named != Columns{};
    Columns columns = are_named ? columns_.named : saved.columns();
    detail::add_sensors(columns, saved.columns());
    ReplayBuffer data =
        read(columns_.layout.read_options(columns, io::checks_for(saved, io::Use::more_training)));
    if (are_named) require_same_columns(data.columns(), saved.columns(), source.string());
    return data;
  }

  [[nodiscard]] ReplayBuffer read(const io::ReadOptions& options) const {
    return read_data(data_, options).buffer;
  }

  [[nodiscard]] Result train(const Job& job) const {
    const ModelOutput output(output_);
    Supervisor supervisor(output.checkpoint(), checkpoint_seconds_);
    const Posterior posterior = job(std::ref(supervisor));
    const double seconds = supervisor.training_seconds();
    const Summary summary = posterior.summary();
    Result result{.json = to_json(posterior, seconds), .failed = !summary.finished};
    warn(summary.warnings);
    output.save(posterior, result.json);
    if (summary.finished) result.text = to_text(posterior, seconds);
    return result;
  }

  /// A model that was only loaded has taken no step on any.
  [[nodiscard]] std::string backend_of(const Posterior& model) const {
    const BackendKind used = detail::checkpoint_of(model).run.backend;
    return detail::name_of(used == BackendKind::automatic ? computing_.compute().backend : used);
  }

  [[nodiscard]] Json to_json(const Posterior& model, double seconds) const {
    const Summary summary = model.summary();
    const std::optional<double> temperature = summary.training.temperature;
    return {{"steps", summary.steps},
            {"evaluations", summary.evaluations},
            {"seconds", seconds},
            {"backend", backend_of(model)},
            {"rows", summary.rows},
            {"weights", summary.weights},
            {"hidden", model.model().hidden},
            {"temperature", temperature ? Json(*temperature) : Json()},
            {"finished", summary.finished},
            {"output", output_.string()}};
  }

  [[nodiscard]] std::string to_text(const Posterior& model, double seconds) const {
    const Summary summary = model.summary();
    const std::vector<int>& hidden = model.model().hidden;
    return fmt::format(
        "{}: {} weights ({}) fitted to {} rows in {:.1f} s on {} ({} steps at temperature {:.3g})\n",
        output_.string(), summary.weights,
        hidden.empty() ? "linear" : fmt::format("hidden layers of {}", fmt::join(hidden, ", ")), summary.rows,
        seconds, backend_of(model), summary.steps, summary.training.temperature.value());
  }

  std::vector<std::filesystem::path> data_;
  std::filesystem::path output_;
  std::optional<std::filesystem::path> from_;
  std::optional<std::filesystem::path> prior_from_;
  bool resume_ = false;
  double checkpoint_seconds_ = 30;
  ColumnFlags columns_;
  OptionFlags<ModelOptions> model_;
  OptionFlags<TrainingOptions> training_;
  ComputeFlags computing_;
  Compute compute_;
};

}  // namespace

std::unique_ptr<Command> make_fit(Flags& flags) { return std::make_unique<FitCommand>(flags); }

}  // namespace credence::cli
