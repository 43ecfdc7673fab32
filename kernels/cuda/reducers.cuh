#pragma once

#include "kernels/cuda/block.cuh"
#include "kernels/cuda/trajectories.hpp"

// What a block makes of each slab of outputs. Every thread of the block calls each of a reducer's functions:
//
//   panels(pass)    whose particles it has in that pass through its segments
//   take(slab)      between two barriers
//   finish()        after the last of a launch
namespace credence::detail::gpu {

CREDENCE_DEVICE BlockTask& block_task() { return *reinterpret_cast<BlockTask*>(shared_floats()); }
CREDENCE_DEVICE const TrajectoryJob& block_job() { return block_task().job; }

// The block's place in its job, and the thread's in the block. Threads past the last lane only reduce.
CREDENCE_DEVICE int own_part() { return block_task().block / block_job().plan.splits; }
CREDENCE_DEVICE int own_split() { return block_task().block % block_job().plan.splits; }
CREDENCE_DEVICE int own_lane() { return thread_index() / block_job().plan.slots; }
CREDENCE_DEVICE int own_slot() { return thread_index() % block_job().plan.slots; }

CREDENCE_DEVICE double* own_partial() {
  return block_job().partial + static_cast<std::size_t>(own_split()) * block_job().plan.sums;
}

struct Pair {
  int left;
  int right;
};

/// The entry of a triangle that has this number.
CREDENCE_DEVICE Pair triangle_entry(int number) {
  int right = 0;
  while (number > right) number -= ++right;
  return {number, right};
}

/// The first particle fills the slots that no other has, so their responses are exactly 0.
CREDENCE_DEVICE int particle_in(int slot, Pair panels) {
  const TrajectoryJob& job = block_job();
  const int panel = job.plan.panel;
  if (job.reduction != Reduction::squared_errors && slot == job.plan.slots - 1) return 0;
  const int particle = slot < panel ? panels.left * panel + slot : (panels.right - 1) * panel + slot;
  return particle < job.count ? particle : 0;
}

/// The outputs of a few steps of a group of segments, in shared memory.
struct Slab {
  int pass;
  int first_segment;  ///< that of the first lane
  int first_step;     ///< among the scored rows
  int steps;

  [[nodiscard]] CREDENCE_DEVICE static float* line(int index) {
    return shared_floats() + block_job().plan.slab_at + index * block_job().plan.slab_pitch;
  }
  [[nodiscard]] CREDENCE_DEVICE static float* line(int step, int lane, int output) {
    return line((step * block_job().plan.lanes + lane) * block_job().shape.outputs + output);
  }
  [[nodiscard]] CREDENCE_DEVICE int lines() const {
    return steps * block_job().plan.lanes * block_job().shape.outputs;
  }

  /// Of a lane; one without a segment has no rows.
  [[nodiscard]] CREDENCE_DEVICE Segment segment(int lane) const {
    const TrajectoryJob& job = block_job();
    const bool exists = lane < job.plan.lanes && first_segment + lane < job.segment_count;
    return exists ? job.segments[first_segment + lane] : Segment{};
  }

  /// Calls visit(line, output, logged) for each line of the thread's lane. `logged` is NaN if it is no cell.
  template <typename Visit>
  CREDENCE_DEVICE void for_own_lines(Visit visit) const {
    const TrajectoryJob& job = block_job();
    const int lane = own_lane();
    if (lane >= job.plan.lanes) return;
    const Segment own = segment(lane);
    const std::size_t first_row = std::size_t{own.first} + job.warm_up + first_step;
#pragma unroll 1
    for (int j = 0; j < job.shape.outputs; ++j) {
#pragma unroll 2
      for (int step = 0; step < steps; ++step) {
        const bool is_running = first_step + step < static_cast<int>(own.rows);
        visit(line(step, lane, j), j,
              is_running ? job.rows[(first_row + step) * job.shape.row_size() + job.shape.inputs + j] : NAN);
      }
    }
  }
};

/// Each thread keeps its own sums in shared memory, and the lanes are added at the end.
class SquaredErrors {
 public:
  CREDENCE_DEVICE SquaredErrors() {
    if (own_lane() >= block_job().plan.lanes) return;
    for (int j = 0; j < block_job().shape.outputs; ++j) sum(j, thread_index()) = 0;
  }

  CREDENCE_DEVICE static Pair panels(int /*pass*/) { return {own_part(), 0}; }

  CREDENCE_DEVICE static void take(const Slab& slab) {
    const int slot = own_slot();
    slab.for_own_lines([&](const float* line, int j, float logged) {
      if (std::isnan(logged)) return;
      const double error = line[slot] - logged;
      sum(j, thread_index()) += error * error;
    });
  }

  CREDENCE_DEVICE static void finish() {
    const TrajectoryJob& job = block_job();
    const int slot = thread_index(), particle = own_part() * job.plan.panel + slot;
    if (slot >= job.plan.slots || particle >= job.count) return;
#pragma unroll 1
    for (int j = 0; j < job.shape.outputs; ++j) {
      double& saved = own_partial()[particle * job.shape.outputs + j];
      double total = block_task().slice.resumes() ? saved : 0;
      for (int lane = 0; lane < job.plan.lanes; ++lane) total += sum(j, lane * job.plan.slots + slot);
      saved = total;
    }
  }

 private:
  CREDENCE_DEVICE static double& sum(int output, int thread) {
    const TrajectoryPlan& plan = block_job().plan;
    return reinterpret_cast<double*>(shared_floats() +
                                     plan.sums_at)[output * plan.lanes * plan.slots + thread];
  }
};

/// A block has the tiles between its two panels. Those within a panel go to the block that pairs it with the
/// next, and those of the last panel to the last block.
class GramTiles {
 public:
  static_assert(kMostGramPanel / 4 * (kMostGramPanel / 2 + 1) <= kThreadTiles * kThreads);

  CREDENCE_DEVICE GramTiles() {
#pragma unroll
    for (int t = 0; t < kThreadTiles; ++t) slots_[t] = find_tile(t * kThreads + thread_index());
  }

  CREDENCE_DEVICE static Pair panels(int /*pass*/) {
    const Pair entry = triangle_entry(own_part());
    return {entry.left, entry.right + 1};
  }

  CREDENCE_DEVICE void take(const Slab& slab) {
    if (unsaved_lines_ >= kFloatLines) save();
    form_responses(slab);
    __syncthreads();
    const int lines = slab.lines(), pitch = block_job().plan.slab_pitch;
#pragma unroll
    for (int t = 0; t < kThreadTiles; ++t) {
      if (slots_[t] == kNoTile) continue;
      const float* left = Slab::line(0) + slots_[t] % kThreads;
      const float* right = Slab::line(0) + slots_[t] / kThreads;
#pragma unroll 1
      for (int line = 0; line < lines; ++line, left += pitch, right += pitch) {
        const Quad a = load_quad(left), b = load_quad(right);
#pragma unroll
        for (int k = 0; k < kTileValues; ++k) sums_[t][k] += a.at[k / 4] * b.at[k % 4];
      }
    }
    unsaved_lines_ += lines;
  }

  CREDENCE_DEVICE void finish() { save(); }

 private:
  static constexpr unsigned kNoTile = ~0U;
  /// Products are summed in single precision over about this many lines, and those sums in double.
  static constexpr int kFloatLines = 256;

  /// The first slots of a tile's rows and of its columns, as rows + columns · kThreads.
  CREDENCE_DEVICE static unsigned find_tile(int number) {
    const TrajectoryJob& job = block_job();
    const Pair pair = panels(0);
    const int side = job.plan.panel / 4, within = triangle(side);
    Pair quads{number % side, side + number / side};
    if (number >= side * side) {
      number -= side * side;
      const int diagonals = pair.right > pair.left + 1 ? 0 : pair.right + 1 < job.plan.panels ? 1 : 2;
      if (number >= diagonals * within) return kNoTile;
      const Pair entry = triangle_entry(number % within);
      quads = {entry.left + number / within * side, entry.right + number / within * side};
    }
    return matrix_quad(4 * quads.right) < pieces(job.count, 4) ? 4 * (quads.left + quads.right * kThreads)
                                                               : kNoTile;
  }

  /// Which four rows of the whole matrix begin at a slot.
  CREDENCE_DEVICE static int matrix_quad(int slot) {
    const Pair pair = panels(0);
    const int panel = block_job().plan.panel;
    return ((slot < panel ? pair.left : pair.right - 1) * panel + slot) / 4;
  }

  /// Turns each output into its entry of D. The last slot, which has the first particle's, stays as it is.
  CREDENCE_DEVICE static void form_responses(const Slab& slab) {
    const TrajectoryJob& job = block_job();
    const int slot = own_slot(), origin = job.plan.slots - 1;
    if (slot == origin) return;
    const bool is_residual = slot == 0 && panels(0).left == 0;
    slab.for_own_lines([&](float* line, int j, float logged) {
      line[slot] = std::isnan(logged)
                       ? 0
                       : (line[slot] - (is_residual ? logged : line[origin])) * job.output_weights[j];
    });
  }

  /// Moves the sums to the block's partial ones, which no other block touches.
  CREDENCE_DEVICE void save() {
#pragma unroll
    for (int t = 0; t < kThreadTiles; ++t) {
      if (slots_[t] == kNoTile) continue;
      const int tile = triangle(matrix_quad(static_cast<int>(slots_[t] / kThreads))) +
                       matrix_quad(static_cast<int>(slots_[t] % kThreads));
      double* const saved = own_partial() + tile * kTileValues;
#pragma unroll
      for (int k = 0; k < kTileValues; ++k) {
        saved[k] = (has_saved_ ? saved[k] : 0) + sums_[t][k];
        sums_[t][k] = 0;
      }
    }
    has_saved_ = true;
    unsaved_lines_ = 0;
  }

  float sums_[kThreadTiles][kTileValues] = {};
  unsigned slots_[kThreadTiles] = {};
  int unsaved_lines_ = 0;
  bool has_saved_ = block_task().slice.resumes();
};

/// A line has the same thread in every pass, so that thread alone adds to its spread.
struct Spreads {
  CREDENCE_DEVICE static Pair panels(int pass) { return {pass, 0}; }

  CREDENCE_DEVICE static void take(const Slab& slab) {
    const TrajectoryJob& job = block_job();
    const int outputs = job.shape.outputs, panel = job.plan.panel;
#pragma unroll 1
    for (int index = thread_index(); index < slab.lines(); index += kThreads) {
      const int lane = index / outputs % job.plan.lanes,
                step = slab.first_step + index / outputs / job.plan.lanes;
      if (step >= static_cast<int>(slab.segment(lane).rows)) continue;
      const float* const line = Slab::line(index);
      const float origin = line[panel];
      float squares = 0;
      for (int slot = 0; slot < panel; ++slot) squares += (line[slot] - origin) * (line[slot] - origin);
      const std::size_t at = (job.rows_before[slab.first_segment + lane] + step) * outputs + index % outputs;
      job.outputs[at] = origin;
      job.spread[at] = (slab.pass > 0 ? job.spread[at] : 0) + squares;
    }
  }

  CREDENCE_DEVICE static void finish() {}
};

}  // namespace credence::detail::gpu
