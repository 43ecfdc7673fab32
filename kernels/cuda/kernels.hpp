#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/backend.hpp"
#include "kernels/common/rollout_summary.hpp"
#include "kernels/cuda/plan.hpp"

// The kernels, as the host sees them. Every pointer is to device memory, and every launch returns at once.
namespace credence::detail::gpu {

/// Where θ comes from: drawn from μ and σ, or loaded.
struct Models {
  const float* mean = nullptr;  ///< components × stride; for loaded models, θ: count × stride
  const float* sd = nullptr;    ///< components × stride; null for loaded models
  int stride = 0;               ///< the weights, rounded up to a multiple of 4
  int components = 1;
  int count = 0;  ///< of each component
  bool paired = false;
  std::uint64_t seed = 0;
  Purpose purpose = Purpose::particles;
  const std::uint32_t* step = nullptr;  ///< on the device, since a graph's arguments are fixed
};

/// A batch, or the rows of a prediction, with each row's values together.
struct Rows {
  int size = 0;
  int inputs = 0;
  int outputs = 0;                         ///< 0 for a prediction
  const std::uint32_t* indices = nullptr;  ///< null: the stored rows in order
  const float* stored_inputs = nullptr;
  const float* stored_targets = nullptr;
  const float* targets = nullptr;  ///< optional, as in Batch
  const float* weights = nullptr;  ///< optional, as in Batch
  int first = 0;                   ///< as in Batch

  [[nodiscard]] CREDENCE_HD int columns() const { return inputs + 2 * outputs; }
};

struct Head {
  const float* known_log_scale = nullptr;  ///< outputs; for known noise
  const float* dof = nullptr;              ///< components × outputs; for Student-t
  const float* normaliser = nullptr;       ///< components × outputs
};

/// What `per-unit`, `tangent` and `pathwise` keep of each (particle, row) between kernels. An array that is
/// null is not kept. The first three are components × particles × units × pitch, over the units of all
/// layers.
struct Trace {
  float* h = nullptr;
  float* by_mean = nullptr;    ///< multiplies h in ∇μ: A u / s², ∂w/∂z, or for `tangent` their sum
  float* by_log_sd = nullptr;  ///< multiplies σ² h² in ∇log σ: A (u²/s² − 1) / s²
  /// components × particles × (outputs + 1) × pitch: each output's, then their sum
  float* log_likelihood = nullptr;
  float* baseline = nullptr;  ///< components × (outputs + 1) × pitch: the mean of that over all particles
  bool pathwise = false;
  int first_unit[kLayers + 1] = {};  ///< of each layer, and then the count
};

/// Some rows and some particles of each component: what is in flight at once.
struct Chunk {
  Network network;
  Models models;
  Head head;
  /// components × column_count × pitch: the inputs, the targets, the weights. Padding has a weight of 0.
  const float* columns = nullptr;
  int column_count = 0;
  int pitch = 0;  ///< the rows, padded to whole tiles
  int first_particle = 0;
  int particles = 0;
  Trace trace;
};

/// A Recurrence on the device.
struct Rollout {
  int candidates, horizon, slots, observed, feature_count, quaternion_count;
  const Feature* features;
  const float *output_scale, *output_shift, *start, *controls, *dt, *shocks, *most_log_scale;
  const Stops* stops;
  const int* quaternions;
  float* scratch;  ///< blocks × (slots + inputs) × the rows of a tile
  float* recorded;
  /// One launch's part. An item is a model's tile of candidates. A launch that begins after step 0 has one
  /// item for each block, whose state the launch before has left in the scratch.
  int first_item, end_item, first_step, end_step;
};

/// An EntropyTerm on the device. Its matrices have the stride of the models.
struct Entropy {
  const double* constant = nullptr;
  const float* linear = nullptr;
  const float* quadratic = nullptr;
};

/// What multiplies one stream's ε in ∇μ, and its ε² − 1 in ∇log σ.
struct Coefficients {
  float mean;
  float log_sd;
};

/// Partial sums, splits × 2 × components × weights: ∇μ and then ∇log σ, before the division by N.
struct PartialGradient {
  float* values = nullptr;
  int splits = 0;
};

/// The architecture that the running kernels were written for, such as 80. Throws Error if none can run.
int kernel_architecture();

/// Turns rows first .. first + count into Chunk::columns.
void gather_columns(const Device& device, const Rows& rows, int components, int first, int count, int pitch,
                    float* columns);

/// `partial` is splits × components × models.count: each particle's w over its share of the tiles.
void evaluate(const Device& device, const Chunk& chunk, const TilePlan& plan, int splits, double* partial);

/// Writes the chunk's `count` rows into `units`, whose rows are `units_pitch` apart.
void predict_units(const Device& device, const Chunk& chunk, const TilePlan& plan, int count, int units_pitch,
                   float* units);

void roll_out(const Device& device, const Chunk& chunk, const TilePlan& plan, const Rollout& rollout,
              int blocks);

/// `partial` is splits × components × count: each particle's entropy term, less the constant.
void entropy_terms(const Device& device, const Models& models, int weights, const Entropy& entropy,
                   int splits, double* partial);

/// Each component's mean w and, unless `coefficients` is null, those of its streams. `terms` may be null.
void apply_baselines(const Device& device, Estimator estimator, const Models& models, const double* w,
                     const double* terms, const double* constant, Coefficients* coefficients, double* mean_w);

/// Σ_i w_i ∇log q(θ_i).
int score_splits(const Device& device, const Models& models);
void accumulate_scores(const Device& device, const Models& models, int weights,
                       const Coefficients* coefficients, PartialGradient partial);

/// Fills Trace::by_mean and Trace::by_log_sd for `per-unit`.
void score_units(const Device& device, const Chunk& chunk);

/// Turns the slopes that `evaluate` left in Trace::by_mean into ∂w/∂z.
void back_propagate(const Device& device, const Chunk& chunk);

/// Runs θ = μ forwards and backwards, as the chunk's one particle: ℓ₀ to Trace::log_likelihood, and δ to
/// Trace::by_mean.
void linearize_mean(const Device& device, const Chunk& at_mean);

/// Fills Trace::h, Trace::by_mean and Trace::by_log_sd for `tangent`. `first_row` is the chunk's place in the
/// batch. `partial` is as for `evaluate`, with a split for every kSquare rows.
void score_tangent(const Device& device, const Chunk& chunk, const Chunk& at_mean, int first_row,
                   double* partial);

/// Σ h ⊗ by_mean, and its counterpart for log σ. With `add`, on top of what `partial` holds.
int outer_splits(const Device& device, const Network& network, int components, ChunkPlan chunks);
void accumulate_outer(const Device& device, const Chunk& chunk, PartialGradient partial, bool add);

/// Sums over the middle axis of groups × slabs × count, in order and in double precision.
struct Slabs {
  int slabs;
  std::size_t count;
  int groups = 1;
  double scale = 1;
  bool add = false;  ///< on top of what the result holds
};

void sum_slabs(const Device& device, const Slabs& slabs, const double* values, double* sums);
void sum_slabs(const Device& device, const Slabs& slabs, const float* values, float* sums);

void summarise_rollout(const Device& device, const RolloutReduction& reduction);
void find_quantiles(const Device& device, const RolloutQuantiles& quantiles);

}  // namespace credence::detail::gpu
