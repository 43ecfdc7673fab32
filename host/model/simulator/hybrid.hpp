#pragma once

#include <credence/identify.hpp>

#include "host/model/simulator/simulator_model.hpp"

namespace credence::calibration {

/// A simulator, and a model of what it misses, whose actions are the simulator's actions and then its
/// outputs.
class Hybrid final : public detail::Dynamics {
 public:
  /// Throws InputError if the residual is not one of this simulator's columns.
  Hybrid(Model physics, Model residual);

  [[nodiscard]] const detail::Signature& signature() const override { return simulator().signature(); }
  [[nodiscard]] std::unique_ptr<detail::DynamicsState> state(const DrawOptions& draws) const override;
  [[nodiscard]] detail::Archive archive() const override;
  void replay(const detail::Replays& replays, const DrawOptions& draws) const override;
  [[nodiscard]] detail::Description describe() const override;

  [[nodiscard]] const Model& physics() const { return physics_; }
  [[nodiscard]] const Model& residual() const { return residual_; }
  [[nodiscard]] const SimulatorModel& simulator() const;

 private:
  Model physics_, residual_;
};

/// Of a hybrid's archive.
std::optional<StateSpaceModel> residual_in(const detail::Archive& archive);

/// Appends a trace's rows to a residual's log, as one episode. Observations from row `logged` on are left
/// out.
void append_residual(const SimulatorModel& simulator, const Log& log, const Trace& trace, std::size_t logged,
                     Log& residual);

}  // namespace credence::calibration
