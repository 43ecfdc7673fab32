#pragma once

#include <credence/compute.hpp>
#include <credence/log.hpp>
#include <credence/posterior.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace credence {

class StateSpaceModel;

namespace detail {
struct Identified;
struct Mixture;
class StateForecast;
StateSpaceModel make_model(Identified state);
const Identified& state_of(const StateSpaceModel& model);
}  // namespace detail

struct IdentifyOptions {
  std::optional<int> states;         ///< absent: chosen on held-out rows
  std::optional<int> hidden;         ///< hidden units; 0 is a linear model. Absent: chosen on held-out rows
  std::vector<std::string> angles;   ///< those observations that are angles in radians
  std::vector<std::string> degrees;  ///< those that are angles in degrees
  /// Four observations for each attitude. They are modelled as plain values, which a reader has freed of
  /// flips in sign.
  std::vector<std::string> quaternion;
  std::uint64_t seed = 0;
  Compute compute;
};

/// A structure that `identify` tried.
struct ModelStructure {
  int states = 0;
  int hidden = 0;
  int integrators = 0;      ///< states on which no change depends
  std::vector<int> delays;  ///< by action: the rows by which it acts late
  bool measured = false;    ///< its states began as the observations themselves
  bool affine = false;  ///< its hidden units see no action, and act on no observation, angle or integrator
  bool odd = false;  ///< they also have no bias and see no cosine, so the machine is alike in both directions
  std::size_t weights = 0;  ///< of one component
  /// The error of free runs on held-out rows, as a share of the observations' standard deviations: a
  /// geometric mean over the observations, and over runs of several lengths.
  double error = 0;
};

/// How a state-space model was identified.
struct IdentifySummary {
  ModelStructure chosen;
  std::vector<ModelStructure> tried;  ///< in order, and the chosen one among them
  std::size_t components =
      0;            ///< the best starts, of it and its close rivals, whose median is the prediction
  int warm_up = 0;  ///< rows from which a state is estimated
  std::size_t rows = 0;
  std::uint64_t evaluations = 0;  ///< (particle, row) pairs
  double usual_dt = 0;            ///< the median time step, if the log had a clock
  bool finished = true;           ///< false: `resume` can finish it
  std::vector<Warning> warnings;
};

/// A simulation model with a state of its own: actions go in, and observations come out. Immutable and cheap
/// to copy: any thread may use it at any time. A ModelState runs it, and evaluate.hpp scores it.
class StateSpaceModel {
 public:
  /// Throws InputError for a file that is missing, altered, cut short, of a newer format, or from `fit`.
  static StateSpaceModel load(const std::filesystem::path& path);
  /// Whether a model file holds one of these, and not a Posterior. Throws as `load` does for any other file.
  static bool is_in(const std::filesystem::path& path);
  /// Replaces the file in one step: a crash or a full disk leaves the old one whole.
  void save(const std::filesystem::path& path) const;

  [[nodiscard]] const Columns& columns() const;
  /// As they were given, but without their Compute.
  [[nodiscard]] const IdentifyOptions& options() const;
  [[nodiscard]] const IdentifySummary& summary() const;
  /// The best linear model of the same log, for comparison.
  [[nodiscard]] StateSpaceModel linear_baseline() const;
  /// The model with its best components alone. One is smooth and small, as an optimiser or a microcontroller
  /// wants it. The bands were scaled for all of them together, and lose their disagreement.
  [[nodiscard]] StateSpaceModel best(int components) const;

 private:
  friend StateSpaceModel detail::make_model(detail::Identified state);
  friend const detail::Identified& detail::state_of(const StateSpaceModel& model);
  explicit StateSpaceModel(std::shared_ptr<const detail::Identified> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::Identified> state_;
};

/// A model's state at one moment, with the work space to move it on. Spans are row-major, in the data's
/// units. `estimate` and `step` allocate nothing, and nor does assigning one state of a model to another, so
/// a controller can try each of its plans from one estimate. One thread at a time may use it.
class ModelState {
 public:
  /// At the mean of the training log, until `estimate` is called. It also moves `draws.count` draws from the
  /// posterior along, or the next multiple of the components. A Planner uses `draws.compute`.
  explicit ModelState(StateSpaceModel model, const DrawOptions& draws = {.count = 0});

  /// Becomes the state after the last of these rows. It is as good as in training if there are at least
  /// IdentifySummary::warm_up of them; earlier rows only fill the delays. An observation may be NaN for
  /// missing. `dt`, for a model with a clock, is one time step or one a row; empty: its usual step.
  void estimate(std::span<const double> obs, std::span<const double> actions,
                std::span<const double> dt = {});

  /// Gives this row's observations under its action, valid until the next call, and moves on to the next row.
  /// Angles run on from their last logged values, without wrapping. A `dt` of 0 is the usual step.
  std::span<const double> step(std::span<const double> action, double dt = 0);

  // By observation, at the last step. The band of `replay` is Gaussian, with the variance of these two
  // together.
  /// What more data would remove. Without draws, it is the disagreement of the components alone.
  [[nodiscard]] std::span<const double> model_sd() const { return model_sd_; }
  /// What the model missed on held-out rows, this far from an estimate.
  [[nodiscard]] std::span<const double> noise_sd() const { return noise_sd_; }
  /// What each draw gave: draws × observations.
  [[nodiscard]] std::span<const double> draws() const { return drawn_obs_; }

  /// The state as an exported model takes it: each component's, and then the delayed actions.
  [[nodiscard]] std::span<const double> vector() const { return vector_; }
  [[nodiscard]] const StateSpaceModel& model() const { return model_; }

 private:
  friend class detail::StateForecast;

  void for_each_particle(const auto& visit);
  void check_row(std::span<const double> action, double dt) const;
  void take_action(std::span<const double> action);
  void move_on(const double* logged, double dt);
  void summarise(int output);

  StateSpaceModel model_;
  std::shared_ptr<const detail::Mixture> mixture_;  // whose probes are the draws
  Compute compute_;
  std::size_t steps_ = 0;  // since the estimate
  std::vector<double> vector_, drawn_states_;
  std::vector<double> outputs_;  // components × (1 + its draws) × outputs
  std::vector<double> inputs_, logged_, last_angles_, work_, values_, variances_;
  std::vector<double> obs_, model_sd_, noise_sd_, drawn_obs_;
};

/// What a callback of `identify` is told, several times a second once there is a first model.
struct IdentifyProgress {
  std::string_view stage;  ///< "linear models", "states", "hidden units", "starts" or "all rows"
  double fraction = 0;     ///< of all the work; it jumps ahead when a stage ends early
  ModelStructure leader;   ///< the best so far
  /// The best model so far, valid during the call. Saved, it is a checkpoint.
  std::function<StateSpaceModel()> model;
};

/// Returns false to stop.
using IdentifyCallback = std::function<bool(const IdentifyProgress&)>;

/// Learns a model that simulates the log's observations from its actions alone. What the options leave open
/// is chosen by the error of free runs on held-out rows, and it ends with all rows in use. If the callback
/// stops it, the result can be used, saved and resumed. `to_log` makes a log of a replay buffer.
[[nodiscard]] StateSpaceModel identify(const Log& log, const IdentifyOptions& options = {},
                                       const IdentifyCallback& callback = {});

/// Finishes a stopped `identify` on the same log. On the same back end the bits are those of an unbroken one.
[[nodiscard]] StateSpaceModel resume(const StateSpaceModel& stopped, const Log& log,
                                     const Compute& compute = {}, const IdentifyCallback& callback = {});

}  // namespace credence
