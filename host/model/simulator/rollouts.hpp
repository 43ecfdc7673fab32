#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "host/model/simulator/record.hpp"

namespace credence::calibration {

/// Runs particles through the user's simulator, on threads and ranks, and keeps the counts.
///
/// A particle is a vector u with a standard normal prior. A parameter is low + (high − low) Φ(u), which is
/// uniform between its bounds.
class Rollouts {
 public:
  /// Keeps references to `simulator` and `options`. With a delay, that is the last of `parameters`.
  /// Those that share a `turn` never have their workers in the simulator at the same time.
  Rollouts(const SimulatorSpec& simulator, std::vector<Parameter> parameters, const Columns& columns,
           const CalibrateOptions& options, std::mutex* turn = nullptr);

  [[nodiscard]] const std::vector<Parameter>& parameters() const { return parameters_; }
  [[nodiscard]] Index dim() const { return std::ssize(parameters_); }
  [[nodiscard]] const std::vector<SimulatorState>& states() const { return states_; }
  [[nodiscard]] bool delayed() const { return options_.max_delay > 0; }

  /// The parameters of each column of `u`.
  [[nodiscard]] Matrix values(const Matrix& u) const;
  /// The inverse. A value at or past a bound is moved a little inside it.
  [[nodiscard]] Vector particle(const Vector& values) const;
  /// The derivative of each parameter by its u, over the width of its bounds.
  [[nodiscard]] static Vector slopes(const Vector& u);

  /// Cells × particles, with NaN throughout a segment that failed. A column of `states` holds those of one
  /// segment after another.
  Matrix simulate(const Record& record, const Layout& layout, const Matrix& values, const Matrix& states);

  /// The work from here on takes the progress from `from` towards `to`, over about this many roll-outs.
  void begin_stage(std::string_view name, double from, double to, double rollouts);

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::uint64_t failures() const { return failures_; }
  /// What the simulator said of its first failure on this rank.
  [[nodiscard]] std::string first_error() const;

  /// The counts, for a checkpoint.
  void fields(const auto& field) {
    field("count", count_);
    field("failures", failures_);
    field("first_error", first_error_);
  }

 private:
  void run(std::span<SimulatorRun> runs);
  void run_and_retry(std::vector<SimulatorRun>& runs, Index segments);

  const SimulatorSpec& simulator_;
  const CalibrateOptions& options_;
  std::mutex* turn_;
  std::vector<Parameter> parameters_;
  std::vector<SimulatorState> states_;
  std::uint64_t count_ = 0, failures_ = 0;
  std::string first_error_;
  std::string_view stage_;
  double stage_from_ = 0, stage_to_ = 0, stage_rollouts_ = 1;
  std::uint64_t stage_start_ = 0;
};

}  // namespace credence::calibration
