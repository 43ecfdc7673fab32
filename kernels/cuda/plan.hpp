#pragma once

#include <cstddef>
#include <optional>

#include "kernels/common/network.hpp"
#include "kernels/cuda/device.hpp"

// How work is cut to fit the card: into chunks for global memory, and into tiles for shared memory.
namespace credence::detail::gpu {

inline constexpr int kThreads = 256;  ///< of every block
inline constexpr int kWarp = 32;
inline constexpr int kLayers = limits::kHiddenLayers + 2;
/// The most units that a thread of the forward pass holds in registers.
inline constexpr int kThreadUnits = 8;
/// The fewest rows of a tile in which a thread can hold 8.
inline constexpr int kLargeTile = 64;
/// The side of the gradient kernels' tiles.
inline constexpr int kSquare = 64;

CREDENCE_HD int pieces(int count, int size) { return (count + size - 1) / size; }
CREDENCE_HD int round_up(int count, int multiple) { return pieces(count, multiple) * multiple; }

/// Of a layer's inputs, those that come from the hidden layer before it. The rest are the network's.
CREDENCE_HD int hidden_inputs(const Network& network, int l) {
  return l == 0 || network.depth == 0 ? 0 : network.layers[l].previous;
}

/// The hidden layer that layer `l` reads, if it reads one.
CREDENCE_HD int layer_before(const Network& network, int l) {
  return (l < network.depth ? l : network.depth) - 1;
}

/// Where the forward pass gets θ, and what it multiplies with.
enum class Variant { loaded, drawn, drawn_tf32 };

/// How a block takes one layer. It is worked out on the host, to save every thread the divisions.
struct LayerPlan {
  int hidden = 0;     ///< hidden_inputs
  int hidden_at = 0;  ///< where they are
  int units_at = 0;   ///< where the results go
  /// 2, 4 or 8: the fewest that cover a pass, so that a narrow layer keeps all warps busy
  int thread_units = 0;
  int weight_pitch = 0;  ///< floats between the rows of a tile of weights
  int depth = 0;         ///< such rows in a tile
};

/// A block of the forward pass takes one θ and a tile of rows through all layers. Offsets are in floats, from
/// the start of shared memory.
struct TilePlan {
  bool tf32 = false;
  int rows = 0;         ///< of a tile: a power of two, from 4 to 256
  int thread_rows = 0;  ///< 4; or 8, where drawing θ makes large tiles worth their registers
  int pitch = 0;        ///< floats between one unit's rows and the next's
  int pass_units = 0;   ///< that the block's registers hold; a wider layer takes several passes
  LayerPlan layers[kLayers];
  int inputs_at = 0;  ///< network inputs, which stream through
  int staged_inputs = 0;
  int weights_at = 0;  ///< θ, which streams through too; for TF32, two tiles
  int tile_floats = 0;
  int shared_bytes = 0;
};

/// The tile that finishes `models` × `rows` evaluations soonest. There is always one without TF32.
std::optional<TilePlan> plan_tiles(const Device& device, const Network& network, int models, int rows,
                                   Variant variant);

/// How many ways to split `items` of work, so that `blocks` blocks become enough to fill the card.
int splits_to_fill(const Device& device, std::size_t blocks, int items, int blocks_per_processor);

/// How many steps of so many multiply-adds a block may take in one launch: at least 1. A display's watchdog
/// ends a long kernel, and CUDA with it for the rest of the process.
std::size_t steps_of_a_launch(const Device& device, std::size_t step_work);

struct ChunkPlan {
  int rows = 0;  ///< a power of two, and at least kSquare
  int particles = 0;
};

/// The rows and particles to have in flight, given the floats that each row and each (particle, row) needs.
ChunkPlan plan_chunks(const Device& device, int rows, int particles, std::size_t row_floats,
                      std::size_t evaluation_floats);

}  // namespace credence::detail::gpu
