#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "host/base/file/archive.hpp"
#include "host/model/simulator/whitening.hpp"

namespace credence::calibration {

/// Rows of one episode that are simulated from one state. Each vector is row-major, from row 0.
struct Window {
  std::vector<double> time;     ///< of each row, since the episode began
  std::vector<double> actions;  ///< if they end early, the last is held
  std::vector<double> obs;      ///< they end with the warm-up
  Index first = 0;              ///< where the run starts: earlier rows only fill the delay

  [[nodiscard]] Index rows() const { return std::ssize(time); }
};

/// A run of the simulator that was calibrated, by which it is known again.
struct ReferenceRun {
  Window window;
  Vector u, state, outputs;
};

/// All of a calibrated simulator but the simulator.
struct Calibrated {
  CalibrationSummary summary;
  Columns columns;
  CalibrateOptions options;  ///< without a cluster, a callback or a checkpoint
  std::string setup;         ///< as in SimulatorSpec
  std::string log_fingerprint, problem_fingerprint;
  std::vector<std::string> states;
  ReferenceRun reference;

  Vector u;             ///< of the calibrated values
  Matrix precision;     ///< of u
  Noise noise;          ///< of the log's residuals
  Noise warm_up_noise;  ///< of those within a warm-up
  Matrix noise_sd;      ///< observations × `step_bin`s: the noise, and any misfit
  Vector spread, action_spread, state_spread;
  Vector sampled;      ///< the share of the rows in which each observation was logged
  Vector first_state;  ///< of the first episode
  double usual_dt = 1;
  int warm_up = 1;
  /// Under a misfit, the last measured rows of a warm-up that give the best state. Otherwise 0, for all.
  int rows_read = 0;
  bool restarted = false;    ///< some episode was fitted in several segments
  bool held = false;         ///< the hidden states were kept at their guesses
  bool whole_state = false;  ///< the states are all that the simulator remembers
  bool shown_state = false;  ///< and its outputs are those states, to rounding

  /// The delay among them.
  [[nodiscard]] std::vector<Parameter> parameters() const;
  /// Whether a state can be estimated in mid-episode.
  [[nodiscard]] bool starts_anywhere() const { return whole_state && !held; }
};

/// Steps since a warm-up, in half octaves.
inline Index step_bin(std::size_t step) { return static_cast<Index>(2 * std::log2(step + 1.0)); }

/// The metadata keys of a model's file, and of a checkpoint.
inline constexpr const char *kCalibrationKey = "calibration", *kJournalKey = "calibration_checkpoint";

/// The JSON under one of those. Throws InputError for an archive that has neither.
const std::string& settings_in(const detail::Archive& archive);

detail::Archive archive_of(Calibrated calibrated);
/// Throws InputError for an archive that holds none, or one whose parts do not fit together.
Calibrated calibrated_in(const detail::Archive& archive);

}  // namespace credence::calibration
