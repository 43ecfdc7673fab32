#pragma once

#include <credence/compute.hpp>
#include <credence/infer.hpp>
#include <credence/log.hpp>
#include <credence/model.hpp>
#include <credence/progress.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The physical parameters of a simulator that you already have, from a log of the real machine.
namespace credence {

class StateSpaceModel;

/// One value that a simulation starts from. It is estimated anew wherever one starts.
struct SimulatorState {
  std::string name;
  std::string measured_by;  ///< the observation that is this state, if there is one
  std::string rate_of;      ///< or else the observation whose time derivative it is
  double guess = 0;         ///< where the log tells neither
  double spread = 1;        ///< how far from `guess` it may well be
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

/// One simulation of consecutive rows of a log. Spans are row-major.
struct SimulatorRun {
  std::span<const double> parameters;  ///< in the order that they were given in
  std::span<const double> state;       ///< at the first row
  std::span<const double> actions;     ///< rows × actions; a row's action acts from that row until the next
  std::span<const double> time;        ///< of each row, since its episode began
  std::span<double> outputs;           ///< rows × observations, to be filled. It starts as NaN
  int worker = 0;                      ///< below the thread count; no two runs at the same time share one
  std::string error;                   ///< why it failed, if the simulator can tell

  [[nodiscard]] std::size_t rows() const { return time.size(); }
};

/// Any deterministic simulator. A model keeps a copy, so what its function refers to must outlive the model.
/// Give one of its two functions. A run that leaves an output that is not finite has failed, and costs only
/// its own particle.
struct SimulatorSpec {
  /// It is called from several threads. An exception is a failure of that run.
  std::function<void(SimulatorRun& run)> simulate;
  /// For a simulator that is vectorised, or has workers of its own. The runs of one particle are adjacent.
  /// An exception ends the calibration, and reaches its caller. Any thread that uses the model calls it.
  std::function<void(std::span<SimulatorRun> runs)> simulate_batch;
  /// Absent: a run's state is the observations of its first row.
  std::optional<std::vector<SimulatorState>> states;
  /// Whether a run may start in mid-episode, because the states are all that the simulator remembers and
  /// the log tells roughly what they are. Absent: tested, if every state is measured, and otherwise false.
  std::optional<bool> restarts;
  /// Any text. It is kept in the model's file, for a program that has to set the simulator up again.
  std::string setup;
};

struct CalibrateOptions {
  double dt = 1;         ///< the time step of a log without a clock
  double max_delay = 0;  ///< above 0, the actions act late by up to this time: one more parameter, `delay`
  /// Rows from one restart of the simulator to the next. Absent: as many as it can follow the log for.
  std::optional<std::size_t> segment;
  std::optional<int> starts;         ///< searches from different places; default: more if they disagree
  int draws = 1000;                  ///< in the result
  std::vector<std::string> angles;   ///< observations in radians, which may wrap
  std::vector<std::string> degrees;  ///< the same, in degrees
  std::vector<std::string>
      quaternion;  ///< four observations for each attitude, for the reading of later logs
  std::uint64_t seed = 0;
  Compute compute;
  ProgressCallback progress;  ///< is told the stage and the share of the work that is done
  /// The work so far is kept in this file: every so many seconds, and when an exception ends it. In the end
  /// it holds the model.
  std::filesystem::path checkpoint;
  double checkpoint_every = 30;
  /// A checkpoint to go on from, to the same bits as an unbroken run. All else must be as it was.
  std::filesystem::path resume;
};

/// The posterior of one quantity.
struct Estimate {
  std::string name;
  double mean = 0;
  double sd = 0;
  double q05 = 0;
  double q95 = 0;
  std::vector<double> draws;  ///< equally weighted; entry i of each estimate belongs to one draw
};

struct CalibratedParameter : Estimate {
  /// The value to simulate with: the mean, or the mode where the means lie off a curved ridge.
  double value = 0;
  bool identified = false;  ///< false: its bounds, or those of other parameters, decide its interval
  double low = 0;
  double high = 0;
  double guess = 0;
};

/// What the log does determine of parameters that it cannot tell apart. Its name is a formula, such as
/// "gain * area" or "mass + 0.25 * payload".
struct Combination : Estimate {
  std::vector<std::string> parameters;
};

/// What is left of one observation.
struct OutputNoise {
  std::string name;
  double sd = 0;                ///< of the residuals
  double correlation = 0;       ///< between one sample's residual and the next
  double correlation_time = 1;  ///< samples that tell as much of a constant as one independent sample would
};

struct InitialState {
  std::string name;
  std::size_t episode = 0;
  double mean = 0;
  double sd = 0;
};

struct CalibrationSummary {
  std::vector<CalibratedParameter> parameters;
  std::vector<Combination> combinations;
  std::vector<OutputNoise> noise;
  std::vector<InitialState> initial_states;
  /// Of the kinds `misfit`, `unidentified`, `bound`, `modes`, `states`, `failures`, `sampling` and
  /// `convergence`.
  std::vector<Warning> warnings;
  bool converged = false;
  bool explained = false;      ///< false: what the simulator misses is more than noise
  std::size_t segment = 0;     ///< rows in the longest run that was fitted
  std::uint64_t rollouts = 0;  ///< particles simulated, each over the whole log or its first rows
  std::uint64_t failures = 0;  ///< those that failed
  double seconds = 0;          ///< 0 after loading
  /// Rows × observations, simulated with the guesses and with the values, from the same restarts. Rows that
  /// could not be simulated are NaN, and an angle is in the turn of the logged one.
  std::vector<double> before, after;
};

/// A simulator with the posterior of its parameters. Its bands hold the doubt about those and about the
/// state, the noise, and any misfit.
struct Calibration : Model, CalibrationSummary {
  Calibration() = default;
  /// Of a model that `load` gave: the simulator alone, if it has a residual. Throws InputError for other
  /// kinds.
  explicit Calibration(const Model& model);

  /// What its free runs miss of a log, for `identify`. The actions are the log's, and then the simulated
  /// outputs.
  [[nodiscard]] Log residual_log(const Log& log) const;
  /// This, plus a model that was identified on such a log.
  [[nodiscard]] Model with_residual(const StateSpaceModel& residual) const;
  /// Throws InputError for an unknown name.
  [[nodiscard]] const CalibratedParameter& parameter(std::string_view name) const;
};

/// The posterior of `parameters` under a prior that is uniform between their bounds, which must be finite:
/// a Laplace approximation by Gauss-Newton, corrected by importance sampling.
/// The noise, its correlation and the initial states are found along with them. Throws InputError for bad
/// arguments, and Error with the simulator's own message if it fails for every particle.
[[nodiscard]] Calibration calibrate(const SimulatorSpec& simulator, const std::vector<Parameter>& parameters,
                                    const Log& log, const CalibrateOptions& options = {});

/// A calibration, with its residual if it has one. Its file holds all but the simulator. Throws InputError
/// for a simulator that does not behave as the one that was calibrated.
[[nodiscard]] Model load(const std::filesystem::path& path, const SimulatorSpec& simulator,
                         const Compute& compute = {});

/// What an experiment is expected to teach.
struct InputRank {
  std::size_t candidate = 0;  ///< its place among those given
  double information = 0;     ///< about all the parameters together, in nats
  std::vector<double> sd;     ///< of each parameter, after this experiment as well
};

/// Ranks planned experiments, the most informative first. Each is rows × actions at the log's usual time
/// step, and starts from the state that the log started from. Throws Error if one cannot be simulated.
[[nodiscard]] std::vector<InputRank> rank_inputs(const Calibration& calibration,
                                                 const SimulatorSpec& simulator,
                                                 std::span<const std::vector<double>> candidates,
                                                 const Compute& compute = {});

}  // namespace credence
