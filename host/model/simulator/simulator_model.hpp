#pragma once

#include <functional>
#include <mutex>

#include "host/model/dynamics.hpp"
#include "host/model/simulator/windows.hpp"

namespace credence::calibration {

/// One replay of a simulator, from the first row of its warm-up that was run.
struct Trace {
  std::size_t first = 0;   ///< that row, in the log
  std::size_t logged = 0;  ///< the row that follows the last one whose observations were read
  Matrix centre, sd;       ///< observations × rows; the second is of the draws
};

/// A user's simulator with the posterior of its parameters.
class SimulatorModel final : public detail::Dynamics {
 public:
  SimulatorModel(Calibrated calibrated, SimulatorSpec simulator);

  [[nodiscard]] const detail::Signature& signature() const override { return signature_; }
  [[nodiscard]] std::unique_ptr<detail::DynamicsState> state(const DrawOptions& draws) const override;
  [[nodiscard]] detail::Archive archive() const override { return archive_of(calibrated_); }
  void replay(const detail::Replays& replays, const DrawOptions& draws) const override;
  [[nodiscard]] detail::Description describe() const override;

  [[nodiscard]] const Calibrated& calibrated() const { return calibrated_; }
  [[nodiscard]] const SimulatorSpec& simulator() const { return simulator_; }
  /// For one thread, and no longer than this object lives.
  [[nodiscard]] Rollouts rollouts() const;
  /// What more data would not remove, this many steps after a warm-up.
  [[nodiscard]] double noise_sd(Index output, std::size_t step) const;
  /// Simulates the runs a batch at a time, and tells `use` the index of each batch's first. `rows_read` is as
  /// in Calibrated.
  void trace(const detail::Replays& replays, const DrawOptions& draws, int rows_read,
             const std::function<void(std::size_t first, std::span<const Trace> traces)>& use) const;
  /// Throws InputError unless the simulator has the states of the one that was calibrated, and repeats its
  /// reference run.
  void require_same_simulator() const;

 private:
  Calibrated calibrated_;
  SimulatorSpec simulator_;
  detail::Signature signature_;
  mutable std::mutex turn_;
};

/// Throws InputError for any other kind of model.
const SimulatorModel& simulator_of(const Model& model);

/// A calibration, or one with a residual. Throws as `load` does.
Model model_in(const detail::Archive& archive, const SimulatorSpec& simulator, const Compute& compute);

/// Throws Error, with the simulator's message, if the run with the calibrated values failed, or that of most
/// draws.
void require_run(const Paths& paths, Index window, const Rollouts& rollouts);

}  // namespace credence::calibration
