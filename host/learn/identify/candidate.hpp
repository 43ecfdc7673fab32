#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <vector>

#include "host/model/state_space/record.hpp"
#include "kernels/common/random.hpp"
#include "kernels/common/state_space.hpp"

namespace credence::detail {

/// What hidden units may do. Each form is a special case of the one before.
enum class Form {
  general,
  /// As a force that depends on the state: they see no input, and act on no output, angle or integrator.
  affine,
  /// As one that is alike in both directions: they have no bias either, and nothing depends on a cosine.
  odd
};

/// What stays as least squares gave it, in a model whose states are the outputs. Training would otherwise
/// bend these to make up for errors elsewhere, in a way that holds for the log's own motions alone.
enum class Pinned {
  nothing,
  /// Their rows and E, so that the states go on being the outputs.
  outputs,
  /// The integrators' rows too.
  sums
};

/// One start of one structure, as far as it has been trained.
struct Candidate {
  StateSpace shape;
  std::vector<int> delays;  ///< rows, by input
  int integrators = 0;      ///< the slowest states, after the angles, on which no change depends
  bool measured = false;    ///< its states began as the outputs themselves
  Form form = Form::general;
  /// It is trained and scored one row ahead, with the observer on every row, and not on free runs. No input
  /// then acts on its own row's outputs, which a controller may have set it from.
  bool predicts = false;
  int horizon = 0;  ///< if not 0, its free runs are no longer than this
  /// The last states. Only the observer moves them, and they fade, so they follow a load that was not logged.
  int disturbances = 0;
  /// Its linear part is in modal form: but for angles and disturbances, a state acts only within its pair.
  /// Any linear part can be brought to that form, whose weights grow with the order and not with its square.
  bool modal = false;
  Pinned pinned = Pinned::nothing;
  int fold = 0;
  std::vector<double> theta;
  std::vector<double> prior_mean;     ///< the centre of the prior: θ as it began
  std::vector<double> feature_sd;     ///< of z
  std::vector<double> result_sd;      ///< of each state's change and each output
  std::size_t length = 0;             ///< of the segments that it was last trained on
  std::vector<double> longest_error;  ///< by output: over the longest held-out runs, as a share of its sd
  double error = std::numeric_limits<double>::infinity();  ///< on held-out rows, as score() gives it
  double criterion =
      std::numeric_limits<double>::infinity();  ///< what starts are compared by: see TrainingPlan
  double evaluations = 0;                       ///< (particle, row) pairs of its last task
  double work = 0;                              ///< of its last task, as step_size.hpp counts it
  std::vector<double> particles;                ///< of a finished one: GaussNewton::particles()
  double probe = 0;                             ///< and the length of their probes
};

/// Moves between θ and those of its weights that are trained. The others keep their values, which the
/// structure has made 0 unless they are pinned, or a fit of free runs goes on as one of predictions.
class FreeWeights {
 public:
  explicit FreeWeights(const Candidate& candidate);

  [[nodiscard]] const StateSpace& shape() const { return shape_; }
  [[nodiscard]] std::size_t size() const { return places_.size(); }
  [[nodiscard]] std::vector<double> of(std::span<const double> theta) const;
  /// The θ of any number of particles.
  [[nodiscard]] std::vector<double> whole(std::span<const double> free) const;

 private:
  StateSpace shape_;
  std::vector<double> theta_;
  std::vector<int> places_;
};

/// Whether a model has so many states that it is given the modal form. Fewer are better parted by their
/// speed.
bool suits_modal_form(const StateSpace& shape);

/// A model with more weights than this takes the modal form even where its poles nearly coincide.
inline constexpr int kMostFullWeights = 2048;

/// The weights that the modal form, if it has that, does not hold at 0.
int live_weights(const StateSpace& shape, bool modal);

bool is_within_limit(const StateSpace& shape, bool modal);

/// The least that a state is taken to change by in a row, as a standard deviation.
inline constexpr double kLeastChange = 1e-5;

/// Of z. It is 1 but for an angle that moves little.
std::vector<double> feature_sds(const StateSpace& shape, const Units& units);

/// The candidate with that many integrators, and in that form.
Candidate restricted(Candidate candidate, int integrators, Form form);

/// The candidate with `hidden` units in all. The new ones are random and silent, so it simulates as before.
Candidate widened(const Candidate& candidate, int hidden, Random& random);

/// A candidate as plain numbers, which a checkpoint stores and ranks exchange.
std::vector<double> pack(const Candidate& candidate);
/// Throws InputError for numbers that `pack` cannot have given.
Candidate unpack(std::span<const double> values);

}  // namespace credence::detail
