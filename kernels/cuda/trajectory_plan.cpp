// How a trajectory job is cut to fit a block's threads, registers and shared memory, and a launch's time.
#include <credence/error.hpp>

#include <algorithm>
#include <optional>

#include "kernels/cuda/trajectories.hpp"

namespace credence::detail::gpu {
namespace {

/// A slab costs two or three barriers, so it holds up to this many steps where this many floats allow.
constexpr int kMostSlabSteps = 16, kSlabFloatsWanted = 3072;
/// Several jobs share a launch. So a job fills its blocks before it takes more than one processor in this
/// many.
constexpr int kUsualJobs = 4;
/// A job's partial sums may take one part in this many of the work memory.
constexpr std::size_t kWorkShares = 16;
constexpr const char* kTooLittleSharedMemory =
    "this GPU has too little shared memory for the state-space model";

TrajectoryPlan lay_out_block(const TrajectoryJob& job, int panel, int lanes, bool resident) {
  const bool is_gram = job.reduction == Reduction::gram, is_trace = job.reduction == Reduction::trace;
  const PackedShape& shape = job.shape;
  TrajectoryPlan plan{.panel = panel,
                      .panels = std::max(pieces(job.count, panel), is_gram ? 2 : 1),
                      .slots = is_gram ? 2 * panel + 1 : panel + (is_trace ? 1 : 0),
                      .lanes = lanes,
                      .resident = resident};
  plan.parts = is_gram ? triangle(plan.panels - 1) : is_trace ? 1 : plan.panels;
  plan.sums = is_gram    ? triangle(pieces(job.count, 4)) * kTileValues
              : is_trace ? 0
                         : job.count * shape.outputs;
  plan.slab_pitch = 4 * (pieces(plan.slots, 4) | 1);  // so that neighbouring lines start in different banks
  const int step_floats = lanes * shape.outputs * plan.slab_pitch, threads = lanes * plan.slots;
  plan.slab_steps = std::clamp(kSlabFloatsWanted / step_floats, 1, kMostSlabSteps);
  const int sum_floats = job.reduction == Reduction::squared_errors ? 2 * threads * shape.outputs : 0;
  plan.sums_at = round_up(sizeof(BlockTask) / sizeof(float), 4);
  plan.weights_at = plan.sums_at + round_up(sum_floats, 4);
  plan.slab_at = plan.weights_at + (resident ? plan.slots * 4 * shape.quads() : 0);
  plan.values_at = plan.slab_at + plan.slab_steps * step_floats;
  plan.shared_bytes = (plan.values_at + threads * shape.thread_values()) * static_cast<int>(sizeof(float));
  return plan;
}

/// The fewest equal panels that fit, with one lane. Resident panels are not made narrower than about a warp.
std::optional<TrajectoryPlan> widest_panels(const Device& device, const TrajectoryJob& job, bool resident) {
  const bool is_gram = job.reduction == Reduction::gram;
  const int granule = is_gram ? 4 : 1;
  const int most = is_gram ? kMostGramPanel : job.reduction == Reduction::trace ? kThreads - 1 : kWarp;
  for (int panels = std::max(pieces(job.count, most), is_gram ? 2 : 1);; ++panels) {
    const TrajectoryPlan plan = lay_out_block(job, round_up(pieces(job.count, panels), granule), 1, resident);
    if (plan.shared_bytes <= device.shared_per_block) return plan;
    if (plan.panel <= (resident ? kWarp : granule)) return std::nullopt;
  }
}

/// `step_work` is in multiply-adds, and `carried` in floats.
void slice_runs(const Device& device, int runs, int steps, std::size_t step_work, int carried,
                TrajectoryPlan& plan) {
  const std::size_t affordable = steps_of_a_launch(device, step_work);
  plan.slicing = {runs, steps, static_cast<int>(std::clamp<std::size_t>(affordable / steps, 1, runs)),
                  static_cast<int>(std::min<std::size_t>(affordable, steps))};
  plan.carried = plan.slicing.slices_of_a_run() > 1 ? carried : 0;
}

/// A warp keeps one step and the states in shared memory, and its tape in the work memory.
TrajectoryPlan plan_gradient(const Device& device, const TrajectoryJob& job) {
  const TapedStep step{job.shape};
  const int warp_bytes = (step.size() + step.states) * static_cast<int>(sizeof(float));
  if (warp_bytes > device.shared_per_block) throw Error(kTooLittleSharedMemory);
  TrajectoryPlan plan{.lanes = std::min(kThreads / kWarp, device.shared_per_block / warp_bytes),
                      .sums = step.weights() + 1,
                      .tape = (std::size_t{1} * (job.warm_up + job.longest) * step.size() + 1) / 2};
  const std::size_t affordable = device.work_bytes / kWorkShares / sizeof(double) / (plan.sums + plan.tape);
  // However long the tapes are, since a call cannot be interrupted.
  constexpr std::size_t kLeastWarps = 16;
  plan.splits = static_cast<int>(std::min<std::size_t>(
      std::max(affordable, kLeastWarps), std::min(job.segment_count, device.processors * plan.lanes)));
  plan.blocks = pieces(plan.splits, plan.lanes);
  plan.shared_bytes = plan.lanes * warp_bytes;
  plan.groups = pieces(job.segment_count, plan.splits);
  // Each multiply-add of a warp waits for its own load, so it counts as a whole block's.
  slice_runs(device, plan.groups, 2 * (job.warm_up + job.longest), std::size_t{kThreads} * step.weights(),
             plan.lanes * step.states, plan);
  return plan;
}

}  // namespace

TrajectoryPlan plan_trajectories(const Device& device, const TrajectoryJob& job) {
  if (job.reduction == Reduction::gradient) return plan_gradient(device, job);
  std::optional<TrajectoryPlan> narrow = widest_panels(device, job, /*resident=*/true);
  if (!narrow) narrow = widest_panels(device, job, /*resident=*/false);
  if (!narrow) throw Error(kTooLittleSharedMemory);

  const std::size_t affordable = device.work_bytes / kWorkShares / sizeof(double) / std::max(narrow->sums, 1);
  const int most_splits =
      std::max(static_cast<int>(std::min<std::size_t>(device.processors / narrow->parts, affordable)), 1);
  const int usual_splits = std::clamp(device.processors / kUsualJobs / narrow->parts, 1, most_splits);
  int lanes = std::min({std::max(kWarp / narrow->slots, pieces(job.segment_count, usual_splits)),
                        kThreads / narrow->slots, job.segment_count});
  TrajectoryPlan plan = lay_out_block(job, narrow->panel, lanes, narrow->resident);
  while (plan.shared_bytes > device.shared_per_block)
    plan = lay_out_block(job, narrow->panel, --lanes, narrow->resident);
  plan.splits = std::min(most_splits, pieces(job.segment_count, lanes));
  plan.blocks = plan.parts * plan.splits;
  plan.groups = pieces(job.segment_count, plan.splits * lanes);
  const int tile_work =
      job.reduction == Reduction::gram ? lanes * job.shape.outputs * kThreadTiles * kTileValues : 0;
  slice_runs(device, plan.groups * (job.reduction == Reduction::trace ? plan.panels : 1),
             job.warm_up + job.longest, std::size_t{kThreads} * (job.shape.weights() + tile_work),
             lanes * plan.slots * job.shape.thread_values(), plan);
  return plan;
}

}  // namespace credence::detail::gpu
