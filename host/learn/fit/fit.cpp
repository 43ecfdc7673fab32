// `fit` and `resume`: the stages of a run, each of which can be stopped after any step.
#include <credence/learner.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#include "host/compute/cluster.hpp"
#include "host/learn/fit/fit_reach.hpp"
#include "host/learn/fit/stage.hpp"
#include "host/learn/fit/start.hpp"
#include "host/log/fingerprint.hpp"
#include "host/log/training_rows.hpp"
#include "kernels/common/require.hpp"

namespace credence {

namespace {

using detail::Checkpoint;
using detail::StageName;

/// In the order of StageName.
constexpr std::array kStages{detail::make_search_stage, detail::make_train_stage, detail::make_flow_stage};
static_assert(kStages.size() == static_cast<std::size_t>(StageName::correct));

constexpr int kReachDraws = 8;

using Stages = std::span<const std::unique_ptr<detail::Stage>>;

/// Takes the steps that the first of `stages` has left. Returns false if the callback stopped it.
bool run_stage(detail::Training& training, Stages stages, const ProgressCallback& callback) {
  detail::Stage& stage = *stages.front();
  const detail::RunState& run = training.checkpoint().run;
  Progress& progress = training.progress();
  do {
    double ahead = stage.work_ahead(/*begun=*/true);
    for (const auto& later : stages.subspan(1)) ahead += later->work_ahead(/*begun=*/false);
    while (run.step < run.steps) {
      const double steps_left = static_cast<double>(run.steps - run.step) + ahead / stage.step_work();
      stage.step();
      progress.stage = names_of(run.stage).at(static_cast<std::size_t>(run.stage));
      progress.step = run.step;
      progress.steps = run.steps;
      progress.fraction = std::lerp(progress.fraction, 1.0, 1 / steps_left);
      if (callback && !callback(progress)) return false;
    }
  } while (!stage.finish());
  return true;
}

enum class Entry { begin, resume };

Posterior run_stages(Checkpoint checkpoint, Entry entry, const ReplayBuffer& data, const Compute& compute,
                     const ProgressCallback& callback) {
  if (entry == Entry::begin) checkpoint.run.fingerprint = detail::fingerprint_of(data);
  detail::require_agreement(compute.cluster, "data", checkpoint.run.fingerprint);
  detail::require_agreement(compute.cluster, "seed", checkpoint.run.seed);
  detail::Training training(std::move(checkpoint), compute);
  training.thin_particles();
  training.store(data, 0, data.size(), 0);
  training.resample(data);
  if (entry == Entry::begin) training.rescale_linear();

  std::array<std::unique_ptr<detail::Stage>, kStages.size()> stages;
  std::ranges::transform(kStages, stages.begin(), [&](auto make) { return make(training, data); });
  detail::RunState& run = training.checkpoint().run;
  const std::size_t first = entry == Entry::begin ? 0 : static_cast<std::size_t>(run.stage);
  for (std::size_t index = first; index < stages.size(); ++index) {
    if (entry == Entry::begin || index > first) {
      if (!stages.at(index)->begin()) continue;
      run.stage = static_cast<StageName>(index);
      run.step = 0;
    }
    if (!run_stage(training, Stages(stages).subspan(index), callback)) return training.snapshot();
  }
  run.stage = StageName::done;
  set_reach(training.checkpoint().posterior, data, {kReachDraws, run.seed, training.compute()});
  return training.snapshot();
}

}  // namespace

Posterior fit(const ReplayBuffer& data, const FitOptions& options, const ProgressCallback& callback) {
  // A stated prior is one on the weights of the columns themselves, which mixing them would change.
  const auto scaling = options.training.prior_sd ? detail::Scaling::columns : detail::Scaling::decorrelate;
  const auto changed =
      detail::training_rows(data, detail::NetworkModel(data.columns(), options.model).columns);
  const ReplayBuffer& rows = changed ? *changed : data;
  return run_stages(detail::fresh_checkpoint(rows, options, scaling), Entry::begin, rows, options.compute,
                    callback);
}

Posterior fit(const Start& start, const ReplayBuffer& data, const TrainingOptions& training,
              std::uint64_t seed, const Compute& compute, const ProgressCallback& callback) {
  const auto changed = detail::training_rows(data, start.posterior.columns());
  const ReplayBuffer& rows = changed ? *changed : data;
  Checkpoint checkpoint = detail::continued_checkpoint(start, rows, training, seed);
  checkpoint.posterior.reach = detail::state_of(start.posterior).reach;
  return run_stages(std::move(checkpoint), Entry::begin, rows, compute, callback);
}

std::optional<ReplayBuffer> detail::require_same_data(const Posterior& fitted, const ReplayBuffer& data) {
  const RunState& run = checkpoint_of(fitted).run;
  std::optional<ReplayBuffer> changed = training_rows(data, fitted.columns());
  const auto matches = [&](const ReplayBuffer& rows) {
    return rows.size() == run.rows && fingerprint_of(rows) == run.fingerprint;
  };
  // Before format version 3, a fit took the rows as they were.
  if (matches(data)) return std::nullopt;
  require(changed && matches(*changed),
          "resuming needs the same data: the fit began on {} rows, which differ from these {}", run.rows,
          changed ? changed->size() : data.size());
  return changed;
}

Posterior resume(const Posterior& stopped, const ReplayBuffer& data, const Compute& compute,
                 const ProgressCallback& callback) {
  const Checkpoint& checkpoint = detail::checkpoint_of(stopped);
  detail::require(checkpoint.run.stage != StageName::done, "the fit is finished: there is nothing to resume");
  const auto changed = detail::require_same_data(stopped, data);
  return run_stages(checkpoint, Entry::resume, changed ? *changed : data, compute, callback);
}

}  // namespace credence
