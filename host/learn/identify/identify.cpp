#include <credence/identify.hpp>

#include <algorithm>
#include <utility>

#include "host/base/options/table.hpp"
#include "host/base/statistics.hpp"
#include "host/compute/choose.hpp"
#include "host/compute/cluster.hpp"
#include "host/compute/select.hpp"
#include "host/learn/identify/noise.hpp"
#include "host/learn/identify/search.hpp"
#include "host/log/columns.hpp"
#include "host/log/fingerprint.hpp"
#include "host/log/training_rows.hpp"
#include "host/model/state_space/identified.hpp"
#include "kernels/common/require.hpp"
#include "kernels/common/thread_pool.hpp"

namespace credence {

namespace detail {
namespace {

/// An error of this share of an observation's sd leaves half of its variance unexplained.
constexpr double kPoorError = 0.707;

ModelStructure describe(const StructureFits& fits) {
  const Structure structure = fits.structure();
  return {structure.states,
          structure.hidden,
          structure.integrators,
          structure.delays,
          structure.measured,
          structure.form != Form::general,
          structure.form == Form::odd,
          static_cast<std::size_t>(fits.shape().weights()),
          fits.error()};
}

Problem pose(const Log& log, const IdentifyOptions& options) {
  check_options(options);
  Problem problem{.units = measure_units(log, options.angles, options.degrees)};
  problem.record = make_record(log, problem.units);
  problem.warm_up = choose_warm_up(problem.record);
  return problem;
}

/// Its fingerprint was 0, or of another kind with 64 bits, and it took the log as it was.
bool is_of_format_2(const Identified& saved) {
  return saved.checkpoint.fingerprint == 0 || saved.checkpoint.fingerprint > UINT32_MAX;
}

/// Without a fingerprint, the columns' means and spreads must still agree to the last bit.
bool is_same_log(const Identified& saved, const Log& log, const Problem& problem) {
  return saved.columns.obs == log.columns.obs && saved.columns.action == log.columns.action &&
         saved.summary.rows == problem.record.rows() && saved.units == problem.units &&
         (is_of_format_2(saved) || saved.checkpoint.fingerprint == fingerprint_of(log));
}

/// One call of `identify` or `resume`.
class Identification {
 public:
  Identification(const Log& log, const IdentifyOptions& options, const Problem& problem, Journal journal,
                 const ProgressCallback& callback)
      : columns_(log.columns),
        options_(options),
        choice_(choose_backend(options.compute,
                               identification_workload(problem.record.rows(), problem.record.ports.inputs,
                                                       problem.record.ports.outputs))),
        problem_(problem),
        fingerprint_(fingerprint_of(log)),
        callback_(callback),
        runner_(problem, choice_.compute, std::move(journal),
                [this](std::size_t done, std::size_t count) { return report(1.0 * done / count); }),
        search_(problem, options, runner_) {
    require(!choice_.compute.tf32,
            "identify cannot use tf32: it measures differences that tf32 would round away");
    require_agreement(choice_.compute.cluster, "log", fingerprint_);
    require_agreement(choice_.compute.cluster, "seed", options.seed);
    require_agreement(choice_.compute.cluster, "options",
                      (options.states.value_or(-1) + 1) << 16 | (options.hidden.value_or(-1) + 1));
    require_agreement(choice_.compute.cluster, "checkpoint", runner_.journal().size());
    options_.compute = {};
    columns_.reward.clear();
  }

  StateSpaceModel run() try {
    search_.run();
    Identified model = outline();
    runner_.run_on_each_rank([&] {
      const std::unique_ptr<TrajectoryBackend> backend = make_trajectory_backend(choice_.compute);
      model.mixture = calibrated_mixture(problem_, search_.final_fits(), *backend);
      if (model.summary.chosen.hidden > 0)
        model.linear = calibrated_mixture(problem_, search_.linear_final_fits(), *backend);
    });
    model.summary.components = model.mixture.components.size();
    model.summary.warnings = warnings();
    return make_model(std::move(model));
  } catch (const Stopped&) {
    return checkpoint();
  }

 private:
  bool report(double of_round) {
    const StructureFits* chosen = search_.ranking().best();
    Progress progress{search_.stage(), search_.fraction(of_round)};
    if (chosen != nullptr)
      progress.leader = describe(*chosen), progress.model = [this] { return checkpoint(); };
    stopping_ = (callback_ && !callback_(progress)) || stopping_;
    return !stopping_ || chosen == nullptr;
  }

  /// All but the mixtures.
  [[nodiscard]] Identified outline() const {
    const Ranking& ranking = search_.ranking();
    Identified model{.columns = columns_,
                     .options = options_,
                     .summary = {.chosen = describe(*ranking.best()),
                                 .warm_up = problem_.warm_up,
                                 .rows = problem_.record.rows(),
                                 .evaluations = static_cast<std::uint64_t>(search_.evaluations()),
                                 .usual_dt = problem_.units.usual_dt},
                     .units = problem_.units,
                     .linear_structure = describe(*ranking.best_linear()),
                     .checkpoint = {.fingerprint = fingerprint_}};
    for (const StructureFits& fits : ranking.all()) model.summary.tried.push_back(describe(fits));
    return model;
  }

  [[nodiscard]] StateSpaceModel checkpoint() const {
    Identified model = outline();
    const Ranking& ranking = search_.ranking();
    model.mixture = mixture_of(ranking.best_starts(*ranking.best(), 1));
    if (model.summary.chosen.hidden > 0)
      model.linear = mixture_of(ranking.best_starts(*ranking.best_linear(), 1));
    model.summary.components = model.mixture.components.size();
    model.summary.finished = false;
    model.checkpoint.journal = runner_.journal();
    return make_model(std::move(model));
  }

  [[nodiscard]] std::vector<Warning> warnings() const {
    std::vector<Warning> all;
    warn_of_clips(columns_, all);
    if (!choice_.warning.empty()) all.push_back({"backend", "", choice_.warning});
    const std::vector<Candidate>& validated = search_.final_fits().validated;
    for (int j = 0; j < problem_.record.ports.outputs; ++j) {
      std::vector<double> errors(validated.size());
      std::ranges::transform(validated, errors.begin(),
                             [&](const Candidate& start) { return start.longest_error[j]; });
      if (const double error = median(errors); error > kPoorError) {
        all.push_back(
            {"model", columns_.obs[problem_.units.obs_of_output[j]],
             fmt::format(
                 "no model that was tried simulates '{}' on held-out rows: the chosen one misses by {:.0f}% "
                 "of "
                 "its standard deviation. An input may be missing, the noise may be that large, or the "
                 "system "
                 "may be unstable or chaotic; 'eval --horizon' shows how far ahead it can be predicted",
                 columns_.obs[problem_.units.obs_of_output[j]], 100 * error)});
      }
    }
    const auto is_short = [&](const Stretch& episode) {
      return std::cmp_less_equal(episode.rows(), problem_.warm_up);
    };
    if (const auto count = std::ranges::count_if(problem_.record.episodes, is_short); count > 0) {
      all.push_back(
          {"model", "",
           fmt::format("{} of {} episodes were not used: they are no longer than the warm-up of {} rows",
                       count, problem_.record.episodes.size(), problem_.warm_up)});
    }
    return all;
  }

  Columns columns_;
  IdentifyOptions options_;
  BackendChoice choice_;
  const Problem& problem_;
  std::uint64_t fingerprint_;
  const ProgressCallback& callback_;
  bool stopping_ = false;
  TaskRunner runner_;
  StructureSearch search_;
};

}  // namespace
}  // namespace detail

StateSpaceModel identify(const Log& log, const IdentifyOptions& options, const ProgressCallback& callback) {
  IdentifyOptions full = options;
  detail::add_rotations(full, log.columns);
  const std::optional<Log> changed = detail::training_log(log, log.columns);
  const Log& rows = changed ? *changed : log;
  const detail::Problem problem = detail::pose(rows, full);
  return detail::Identification(rows, full, problem, {}, callback).run();
}

StateSpaceModel resume(const StateSpaceModel& stopped, const Log& log, const Compute& compute,
                       const ProgressCallback& callback) {
  IdentifyOptions options = stopped.options();
  options.compute = compute;
  const std::optional<Log> changed = detail::is_of_format_2(detail::state_of(stopped))
                                         ? std::nullopt
                                         : detail::training_log(log, stopped.columns());
  const Log& rows = changed ? *changed : log;
  const detail::Problem problem = detail::pose(rows, options);
  detail::require(
      detail::is_same_log(detail::state_of(stopped), rows, problem),
      "the log is not the one on which this model was identified: its data or its columns differ");
  if (stopped.summary().finished) return stopped;
  const detail::SearchCheckpoint& checkpoint = detail::state_of(stopped).checkpoint;
  detail::require(
      checkpoint.version == detail::kSearchVersion,
      "this checkpoint is from a release that searches differently: use its model, or identify afresh");
  return detail::Identification(rows, options, problem, checkpoint.journal, callback).run();
}

}  // namespace credence
