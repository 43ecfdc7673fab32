#pragma once

#include <cstddef>
#include <numbers>
#include <span>
#include <string_view>

#include "kernels/common/state_space.hpp"

// The trajectory kernels that are compiled once for each instruction set. A lane is a particle, and a panel
// is one vector of particles: each value of a panel is `lanes` floats, aligned as a vector.
namespace credence::detail::cpu {

/// Segments that step together, so that a weight is loaded once for all of them.
inline constexpr int kGroupSegments = 4;

/// A panel holds W times this, so that a hidden unit's sum is the logarithm of e^2z to base 2.
inline constexpr double kUnitScale = 2 * std::numbers::log2e;
/// Up to this size, such a sum gives a power that a float can hold.
inline constexpr float kLargestUnitSum = 120;

/// The terms of a row of M that count: the first, those from `begin` to `end`, and all after the states. The
/// others are 0 in every particle, as most are in a linear part that is in modal form.
struct StateRange {
  int begin = 0, end = 0;
};

/// Some steps of one panel on a group of segments.
struct Advance {
  StateSpace shape;
  int segments = 0;  ///< 1 or kGroupSegments
  int steps = 0;
  bool observe = false;            ///< the observer acts
  const float* const* rows = {};   ///< steps × segments stored rows
  const float* weights = nullptr;  ///< θ × lanes, with W in the units of kUnitScale
  const StateRange* ranges = {};   ///< by row of M
  float safe_feature = 0;          ///< with no feature larger than this, no unit passes kLargestUnitSum
  float* states = nullptr;         ///< states × segments × lanes; read and written
  float* scratch = nullptr;        ///< (terms + results) × segments × lanes
  float* outputs = nullptr;        ///< steps × outputs × segments × lanes; null in the warm-up
};

/// One value of Advance::outputs that counts.
struct Cell {
  int place = 0;     ///< in vectors
  float origin = 0;  ///< what is subtracted from it
  float weight = 1;
};

struct TrajectorySimd {
  const char* name;
  int lanes;

  void (*advance)(const Advance& advance);
  /// panel[i] = weight_i · (outputs[place_i] − origin_i)
  void (*deviations)(const float* outputs, std::span<const Cell> cells, float* panel);
  /// Adds DᵀD to at least the upper triangle of `gram`. D is `cells` × `columns`, in panels that begin
  /// `stride` floats apart. `columns` is a multiple of 4 and of the lanes.
  void (*add_gram)(const float* panels, std::size_t stride, int cells, int columns, double* gram);
};

/// `instruction_set` is the name of one of available_simd().
const TrajectorySimd& trajectory_simd(std::string_view instruction_set);

}  // namespace credence::detail::cpu
