#include "kernels/cuda/plan.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace credence::detail::gpu {
namespace {

constexpr int kMostTileRows = 256;
/// Regenerating a weight takes about as many instructions as using it on this many rows.
constexpr int kDrawCost = 48;
constexpr int kLoadCost = 12;  ///< the same for a weight that is only loaded
/// A block that has a processor to itself leaves it idle at each barrier.
constexpr double kLoneBlockCost = 1.3;
/// Shared memory that the driver keeps for each block.
constexpr int kReservedShared = 1024;

/// Floats for weights and for inputs to stream through.
struct Streams {
  int weights;
  int inputs;
};
/// Holds a 64 × 64 layer whole, and leaves room for two blocks of 256 rows on an H100's processor.
constexpr Streams kRoomyStreams{4480, 6144};
/// Leaves room for the widest network in the 64 KB of sm_75.
constexpr Streams kTightStreams{2176, 1024};

/// Sets each `units_at`, and gives the floats that units need. A layer that takes one pass has all its
/// results in registers before it stores any, and so overwrites its input. Any other goes to the far end of
/// the space.
int place_units(const Network& network, TilePlan& plan) {
  const int last = network.depth;
  const auto height = [&](int l) {
    return network.layers[l].units + (l == last ? network.scale_layer().units : 0);
  };
  const auto in_place = [&](int l) {
    const bool input_is_read_again = l == last && network.scale_layer().previous > 0;
    return l == 0 || (network.layers[l].units <= plan.pass_units && !input_is_read_again);
  };
  int space = 0;
  for (int l = 0; l <= last; ++l) space = std::max(space, height(l) + (in_place(l) ? 0 : height(l - 1)));
  bool far_end = false;
  for (int l = 0; l <= last; ++l) {
    if (!in_place(l)) far_end = !far_end;
    plan.layers[l].units_at = (far_end ? space - height(l) : 0) * plan.pitch;
  }
  plan.layers[last + 1].units_at = plan.layers[last].units_at + network.outputs * plan.pitch;
  return space * plan.pitch;
}

/// Completes a layer's plan, with up to `most_floats` of its weights in a tile, and gives how many that is.
int plan_layer(const Network& network, int l, int most_floats, TilePlan& plan) {
  LayerPlan& layer = plan.layers[l];
  const int width = std::min(network.layers[l].units, plan.pass_units);
  if (width == 0) return 0;
  layer.hidden = hidden_inputs(network, l);
  if (layer.hidden > 0) layer.hidden_at = plan.layers[layer_before(network, l)].units_at;
  layer.thread_units =
      std::max(2, static_cast<int>(std::bit_ceil<unsigned>(pieces(width, plan.pass_units / kThreadUnits))));
  // Tensor cores read a whole warp's units, on 4 rows at once. Spare floats keep those rows from starting
  // in one bank.
  layer.weight_pitch = plan.tf32 ? round_up(width, 4 * kThreadUnits) + 4 : round_up(width, kThreadUnits);
  layer.depth = std::min(network.layers[l].fan_in() + 1, most_floats / layer.weight_pitch);
  return layer.depth * layer.weight_pitch;
}

TilePlan lay_out_tile(const Network& network, int rows, Variant variant, Streams streams) {
  const bool tf32 = variant == Variant::drawn_tf32;
  const int thread_rows = variant != Variant::loaded && rows >= kLargeTile ? 8 : 4;
  // Tensor cores read 4 units' rows at once, which 8 spare floats keep in different banks.
  TilePlan plan{.tf32 = tf32, .rows = rows, .thread_rows = thread_rows, .pitch = rows + (tf32 ? 8 : 0)};
  plan.pass_units = kThreads * thread_rows / rows * kThreadUnits;
  plan.inputs_at = place_units(network, plan);
  plan.staged_inputs = std::min(network.inputs, streams.inputs / rows);
  plan.weights_at = plan.inputs_at + plan.staged_inputs * plan.pitch;
  plan.tile_floats = 2 * kThreads / kWarp;  // at the end it holds a double for each warp
  for (int l = 0; l < network.layer_count(); ++l)
    plan.tile_floats = std::max(plan.tile_floats, plan_layer(network, l, streams.weights, plan));
  plan.shared_bytes = (plan.weights_at + (tf32 ? 2 : 1) * plan.tile_floats) * static_cast<int>(sizeof(float));
  return plan;
}

/// In proportion to the time that the busiest processor takes.
double tile_cost(const Device& device, const TilePlan& plan, int models, int rows, int weight_cost) {
  const double rounds = std::ceil(static_cast<double>(models) * pieces(rows, plan.rows) / device.processors);
  const bool alone = rounds == 1 || 2 * (plan.shared_bytes + kReservedShared) > device.shared_per_processor;
  return rounds * (plan.rows + weight_cost) * (alone ? kLoneBlockCost : 1);
}

}  // namespace

std::optional<TilePlan> plan_tiles(const Device& device, const Network& network, int models, int rows,
                                   Variant variant) {
  const bool loaded = variant == Variant::loaded;
  const int least_rows = variant == Variant::drawn_tf32 ? kLargeTile : 4;
  const int most_rows = loaded ? kMostTileRows / 2 : kMostTileRows;
  const auto cost = [&](const TilePlan& plan) {
    return tile_cost(device, plan, models, rows, loaded ? kLoadCost : kDrawCost);
  };
  std::optional<TilePlan> best;
  for (const Streams streams : {kRoomyStreams, kTightStreams}) {
    for (int tile_rows = least_rows; tile_rows <= most_rows; tile_rows *= 2) {
      const TilePlan plan = lay_out_tile(network, tile_rows, variant, streams);
      if (plan.shared_bytes > device.shared_per_block) continue;
      if (!best || cost(plan) < cost(*best)) best = plan;
      if (tile_rows >= rows) break;
    }
    if (best) break;
  }
  return best;
}

int splits_to_fill(const Device& device, std::size_t blocks, int items, int blocks_per_processor) {
  const std::size_t wanted = static_cast<std::size_t>(device.processors) * blocks_per_processor;
  return static_cast<int>(std::clamp<std::size_t>(wanted / blocks, 1, std::max(items, 1)));
}

std::size_t steps_of_a_launch(const Device& device, std::size_t step_work) {
  constexpr std::size_t kLeastStepWork = std::size_t{1} << 16;  // stands for a step's barriers and its loads
  return std::max<std::size_t>(device.launch_work / (step_work + kLeastStepWork), 1);
}

ChunkPlan plan_chunks(const Device& device, int rows, int particles, std::size_t row_floats,
                      std::size_t evaluation_floats) {
  const std::size_t budget = device.work_bytes / sizeof(float);
  const auto rows_with = [&](std::size_t count) {
    return budget / (row_floats + count * evaluation_floats + 1);
  };
  // All particles at once, unless that leaves too few rows to repay the drawing of θ.
  const std::size_t fitting =
      std::max(rows_with(particles), std::min<std::size_t>(rows_with(2), kMostTileRows));
  const std::size_t most =
      std::clamp<std::size_t>(std::bit_ceil(static_cast<unsigned>(rows)), kSquare, limits::kBatch);
  const std::size_t chunk_rows = std::clamp<std::size_t>(std::bit_floor(fitting), kSquare, most);
  if (evaluation_floats == 0) return {static_cast<int>(chunk_rows), particles};
  const std::size_t spare = budget / chunk_rows - std::min(budget / chunk_rows, row_floats);
  const std::size_t pairs = std::clamp<std::size_t>(spare / evaluation_floats / 2, 1, particles / 2);
  return {static_cast<int>(chunk_rows), static_cast<int>(2 * pairs)};
}

}  // namespace credence::detail::gpu
