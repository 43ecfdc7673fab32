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

namespace detail {
class StateSpaceDynamics;
}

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

/// What `identify` learns: a simulation model with a state of its own.
class StateSpaceModel : public Model {
 public:
  explicit StateSpaceModel(std::shared_ptr<const detail::StateSpaceDynamics> dynamics);
  /// As credence::load, and throws InputError for another kind of model.
  static StateSpaceModel load(const std::filesystem::path& path);
  /// Whether a model file holds one of these. Throws as `load` does for any other file.
  static bool is_in(const std::filesystem::path& path);

  /// As they were given, but without their Compute.
  [[nodiscard]] const IdentifyOptions& options() const;
  [[nodiscard]] const IdentifySummary& summary() const;
  /// The best linear model of the same log, for comparison.
  [[nodiscard]] StateSpaceModel linear_baseline() const;
  /// The model with its best components alone. One is smooth and small, as an optimiser or a microcontroller
  /// wants it. The bands were scaled for all of them together, and lose their disagreement.
  [[nodiscard]] StateSpaceModel best(int components) const;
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
