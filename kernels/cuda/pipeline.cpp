#include "kernels/cuda/pipeline.hpp"

#include <algorithm>

#include "kernels/common/require.hpp"

namespace credence::detail::gpu {
namespace {

/// Many waves of blocks, so that the last and partial one costs little.
constexpr int kEvaluationBlocksPerProcessor = 32;
constexpr int kEntropyBlocksPerProcessor = 8;
constexpr int kRolloutBlocksPerProcessor = 2;

std::size_t all_particles(const Models& models) {
  return static_cast<std::size_t>(models.components) * models.count;
}

Trace trace_layout(const Network& network, bool pathwise) {
  Trace trace{.pathwise = pathwise};
  for (int l = 0; l < kLayers; ++l) trace.first_unit[l + 1] = trace.first_unit[l] + network.layers[l].units;
  return trace;
}

/// Of one (particle, row).
std::size_t trace_floats(const Network& network, const Trace& trace) {
  const std::size_t units = trace.first_unit[kLayers];
  return trace.pathwise ? 2 * units : 3 * units + network.outputs + 1;
}

/// Calls visit(chunk) for each run of particles, of the length that `chunk` has.
template <typename Visit>
void for_each_run(Chunk chunk, Visit visit) {
  const int length = chunk.particles;
  for (; chunk.first_particle < chunk.models.count; chunk.first_particle += length) {
    chunk.particles = std::min(length, chunk.models.count - chunk.first_particle);
    visit(chunk);
  }
}

}  // namespace

Pipeline::Pipeline(const Device& device, const Network& network, bool tf32)
    : device_(device), network_(network), tf32_(tf32) {
  if (!tf32) return;
  const int architecture = kernel_architecture();
  require(architecture >= 80,
          "tf32 needs a GPU and a build of sm_80 or later; the kernels here are for sm_{}", architecture);
  require(plan_tiles(device, network, 1, 1, Variant::drawn_tf32).has_value(),
          "tf32 needs {} rows of this network's widest layers in shared memory, and this GPU has too little: "
          "leave tf32 off, or use narrower layers",
          kLargeTile);
}

Chunk Pipeline::chunk_of(const Job& job) const {
  return {.network = network_, .models = job.models, .head = job.head, .particles = job.models.count};
}

TilePlan Pipeline::tiles_for(const Job& job, int particles, int rows) const {
  const Variant variant = job.models.sd == nullptr ? Variant::loaded
                          : tf32_                  ? Variant::drawn_tf32
                                                   : Variant::drawn;
  const auto plan = plan_tiles(device_, network_, job.models.components * particles, rows, variant);
  if (!plan) throw Error("this GPU has too little shared memory for the network");
  return *plan;
}

ChunkPlan Pipeline::chunks_for(const Job& job, std::size_t evaluation_floats, std::size_t row_floats) const {
  const std::size_t components = job.models.components;
  return plan_chunks(device_, job.rows.size, job.models.count, components * (job.rows.columns() + row_floats),
                     components * evaluation_floats);
}

Pipeline::Gathered Pipeline::gather(const Job& job, ChunkPlan chunks, int first_row, int granule) {
  const int count = std::min(chunks.rows, job.rows.size - first_row);
  const TilePlan plan = tiles_for(job, chunks.particles, round_up(count, granule));
  Chunk chunk = chunk_of(job);
  chunk.particles = chunks.particles;
  chunk.column_count = job.rows.columns();
  chunk.pitch = round_up(count, std::max(granule, plan.rows));
  // Never empty, so that kernels have a pointer to offset even without inputs.
  auto* columns = columns_.reserve<float>(static_cast<std::size_t>(job.models.components) *
                                          std::max(chunk.column_count, 1) * chunk.pitch);
  gather_columns(device_, job.rows, job.models.components, first_row, count, chunk.pitch, columns);
  chunk.columns = columns;
  return {chunk, plan, count};
}

int Pipeline::evaluation_splits(const Gathered& rows) const {
  return splits_to_fill(device_,
                        static_cast<std::size_t>(rows.chunk.models.components) * rows.chunk.particles,
                        rows.chunk.pitch / rows.plan.rows, kEvaluationBlocksPerProcessor);
}

void Pipeline::log_likelihood(const Job& job, double* w) {
  const ChunkPlan chunks = chunks_for(job);
  const std::size_t particles = all_particles(job.models);
  for (int first = 0; first < job.rows.size; first += chunks.rows) {
    const Gathered rows = gather(job, chunks, first, 1);
    const int splits = evaluation_splits(rows);
    auto* partial = partial_w_.reserve<double>(splits * particles);
    evaluate(device_, rows.chunk, rows.plan, splits, partial);
    sum_slabs(device_, {.slabs = splits, .count = particles, .add = first > 0}, partial, w);
  }
}

void Pipeline::gradient(Estimator estimator, const Job& job, const Entropy& entropy, double* mean_w,
                        float* gradient) {
  auto* w = w_.reserve<double>(all_particles(job.models));
  PartialGradient partial;
  if (estimator == Estimator::per_unit || estimator == Estimator::pathwise ||
      estimator == Estimator::tangent) {
    partial = estimator == Estimator::tangent ? tangent_gradient(job, w)
                                              : traced_gradient(estimator == Estimator::pathwise, job, w);
    apply_baselines(device_, estimator, job.models, w, nullptr, nullptr, nullptr, mean_w);
  } else {
    partial = score_gradient(estimator, job, entropy, w, mean_w);
  }
  const std::size_t count = std::size_t{2} * job.models.components * network_.weights;
  sum_slabs(device_, {.slabs = partial.splits, .count = count, .scale = 1.0 / job.models.count},
            partial.values, gradient);
}

PartialGradient Pipeline::reserve_partial_gradient(int components, int splits) {
  return {partial_gradient_.reserve<float>(std::size_t{2} * splits * components * network_.weights), splits};
}

PartialGradient Pipeline::score_gradient(Estimator estimator, const Job& job, const Entropy& entropy,
                                         double* w, double* mean_w) {
  const Models& models = job.models;
  const std::size_t particles = all_particles(models);
  log_likelihood(job, w);
  double* terms = nullptr;
  if (estimator != Estimator::antithetic && entropy.linear != nullptr) {
    const int splits = splits_to_fill(device_, particles, pieces(network_.weights, 4 * kThreads),
                                      kEntropyBlocksPerProcessor);
    terms = entropy_terms_.reserve<double>((1 + splits) * particles);
    entropy_terms(device_, models, network_.weights, entropy, splits, terms + particles);
    sum_slabs(device_, {.slabs = splits, .count = particles}, terms + particles, terms);
  }
  auto* coefficients = coefficients_.reserve<Coefficients>(particles);
  apply_baselines(device_, estimator, models, w, terms, entropy.constant, coefficients, mean_w);
  const PartialGradient partial = reserve_partial_gradient(models.components, score_splits(device_, models));
  accumulate_scores(device_, models, network_.weights, coefficients, partial);
  return partial;
}

Trace Pipeline::reserve_trace(Trace trace, int components, ChunkPlan chunks) {
  const std::size_t rows = static_cast<std::size_t>(components) * chunks.rows;
  const std::size_t evaluations = rows * chunks.particles;
  const std::size_t units = evaluations * trace.first_unit[kLayers];
  const std::size_t scores = network_.outputs + 1;
  trace.h = trace_.reserve<float>(evaluations * trace_floats(network_, trace) + rows * scores);
  trace.by_mean = trace.h + units;
  if (trace.pathwise) return trace;
  trace.by_log_sd = trace.by_mean + units;
  trace.log_likelihood = trace.by_log_sd + units;
  trace.baseline = trace.log_likelihood + evaluations * scores;
  return trace;
}

void Pipeline::find_baselines(Gathered rows, int splits, double* partial_w) {
  if (rows.chunk.particles < rows.chunk.models.count) rows.chunk.trace.h = nullptr;  // it would not last
  for_each_run(rows.chunk, [&](const Chunk& chunk) {
    evaluate(device_, chunk, rows.plan, splits, partial_w);
    sum_slabs(device_,
              {.slabs = chunk.particles,
               .count = static_cast<std::size_t>(network_.outputs + 1) * chunk.pitch,
               .groups = chunk.models.components,
               .scale = 1.0 / chunk.models.count,
               .add = chunk.first_particle > 0},
              chunk.trace.log_likelihood, chunk.trace.baseline);
  });
}

PartialGradient Pipeline::traced_gradient(bool pathwise, const Job& job, double* w) {
  const int components = job.models.components;
  const std::size_t particles = all_particles(job.models);
  const Trace layout = trace_layout(network_, pathwise);
  const ChunkPlan chunks = chunks_for(job, trace_floats(network_, layout), network_.outputs + 1);
  const Trace trace = reserve_trace(layout, components, chunks);
  const PartialGradient partial =
      reserve_partial_gradient(components, outer_splits(device_, network_, components, chunks));
  for (int first = 0; first < job.rows.size; first += chunks.rows) {
    Gathered rows = gather(job, chunks, first, kSquare);
    rows.chunk.trace = trace;
    const int splits = evaluation_splits(rows);
    auto* partial_w = partial_w_.reserve<double>(splits * particles);
    if (!pathwise) find_baselines(rows, splits, partial_w);
    // Baselines need every particle. If all fit at once, finding them has left the trace in place.
    const bool is_traced = !pathwise && chunks.particles == job.models.count;
    for_each_run(rows.chunk, [&](const Chunk& chunk) {
      if (!is_traced) evaluate(device_, chunk, rows.plan, splits, partial_w);
      (pathwise ? back_propagate : score_units)(device_, chunk);
      accumulate_outer(device_, chunk, partial, first > 0 || chunk.first_particle > 0);
    });
    sum_slabs(device_, {.slabs = splits, .count = particles, .add = first > 0}, partial_w, w);
  }
  return partial;
}

PartialGradient Pipeline::tangent_gradient(const Job& job, double* w) {
  const int components = job.models.components;
  const std::size_t particles = all_particles(job.models);
  Trace trace = trace_layout(network_, false);
  Trace of_mean = trace;
  const std::size_t units = trace.first_unit[kLayers];
  const std::size_t mean_floats = 2 * units + network_.outputs + 1;
  const ChunkPlan chunks = chunks_for(job, 3 * units, mean_floats);
  const std::size_t rows = static_cast<std::size_t>(components) * chunks.rows;
  const std::size_t unit_floats = rows * chunks.particles * units;
  trace.h = trace_.reserve<float>(3 * unit_floats + rows * mean_floats);
  trace.by_mean = trace.h + unit_floats;
  trace.by_log_sd = trace.by_mean + unit_floats;
  of_mean.h = trace.by_log_sd + unit_floats;
  of_mean.by_mean = of_mean.h + rows * units;
  of_mean.log_likelihood = of_mean.by_mean + rows * units;

  const PartialGradient partial =
      reserve_partial_gradient(components, outer_splits(device_, network_, components, chunks));
  for (int first = 0; first < job.rows.size; first += chunks.rows) {
    Chunk gathered = gather(job, chunks, first, kSquare).chunk;
    gathered.trace = trace;
    Chunk at_mean = gathered;
    at_mean.particles = 1;
    at_mean.trace = of_mean;
    if (network_.depth > 0) linearize_mean(device_, at_mean);
    const int splits = gathered.pitch / kSquare;
    auto* partial_w = partial_w_.reserve<double>(splits * particles);
    for_each_run(gathered, [&](const Chunk& chunk) {
      score_tangent(device_, chunk, at_mean, job.rows.first + first, partial_w);
      accumulate_outer(device_, chunk, partial, first > 0 || chunk.first_particle > 0);
    });
    sum_slabs(device_, {.slabs = splits, .count = particles, .add = first > 0}, partial_w, w);
  }
  return partial;
}

void Pipeline::predict(const Job& job, float* units) {
  const ChunkPlan chunks = chunks_for(job);
  for (int first = 0; first < job.rows.size; first += chunks.rows) {
    const Gathered rows = gather(job, chunks, first, 1);
    predict_units(device_, rows.chunk, rows.plan, rows.count, job.rows.size, units + first);
  }
}

void Pipeline::rollout(const Job& job, Rollout rollout) {
  const TilePlan plan = tiles_for(job, job.models.count, rollout.candidates);
  const std::size_t block_floats = static_cast<std::size_t>(rollout.slots + network_.inputs) * plan.rows;
  const int items = job.models.count * pieces(rollout.candidates, plan.rows);
  const std::size_t blocks =
      std::min({static_cast<std::size_t>(items),
                static_cast<std::size_t>(device_.processors) * kRolloutBlocksPerProcessor,
                device_.work_bytes / sizeof(float) / (block_floats + 1) + 1});
  rollout.scratch = rollout_scratch_.reserve<float>(blocks * block_floats);
  // In each launch a block takes the steps of several items, or a part of one's.
  const std::size_t steps =
                        steps_of_a_launch(device_, static_cast<std::size_t>(network_.weights) * plan.rows),
                    horizon = rollout.horizon;
  const std::size_t items_at_once = blocks * std::max<std::size_t>(steps / horizon, 1);
  for (rollout.end_item = 0; rollout.end_item < items;) {
    rollout.first_item = rollout.end_item;
    rollout.end_item = static_cast<int>(std::min<std::size_t>(rollout.first_item + items_at_once, items));
    for (rollout.end_step = 0; rollout.end_step < rollout.horizon;) {
      rollout.first_step = rollout.end_step;
      rollout.end_step = static_cast<int>(std::min(rollout.first_step + steps, horizon));
      roll_out(device_, chunk_of(job), plan, rollout, static_cast<int>(blocks));
    }
  }
}

}  // namespace credence::detail::gpu
