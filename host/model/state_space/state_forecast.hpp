#pragma once

#include <credence/identify.hpp>

#include <memory>
#include <span>
#include <vector>

#include "host/model/state_space/mixture.hpp"
#include "kernels/trajectory.hpp"

namespace credence::detail {

/// Plays many sequences of actions from one ModelState, on its back end. It gives what stepping a copy of the
/// state through each would, and allocates nothing once it has run with the same model and sizes.
class StateForecast {
 public:
  /// `actions` is candidates × horizon × action. Row `horizon` follows the last action, which is held through
  /// it. A `dt` of 0 is the usual step.
  void run(const ModelState& now, std::span<const double> actions, int candidates, int horizon, double dt);

  // In the data's units.
  [[nodiscard]] double median(int candidate, int row, int obs) const {
    return median_[place(candidate, row, obs)];
  }
  /// Of the model and the noise together.
  [[nodiscard]] double sd(int candidate, int row, int obs) const { return sd_[place(candidate, row, obs)]; }
  [[nodiscard]] double of_component(std::size_t component, int candidate, int row, int obs) const {
    return by_component_[component * median_.size() + place(candidate, row, obs)];
  }

 private:
  [[nodiscard]] std::size_t place(int candidate, int row, int obs) const {
    return (static_cast<std::size_t>(candidate) * rows_ + row) * width_ + obs;
  }
  void write_rows(const ModelState& now, std::span<const double> actions, int candidates, double dt);
  void start_from(const ModelState& now, const Mixture::Component& component, std::size_t first_state);
  void combine(const ModelState& now);

  std::unique_ptr<TrajectoryBackend> backend_;
  Compute compute_;
  int rows_ = 0, width_ = 0;
  std::vector<Segment> segments_;
  std::vector<float> stored_, particles_, outputs_, spreads_;
  std::vector<double> values_, variances_, noise_, median_, sd_, by_component_;
};

}  // namespace credence::detail
