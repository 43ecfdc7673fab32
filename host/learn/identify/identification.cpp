#include "host/learn/identify/identification.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "host/compute/cluster.hpp"
#include "host/compute/select.hpp"
#include "host/learn/identify/cautions.hpp"
#include "host/learn/identify/noise.hpp"
#include "host/learn/identify/record_reach.hpp"
#include "host/log/training_rows.hpp"
#include "host/model/state_space/poles.hpp"
#include "kernels/common/require.hpp"
#include "kernels/common/thread_pool.hpp"

namespace credence::detail {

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
          fits.error(),
          fits.starts.front().predicts,
          structure.disturbances,
          fits.starts.front().horizon};
}

ProgressCallback prepare(const Compute& compute, const ProgressCallback& callback, std::string_view stage,
                         const std::function<void()>& job) {
  bool stops = false;
  run_watched(compute.cluster, job, [&] {
    run_together(compute.cluster, [&] { stops = (callback && !callback({stage})) || stops; });
  });
  return [&callback, stops](const Progress& now) { return (!callback || callback(now)) && !stops; };
}

Identification::Identification(const Log& log, const IdentifyOptions& options, const Problem& problem,
                               Journal journal, const ProgressCallback& callback)
    : blank_{.columns = log.columns,
             .options = options,
             .summary = {.warm_up = problem.warm_up, .rows = log.rows(), .usual_dt = problem.units.usual_dt},
             .units = problem.units,
             .checkpoint = {.fingerprint = problem.fingerprint}},
      choice_(choose_backend(options.compute,
                             identification_workload(problem.record.rows(), problem.record.ports.inputs,
                                                     problem.record.ports.outputs))),
      problem_(problem),
      callback_(callback),
      runner_(problem, choice_.compute, std::move(journal),
              [this](std::size_t done, std::size_t count) { return report(1.0 * done / count); }) {
  require(!choice_.compute.tf32,
          "identify cannot use tf32: it measures differences that tf32 would round away");
  require_agreement(choice_.compute.cluster, "log", blank_.checkpoint.fingerprint);
  require_agreement(choice_.compute.cluster, "seed", options.seed);
  require_agreement(choice_.compute.cluster, "options",
                    (options.states.value_or(-1) + 1) << 16 | (options.hidden.value_or(-1) + 1));
  require_agreement(choice_.compute.cluster, "effort", std::bit_cast<std::uint64_t>(options.effort));
  require_agreement(choice_.compute.cluster, "checkpoint", runner_.journal().size());
  blank_.options.compute = {};
  blank_.columns.reward.clear();
}

StateSpaceModel Identification::run() try {
  Learned learned = learn();
  runner_.run_on_each_rank([&] { complete(learned); });
  return make_model(std::move(learned.outline));
} catch (const Stopped&) {
  return checkpoint();
}

void Identification::complete(Learned& learned) const {
  Identified& model = learned.outline;
  model.mixture = mixture_of(learned.best.refitted);
  model.summary.components = model.mixture.components.size();
  summarise_linearised(model);
  const double memory = memory_of(model.summary);
  const std::unique_ptr<TrajectoryBackend> backend = make_trajectory_backend(choice_.compute);
  model.mixture = calibrated_mixture(problem_, learned.best, memory, *backend);
  if (model.summary.chosen.hidden > 0)
    model.linear = calibrated_mixture(problem_, learned.linear, memory, *backend);
  model.reach = reach_of(problem_, problem_.record.episodes, learned.best.validated.front(), memory);
  warn_of_clips(model.columns, model.summary.warnings);
  if (!choice_.warning.empty()) model.summary.warnings.push_back({"backend", "", choice_.warning});
  add_cautions(problem_, learned.best, model);
}

bool Identification::report(double of_round) {
  Progress now = progress(of_round);
  now.fraction = fraction_ = std::max(fraction_, now.fraction);
  if (now.leader.states > 0) now.model = [this] { return checkpoint(); };
  stopping_ = (callback_ && !callback_(now)) || stopping_;
  return !stopping_ || !now.model;
}

StateSpaceModel Identification::checkpoint() const {
  Identified model = so_far();
  model.summary.components = model.mixture.components.size();
  model.summary.finished = false;
  model.checkpoint.journal = runner_.journal();
  return make_model(std::move(model));
}

}  // namespace credence::detail
