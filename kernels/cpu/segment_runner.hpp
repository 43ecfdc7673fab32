#pragma once

#include <span>
#include <vector>

#include "kernels/cpu/floats.hpp"
#include "kernels/cpu/simd/trajectory.hpp"
#include "kernels/trajectory.hpp"

namespace credence::detail::cpu {

/// A simulation with its particles laid out in panels. The threads only read it.
struct PanelledSimulation {
  const TrajectorySimd& simd;
  const Simulation& simulation;
  const float* rows;     ///< the stored rows
  const float* weights;  ///< panels × θ × lanes
  int panels;
  const StateRange* ranges;  ///< by row of M
  float safe_feature;        ///< see Advance
};

/// One thread's work space for running every panel over a group of segments, a tile of steps at a time.
class alignas(64) SegmentRunner {
 public:
  /// Cells in a tile, unless one step has more. Three panels of them fit in half of a 32 KB first cache.
  static constexpr int kTileCells = 192;

  /// A value of a tile: which output of which scored row of which segment of the group.
  struct Slot {
    int segment;
    std::size_t step;
    int output;
    int place;     ///< among the vectors of `outputs`
    float logged;  ///< NaN if it was not
  };

  /// `segments` is 1 or kGroupSegments of them. Runs their warm-up.
  void begin(const PanelledSimulation& job, std::span<const Segment> segments);
  /// Moves to the next tile, if there is one. Then `run` must be called for every panel.
  bool next_tile();
  [[nodiscard]] std::span<const Slot> slots() const { return slots_; }
  /// A panel's outputs over the tile, valid until the next call.
  const float* run(int panel);

 private:
  void point_to_rows(std::size_t first, int steps);
  void encode(int segment);
  float* states_of(int panel);
  void advance(int panel, bool warms_up);

  const PanelledSimulation* job_ = nullptr;
  std::span<const Segment> segments_;
  std::size_t done_ = 0;  ///< scored steps before the next tile
  int steps_ = 0;
  std::vector<const float*> rows_;
  std::vector<Slot> slots_;
  Floats states_, scratch_, outputs_;
};

}  // namespace credence::detail::cpu
