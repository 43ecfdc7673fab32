#pragma once

#include <credence/options.hpp>
#include <credence/posterior.hpp>
#include <credence/progress.hpp>
#include <credence/replay_buffer.hpp>

#include <cstddef>
#include <memory>

namespace credence {

/// Learns a posterior, choosing what the options leave open on held-out episodes or blocks. It ends with all
/// rows in use. If the callback stops it, the result can be used, saved and resumed. Throws Error if it
/// diverges.
[[nodiscard]] Posterior fit(const ReplayBuffer& data, const FitOptions& options = {},
                            const ProgressCallback& callback = {});

/// Where a fit or a Learner begins, other than afresh. The model and its standardiser are those of
/// `posterior`.
struct Start {
  Posterior posterior;
  /// false: go on, with the optimiser's state, on data that includes what the posterior has seen.
  /// true: the posterior is the prior of data that it has not seen, as from simulation to reality.
  bool as_prior = false;
  /// true: the posterior's temperature is not kept. Unless one is stated, `fit` chooses it again, and a
  /// Learner takes 1.
  bool choose_temperature = false;
};

/// A new run from a start. What `training` leaves out is as the start had it, but for the steps, which are
/// chosen again, and a custom schedule, which must be given again.
[[nodiscard]] Posterior fit(const Start& start, const ReplayBuffer& data, const TrainingOptions& training,
                            std::uint64_t seed = 0, const Compute& compute = {},
                            const ProgressCallback& callback = {});

/// Finishes a stopped fit on the same data. On the same back end the bits are those of an unbroken one.
[[nodiscard]] Posterior resume(const Posterior& stopped, const ReplayBuffer& data,
                               const Compute& compute = {}, const ProgressCallback& callback = {});

/// Learns while its data grows. It holds no rows out, so it makes no search, and its posteriors carry a
/// warning if `steps` is stated. Its first rows fix the standardiser. One thread at a time may `train`; any
/// thread may call the rest meanwhile, and never waits for a step.
class Learner {
 public:
  explicit Learner(ReplayBuffer data, const FitOptions& options = {});
  /// What `training` leaves out is as the start had it, as in `fit`.
  Learner(const Start& start, ReplayBuffer data, const TrainingOptions& training, std::uint64_t seed = 0,
          const Compute& compute = {});
  Learner(Learner&& other) noexcept;
  Learner& operator=(Learner&& other) noexcept;
  ~Learner();

  /// As in ReplayBuffer. The rows take part from the next step.
  void append(const Transition& transition);
  void append(std::span<const double> inputs, std::span<const double> targets);
  void append(const ReplayBuffer& rows);
  void end_episode();

  /// One run: the learning rate falls from its peak over `steps`, and the optimiser's state carries over.
  void train(std::size_t steps, const ProgressCallback& callback = {});

  /// The posterior as the last `train` left it.
  [[nodiscard]] Posterior posterior() const;
  /// |D|, with the rows that no step has seen yet.
  [[nodiscard]] std::size_t rows() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace credence
