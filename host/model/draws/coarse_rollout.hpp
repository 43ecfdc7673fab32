#pragma once

#include <credence/draws.hpp>

#include <vector>

#include "host/model/network/transform.hpp"

namespace credence::detail {

/// A model of a slow sensor was learned from steps of several logged rows. Taking one row at a time, each
/// with its share of the change, would be Euler's method on a rate that is already a mean, and would drift;
/// and the noise would average out. So such a rollout takes the model's own steps, and the rows between them
/// are interpolated.
class CoarseRollout {
 public:
  /// How many of a checked rollout's steps make one of the model's; 1 if it needs no coarser ones.
  [[nodiscard]] static int stride(const Transform& transform, const Rollout& fine);

  /// With the mean action of each `stride` steps. It is valid until the next call.
  [[nodiscard]] Rollout coarsen(const Transform& transform, const Rollout& fine, int stride);
  /// Gives `values`, laid out as Simulator::run's for the coarse rollout, a line for each step of the fine
  /// one.
  void refine(const Transform& transform, const Rollout& fine, int stride, std::span<const double> origins,
              std::vector<float>& values);

 private:
  std::vector<double> actions_, dt_;
  std::vector<int> spans_;
  std::vector<float> coarse_;
};

}  // namespace credence::detail
