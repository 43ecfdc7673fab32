// One kernel for every kind of trajectory job that only runs forwards, so that the jobs of a batch run side
// by side: a long segment is bound by latency, and leaves most of the card to the others.
#include <type_traits>

#include "kernels/cuda/reducers.cuh"
#include "kernels/cuda/state_space.cuh"

namespace credence::detail::gpu {
namespace {

/// A warp copies one particle at a time.
CREDENCE_DEVICE void stage_weights(Pair panels) {
  const TrajectoryJob& job = block_job();
  const int floats = 4 * job.shape.quads();
#pragma unroll 1
  for (int slot = thread_index() / kWarp; slot < job.plan.slots; slot += kThreads / kWarp) {
    const float* const from = job.weights + static_cast<std::size_t>(particle_in(slot, panels)) * floats;
    float* const to = shared_floats() + job.plan.weights_at + slot * floats;
#pragma unroll 1
    for (int at = thread_index() % kWarp * 4; at < floats; at += 4 * kWarp) copy_quad(to + at, from + at);
  }
  finish_copies();
  __syncthreads();
}

/// Between a thread's own values and the memory in which they last from one launch to the next.
CREDENCE_DEVICE void carry_values(bool saves) {
  const TrajectoryJob& job = block_job();
  const int count = job.shape.thread_values(), threads = job.plan.lanes * job.plan.slots;
  float* const values = shared_floats() + job.plan.values_at + thread_index() * count;
#pragma unroll 1
  for (int k = 0; k < count; ++k) {
    float& kept = block_task().carried[k * threads + thread_index()];
    (saves ? kept : values[k]) = saves ? values[k] : kept;
  }
}

/// Runs the lanes' segments through the slice's steps or to the end of the longest, and hands over each slab.
template <bool kResident, typename Reducer>
CREDENCE_DEVICE void simulate_group(Slab slab, Reducer& reducer) {
  const TrajectoryJob& job = block_job();
  const Slice& slice = block_task().slice;
  int longest = 0;
#pragma unroll 1
  for (int lane = 0; lane < job.plan.lanes; ++lane)
    longest = max(longest, static_cast<int>(slab.segment(lane).rows));
  longest = min(longest, slice.end_step - job.warm_up);

  const int lane = own_lane(), slot = own_slot();
  const Segment segment = slab.segment(lane);
  const int end = segment.rows > 0 ? static_cast<int>(segment.rows) : -job.warm_up;
  const float* const weights = kResident
                                   ? shared_floats() + job.plan.weights_at + slot * 4 * job.shape.quads()
                                   : job.weights + 4 * particle_in(slot, Reducer::panels(slab.pass));
  const int owner = lane < job.plan.lanes ? thread_index() : 0;
  // The Gram matrix's tiles take half of the registers.
  using Shape = std::conditional_t<std::is_same_v<Reducer, GramTiles>, const PackedShape&, PackedShape>;
  const SegmentThread<kResident, Shape> thread(
      job.shape, weights, job.count,
      shared_floats() + job.plan.values_at + owner * job.shape.thread_values());
  const float* row = job.rows + (std::size_t{segment.first} + slice.first_step) * job.shape.row_size();
  if (segment.rows > 0 && slice.first_step == 0) thread.encode(row, job.warm_up);
  if (segment.rows > 0 && slice.first_step > 0) carry_values(/*saves=*/false);
#pragma unroll 1
  for (int step = slice.first_step - job.warm_up; step < longest; ++step) {
    if (step < end) {
      thread.step(row, step, job.observed_rows);
      row += job.shape.row_size();
#pragma unroll 1
      for (int j = 0; step >= 0 && j < job.shape.outputs; ++j)
        Slab::line(slab.steps, lane, j)[slot] = thread.output(j);
    }
    if (step < 0 || (++slab.steps < job.plan.slab_steps && step + 1 < longest)) continue;
    __syncthreads();
    slab.first_step = step + 1 - slab.steps;
    reducer.take(slab);
    slab.steps = 0;
    __syncthreads();
  }
  if (end > longest) carry_values(/*saves=*/true);
}

template <bool kResident, typename Reducer>
CREDENCE_DEVICE void simulate_block() {
  BlockTask& task = block_task();
  const TrajectoryJob& job = task.job;
  Reducer reducer;
#pragma unroll 1
  while (task.run < task.slice.end_run) {
    const int pass = task.run / job.plan.groups, group = task.run % job.plan.groups;
    if (kResident && (group == 0 || task.run == task.slice.first_run)) stage_weights(Reducer::panels(pass));
    simulate_group<kResident>({pass, (group * job.plan.splits + own_split()) * job.plan.lanes, 0, 0},
                              reducer);
    __syncthreads();
    if (thread_index() == 0) ++task.run;
    __syncthreads();
  }
  reducer.finish();
}

template <bool kResident>
CREDENCE_DEVICE void simulate_any() {
  switch (block_job().reduction) {
    case Reduction::squared_errors:
      return simulate_block<kResident, SquaredErrors>();
    case Reduction::gram:
      return simulate_block<kResident, GramTiles>();
    case Reduction::trace:
      return simulate_block<kResident, Spreads>();
    case Reduction::gradient:  // has a kernel of its own
      return;
  }
}

__global__ void __launch_bounds__(kThreads, 2)
    simulate_kernel(const __grid_constant__ TrajectoryLaunch part) {
  BlockTask& task = block_task();
  if (thread_index() == 0) {
    const int block = part.first_block + static_cast<int>(blockIdx.x);
    task.job = part.jobs[part.job_of_block[block]];
    task.block = block - task.job.first_block;
    task.slice = task.job.plan.slicing.slice(part.slice);
    task.run = task.slice.first_run;
    task.carried = part.carried + std::size_t{blockIdx.x} * part.carried_pitch;
  }
  __syncthreads();
  if (task.slice.first_run >= task.slice.end_run) return;
  if (block_job().plan.resident) return simulate_any<true>();
  simulate_any<false>();
}

/// The grid is sums × jobs.
__global__ void __launch_bounds__(kThreads) sum_jobs_kernel(const TrajectoryJob* jobs) {
  const TrajectoryJob& job = jobs[blockIdx.y];
  const int index = static_cast<int>(blockIdx.x) * kThreads + thread_index();
  if (index >= job.plan.sums) return;
  double sum = 0;
#pragma unroll 4
  for (int split = 0; split < job.plan.splits; ++split)
    sum += job.partial[static_cast<std::size_t>(split) * job.plan.sums + index];
  job.sums[index] = sum;
}

}  // namespace

void simulate_jobs(const Device& device, const TrajectoryLaunch& part) {
  launch(device, simulate_kernel, dim3(part.blocks), part.shared_bytes, part);
}

void sum_jobs(const Device& device, const TrajectoryJob* jobs, int job_count, int most_sums) {
  if (most_sums > 0) launch(device, sum_jobs_kernel, dim3(pieces(most_sums, kThreads), job_count), 0, jobs);
}

}  // namespace credence::detail::gpu
