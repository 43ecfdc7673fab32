#pragma once

#include <Eigen/Core>

#include <vector>

#include "host/model/draws/simulator.hpp"
#include "host/use/score/logged_rollout.hpp"

namespace credence::detail {

/// Random stretches of a log, with checkpoints along each where a rollout is held to the logged observations.
class Windows {
 public:
  /// Each starts at one of `rows`. `model` and `data` must outlive it.
  Windows(const NetworkModel& model, const ReplayBuffer& data, std::span<const std::uint32_t> rows,
          int horizon, const NoiseKey& key);

  /// Checkpoints × the predictor's models: the logged value less that of a rollout without noise. It is
  /// infinite where a rollout overflows.
  [[nodiscard]] Eigen::MatrixXd misses(Predictor& predictor);
  /// The same, of the median over the models.
  [[nodiscard]] Eigen::ArrayXd median_misses(Predictor& predictor);
  /// For each checkpoint, a robust sd of the misses of its observation at its distance from the start.
  [[nodiscard]] Eigen::ArrayXd scales(const Eigen::ArrayXd& misses) const;

  /// Steps of a model that `misses` has taken.
  [[nodiscard]] std::uint64_t evaluations() const { return evaluations_; }

 private:
  struct Checkpoint {
    int step, obs, window;
  };

  const Transform& transform_;
  const ReplayBuffer& data_;
  std::vector<std::size_t> starts_;
  LoggedRollout logged_;
  std::vector<Checkpoint> checkpoints_;  // in order of step, then observation
  Simulator simulator_;
  std::vector<double> origins_;
  std::vector<float> values_;
  std::uint64_t evaluations_ = 0;
};

}  // namespace credence::detail
