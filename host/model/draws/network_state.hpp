#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "host/model/draws/model_set.hpp"
#include "host/model/draws/network_dynamics.hpp"

namespace credence::detail {

/// The state of a fit. It moves three sets of particles on the host, since one row gives a device nothing to
/// do: the centre, under the mean of the draws; each draw without noise; and the draws again, with noise.
/// A model of a slow sensor takes its own longer steps, as in CoarseRollout, and the rows between are parts
/// of one.
class NetworkState final : public DynamicsState {
 public:
  NetworkState(const NetworkDynamics& dynamics, const DrawOptions& draws);

  [[nodiscard]] std::unique_ptr<DynamicsState> clone() const override {
    return std::make_unique<NetworkState>(*this);
  }
  void assign(const DynamicsState& other) override { *this = static_cast<const NetworkState&>(other); }
  [[nodiscard]] int draws() const override { return options_.count; }
  void estimate(const LoggedRows& rows) override;
  void update(const LoggedRows& recent) override;
  void step(std::span<const double> action, double dt, Expectation& expected) override;
  [[nodiscard]] std::span<const double> vector() const override { return std::span(particles_).first(size_); }
  [[nodiscard]] std::optional<LocalMap> local_map(std::span<const double> action, double dt,
                                                  std::optional<int> draw) const override;
  bool forecast(const Plans& plans, Forecast& forecast) const override;

  /// Puts every particle at this observation and history.
  void place(const Question& question);
  /// Where the model's last step began, with the centre's values where none were measured. That is
  /// `rows_since()` before the state's own row: 1, unless the sensor is slow.
  [[nodiscard]] int rows_since() const { return last_rows_; }
  [[nodiscard]] Question last_row() const { return question_of(last_, mean_action_); }

 private:
  [[nodiscard]] const NetworkModel& model() const { return dynamics_->networks().model; }
  [[nodiscard]] std::size_t particles() const { return particles_.size() / (size_ + width_); }
  /// The observation and its history, and then the observation at which the model's present step began.
  [[nodiscard]] std::span<double> particle(std::size_t index) {
    return std::span(particles_).subspan(index * (size_ + width_), size_ + width_);
  }
  [[nodiscard]] Question question_of(std::span<const double> state, std::span<const double> action) const {
    return {state.first(width_), action, state.subspan(width_, size_ - width_)};
  }
  /// The variance between the draws, and that which the noise adds.
  [[nodiscard]] std::pair<double, double> variances(std::size_t obs) const;
  void start_at(const LoggedRows& rows, std::size_t first);
  bool estimate_from_samples(const LoggedRows& rows);
  void measure(std::span<const double> obs);
  /// Adds a row to the present step, and tells whether that is now long enough.
  bool lengthen(std::span<const double> action, double dt);
  void move_particles();
  void advance(std::span<const double> action, double dt);
  void end_step();
  /// The mean over some draws of the observation that follows, with `shocks` standard deviations of noise.
  void predict(const Question& question, double dt, std::size_t first_draw, std::size_t count,
               std::span<const double> shocks, std::span<double> next);

  const NetworkDynamics* dynamics_;
  DrawOptions options_;
  std::shared_ptr<const ModelSet> models_;
  std::size_t width_, size_;  // of an observation, and of one with its history
  std::vector<double> particles_;
  std::vector<double> usual_,
      spread_;  // the training log's mean and sd of each observation, then each action

  std::uint32_t steps_ = 0;  // of the model, since the estimate; they key the noise
  int parts_ = 0;            // rows of the present step
  double elapsed_ = 0;
  std::vector<double> mean_action_;

  std::vector<double> last_, last_variances_;
  int last_rows_ = 0;
  double last_dt_ = 0;  // of each of them
  std::vector<double> shocks_, features_, units_, sums_;
};

}  // namespace credence::detail
