#pragma once

#include <credence/identify.hpp>

#include "host/compute/choose.hpp"
#include "host/learn/identify/plans.hpp"
#include "host/learn/identify/ranking.hpp"
#include "host/learn/identify/tasks.hpp"
#include "host/model/state_space/identified.hpp"

namespace credence::detail {

/// Feedback biases a fit of free runs by about the square of the noise's share of the outputs. Below this
/// share, what a model cannot express matters more, and free runs spread that better.
inline constexpr double kHarmlessNoise = 0.1;

ModelStructure describe(const StructureFits& fits);

/// Does the job, which on a long log takes seconds, while the callback is told of that stage. Returns the
/// callback for the rest of the work, which refers to the given one and remembers whether it asked for a
/// stop.
ProgressCallback prepare(const Compute& compute, const ProgressCallback& callback, std::string_view stage,
                         const std::function<void()>& job);

/// One call of `identify` or `resume`: its back end, its progress and checkpoints, and the bands and summary
/// of its result. A search and a renewal differ in how they come by their fits.
class Identification {
 public:
  Identification(const Log& log, const IdentifyOptions& options, const Problem& problem, Journal journal,
                 const ProgressCallback& callback);
  Identification(const Identification&) = delete;
  Identification& operator=(const Identification&) = delete;
  virtual ~Identification() = default;

  StateSpaceModel run();

 protected:
  struct Learned {
    Identified outline;  ///< with the structures, but without mixtures
    FinalFits best, linear;
  };

  virtual Learned learn() = 0;
  /// Without its `model`. Its `leader` has no states until there is a model.
  [[nodiscard]] virtual Progress progress(double of_round) const = 0;
  /// The model as it stands, with its mixtures.
  [[nodiscard]] virtual Identified so_far() const = 0;

  /// What is known of the model before anything is learned.
  [[nodiscard]] const Identified& blank() const { return blank_; }
  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] TaskRunner& runner() { return runner_; }

 private:
  void complete(Learned& learned) const;
  bool report(double of_round);
  [[nodiscard]] StateSpaceModel checkpoint() const;

  Identified blank_;
  BackendChoice choice_;
  const Problem& problem_;
  const ProgressCallback& callback_;
  bool stopping_ = false;
  TaskRunner runner_;
  double fraction_ = 0;
};

}  // namespace credence::detail
