#pragma once

#include <cstddef>

#include "kernels/cuda/plan.hpp"
#include "kernels/trajectory.hpp"

// The trajectory kernels, as the host sees them. One launch serves many jobs, whatever their shapes. A block
// simulates some particles of one job, and reduces their outputs in its shared memory as it goes.
namespace credence::detail::gpu {

/// Which call of TrajectoryBackend a job is.
enum class Reduction : int { squared_errors, gram, trace, gradient };

/// θ as a thread reads it, in quads of four floats with zeros for padding. A quad of W is one feature of four
/// hidden units, a quad of M is four terms of one result, and L and E follow as they are.
struct PackedShape : StateSpace {
  [[nodiscard]] CREDENCE_HD int hidden_quads() const { return pieces(hidden, 4); }
  [[nodiscard]] CREDENCE_HD int term_quads() const { return pieces(terms(), 4); }
  [[nodiscard]] CREDENCE_HD int readout_quad() const { return hidden_quads() * features(); }
  [[nodiscard]] CREDENCE_HD int observer_quad() const { return readout_quad() + results() * term_quads(); }
  /// Odd, so that the same quad of neighbouring particles lies in different banks.
  [[nodiscard]] CREDENCE_HD int quads() const {
    return (observer_quad() + pieces(2 * states * outputs, 4)) | 1;
  }

  /// A thread's own values are its terms, with room for the padded units; its results; and its angles.
  [[nodiscard]] CREDENCE_HD int padded_terms() const { return round_up(features(), 4) + 4 * hidden_quads(); }
  /// Odd, for the same reason.
  [[nodiscard]] CREDENCE_HD int thread_values() const { return (padded_terms() + results() + angles) | 1; }
};

/// What a gradient keeps of one step, in floats: its terms; y − ŷ, or 0 where y is missing; and the loss's
/// derivatives by the units' sums, by the results, and by the observer's move of each state.
struct TapedStep : StateSpace {
  [[nodiscard]] CREDENCE_HD int innovations() const { return terms(); }
  [[nodiscard]] CREDENCE_HD int by_unit() const { return innovations() + outputs; }
  [[nodiscard]] CREDENCE_HD int by_result() const { return by_unit() + hidden; }
  [[nodiscard]] CREDENCE_HD int by_correction() const { return by_result() + results(); }
  [[nodiscard]] CREDENCE_HD int size() const { return by_correction() + states; }
};

/// The Gram matrix is formed in tiles of 4 × 4, on and above its diagonal.
inline constexpr int kTileValues = 16;
/// Tiles that a thread keeps in registers.
inline constexpr int kThreadTiles = 4;
/// The largest panel of which a block's registers hold the tiles of a pair.
inline constexpr int kMostGramPanel = 88;

/// The entries of a triangle with this side, its diagonal included. Entry (a, b), with a ≤ b, is number
/// triangle(b) + a.
CREDENCE_HD int triangle(int side) { return side * (side + 1) / 2; }

/// What a block does in one launch: these steps of each of these runs.
struct Slice {
  int first_run = 0, end_run = 0;
  int first_step = 0, end_step = 0;  ///< counted from the start of the warm-up

  /// Whether an earlier launch has left partial sums.
  [[nodiscard]] CREDENCE_HD bool resumes() const { return first_run > 0 || first_step > 0; }
};

/// A block's work is a number of runs, each through a group of segments and, for a gradient, back again. A
/// display's watchdog ends a long kernel, so a launch takes several whole runs or a part of one.
struct Slicing {
  int runs = 0, steps = 0;  ///< the steps are those of the longest run
  int runs_at_once = 0, steps_at_once = 0;

  [[nodiscard]] CREDENCE_HD int slices_of_a_run() const { return pieces(steps, steps_at_once); }
  [[nodiscard]] int slices() const { return pieces(runs, runs_at_once) * slices_of_a_run(); }
  /// Past the last slice, it has no runs.
  [[nodiscard]] CREDENCE_HD Slice slice(int index) const {
    const int run = index / slices_of_a_run() * runs_at_once,
              step = index % slices_of_a_run() * steps_at_once;
    return {run, runs - run < runs_at_once ? runs : run + runs_at_once, step, step + steps_at_once};
  }
};

/// How a job is cut into blocks. It depends on that job alone, so that its bits do not depend on its company.
///
/// The particles are cut into panels. A block has one panel for squared errors, a pair for the Gram matrix,
/// and each in turn for a trace. For the last two it also simulates the first particle, from which responses
/// are measured. A thread is one slot, which is a particle, in one lane, which is a segment.
///
/// A gradient has one particle. There a split is a warp, which takes segments in turn, and a block has
/// `lanes` of them.
struct TrajectoryPlan {
  int panel = 0;  ///< particles
  int panels = 0;
  int parts = 0;  ///< blocks that share a segment
  int slots = 0;
  int lanes = 0;
  int splits = 0;         ///< blocks that share a part; they take groups of `lanes` segments in turn
  bool resident = false;  ///< the weights stay in shared memory
  /// The slab holds the outputs of a few steps: steps × lanes × outputs lines, with a value for each slot.
  int slab_steps = 0;
  int slab_pitch = 0;
  /// In floats, from the start of shared memory, where the job itself lies.
  int sums_at = 0, weights_at = 0, slab_at = 0, values_at = 0;
  int shared_bytes = 0;
  /// Doubles in the result: count × outputs, the Gram matrix's tiles, none, or the gradient and the loss.
  int sums = 0;
  int blocks = 0;
  std::size_t tape = 0;  ///< of a gradient: doubles' worth of memory for each split
  int groups = 0;        ///< of segments, that a split takes in turn
  Slicing slicing;
  int carried = 0;  ///< floats that a block leaves for the next launch, if runs are cut

  [[nodiscard]] std::size_t work_doubles() const { return splits * (sums + tape); }
};

/// Every pointer is to device memory.
struct TrajectoryJob {
  Reduction reduction = Reduction::squared_errors;
  PackedShape shape;
  int warm_up = 0;
  int observed_rows = 0;  ///< of those that are scored
  int count = 0;          ///< particles
  int segment_count = 0;
  int longest = 0;      ///< scored rows of a segment
  int first_block = 0;  ///< in the batch
  TrajectoryPlan plan;
  const float* rows = nullptr;
  /// In quads: count × quads if they are to be resident, and otherwise quads × count, which coalesces the
  /// reads. For a gradient: θ as it is, and then its transposed_weights().
  const float* weights = nullptr;
  const Segment* segments = nullptr;
  const float* output_weights = nullptr;     ///< for the Gram matrix and the gradient
  const std::size_t* rows_before = nullptr;  ///< for a trace: the scored rows before each segment
  double* partial = nullptr;                 ///< splits × sums, and then the tapes
  double* sums = nullptr;
  float* outputs = nullptr;  ///< for a trace, as is the next
  float* spread = nullptr;
};

/// What a block that runs forwards keeps at the start of its shared memory, which spares it the registers.
struct BlockTask {
  TrajectoryJob job;
  int block = 0;  ///< in its job
  Slice slice;
  int run = 0;
  float* carried = nullptr;
};

/// Of a job whose sizes are set, with at least one particle and one segment.
TrajectoryPlan plan_trajectories(const Device& device, const TrajectoryJob& job);

/// One slice of some successive blocks of a batch.
struct TrajectoryLaunch {
  const TrajectoryJob* jobs = nullptr;
  const int* job_of_block = nullptr;
  int shared_bytes = 0;  ///< the most that any plan needs
  int first_block = 0, blocks = 0;
  int slice = 0;
  float* carried = nullptr;  ///< blocks × carried_pitch
  int carried_pitch = 0;
};

/// Runs each block on its job, up to the partial sums.
void simulate_jobs(const Device& device, const TrajectoryLaunch& part);

/// The same for gradients.
void differentiate_jobs(const Device& device, const TrajectoryLaunch& part);

/// Adds up each job's partial sums, in order. `most_sums` is the most that any has.
void sum_jobs(const Device& device, const TrajectoryJob* jobs, int job_count, int most_sums);

}  // namespace credence::detail::gpu
