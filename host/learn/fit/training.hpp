#pragma once

#include <credence/learner.hpp>

#include <span>
#include <vector>

#include "host/learn/fit/group_trainer.hpp"
#include "host/learn/fit/pseudo_rows.hpp"

namespace credence::detail {

/// Steps a checkpoint on data that stays on the device, and keeps its record. `fit` and Learner both
/// drive one.
class Training {
 public:
  Training(Checkpoint checkpoint, const Compute& compute);
  Training(const Training&) = delete;
  Training& operator=(const Training&) = delete;

  /// Sends `count` rows from `first` on to the device's slots from `slot` on.
  void store(const ReplayBuffer& data, std::size_t first, std::size_t count, std::size_t slot);
  /// Sends the listed rows, which may repeat, to the first slots. Their targets get Gaussian noise of `blur`
  /// network units.
  void store(const ReplayBuffer& data, std::span<const std::uint32_t> rows, double blur);
  /// Renews what is derived from all the stored rows: the walls, the host's sample, and the prior's
  /// pseudo-rows.
  void resample(const ReplayBuffer& data);
  /// The last two alone.
  void renew_sample(const ReplayBuffer& data);

  /// Gives the model other hidden layers. The caller replaces the components. All of `data` has been stored.
  void set_hidden(const std::vector<int>& hidden, const ReplayBuffer& data);

  /// Lets each model without hidden layers move to the sampled rows, however far they lie from it.
  void rescale_linear();

  /// For runs of fresh networks, whose σ starts tiny: see StepSettings. A run's last step keeps its
  /// particles.
  void thin_particles() { thins_particles_ = true; }

  /// Step `run.step` of `run.steps`. `longest_run` is the most steps that one earlier run took, if that is
  /// known.
  void step(std::span<const Fold> folds, std::size_t longest_run = SIZE_MAX);
  /// The same, without a record of its progress.
  void advance(std::span<const Fold> folds = {}, std::size_t longest_run = SIZE_MAX);
  /// Throws Error if the run has ended far below where it began.
  void require_no_divergence();

  /// Of the last step. The caller fills in the stage, the steps and the fraction.
  [[nodiscard]] Progress& progress() { return progress_; }
  [[nodiscard]] Posterior snapshot() const { return make_posterior(checkpoint_); }
  [[nodiscard]] Checkpoint& checkpoint() { return checkpoint_; }
  [[nodiscard]] const Compute& compute() const { return compute_; }
  [[nodiscard]] GroupTrainer& trainer(std::size_t group) { return trainers_[group]; }
  [[nodiscard]] GroupTrainer& networks() { return trainer(kNetworks); }
  [[nodiscard]] const HostSample& sample() const { return sample_; }

 private:
  [[nodiscard]] GroupTrainer make_trainer(const NetworkModel& model) const;
  /// Encodes a range of rows a chunk at a time into `encoded_`, and calls `use(rows done so far)` for each.
  void encode(const ReplayBuffer& data, const auto& rows, const auto& use);
  void store_rows(const ReplayBuffer& data, const auto& rows, std::size_t slot, double blur);
  void note_extremes();
  /// β KL / |D|, averaged over the networks, without the schedule's factor.
  [[nodiscard]] double penalty();
  [[nodiscard]] double gradient_variance();
  void record(double factor);

  Checkpoint checkpoint_;
  Compute compute_;
  std::vector<GroupTrainer> trainers_;  // one for each group
  HostSample sample_;
  bool thins_particles_ = false;
  std::size_t stored_rows_ = 0, judged_rows_ = 0;  // ever, and when walls were last looked for
  Box input_box_, target_box_;
  EncodedRows encoded_;
  std::vector<double> work_;
  Progress progress_;
};

}  // namespace credence::detail
