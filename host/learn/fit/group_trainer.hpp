#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "host/learn/checkpoint/checkpoint.hpp"
#include "host/learn/fit/folds.hpp"

namespace credence::detail {

/// Rows that the host keeps beside the device's copy, spread evenly over the data.
struct HostSample {
  EncodedRows rows;
  std::vector<std::uint32_t> indices;
};

/// One step's worth of settings.
struct GroupStep {
  const RunState& run;
  std::span<const Fold> folds;  ///< component c trains on fold c modulo their number; none: on all rows
  const HostSample& sample;
  double rate_share;             ///< of the peak learning rate
  double factor;                 ///< the schedule's, on the temperature
  std::size_t steps = 0;         ///< that the group takes in this run
  bool thins_particles = false;  ///< see StepSettings

  [[nodiscard]] const Fold* fold_of(int component) const {
    return folds.empty() ? nullptr : &folds[component % folds.size()];
  }
  [[nodiscard]] std::size_t training_rows(int component) const {
    return folds.empty() ? run.rows : fold_of(component)->training.size();
  }
};

/// Trains a Group on rows that stay on its back end: draws the minibatch, takes the step, and moves ν.
class GroupTrainer {
 public:
  /// The first `pseudo_rows` stored rows are the prior's, and the data follows them.
  GroupTrainer(const NetworkModel& model, Optimizer optimizer, const Compute& compute,
               std::size_t pseudo_rows);

  void write_pseudo_rows(const EncodedRows& rows) { backend_->write_rows(0, rows.inputs, rows.targets); }
  void write_rows(std::size_t slot, const EncodedRows& rows) {
    backend_->write_rows(pseudo_rows_ + slot, rows.inputs, rows.targets);
  }

  /// From now on each output's log-likelihood counts so many times: stored rows of the data × outputs.
  void weigh_rows(std::vector<float> weights) { row_weights_ = std::move(weights); }

  /// See StepSettings.
  void cut_jumps(double most) { most_jump_ = most; }

  /// The minibatch of the group's next step, valid until the next call.
  Batch draw_batch(const Group& group, const GroupTraining& state, const GroupStep& step);
  /// Readies a step for `step_together`, and gives the evaluations that it will take.
  std::uint64_t prepare_step(Group& group, GroupTraining& state, const GroupStep& step);
  /// Takes the steps that have been prepared, in one call of the back end. The trainers have one Compute.
  static void step_together(std::span<GroupTrainer> trainers);

  /// Of the last step: a row's log-likelihood, averaged over the components.
  [[nodiscard]] double log_likelihood() const;
  /// Of the last batch: its data rows, and each component's β |B| / |D|.
  [[nodiscard]] int batch_rows() const { return batch_rows_; }
  [[nodiscard]] std::span<const double> entropy_weight() const { return entropy_weight_; }
  [[nodiscard]] Trainer& trainer() { return trainer_; }
  [[nodiscard]] Backend& backend() { return *backend_; }

 private:
  struct PreparedStep {
    MeanField* q;
    TrainerState* state;
    StepSettings settings;
    GradientCall call;
  };

  /// The batch, before `draw_rows` has filled it for each component.
  Batch size_batch(const Group& group, const GroupTraining& state, const GroupStep& step);
  void draw_rows(const Group& group, const GroupTraining& state, const GroupStep& step, int component);
  void update_dof(Group& group, std::size_t update, const GroupStep& step);

  Network network_;
  std::size_t pseudo_rows_;
  std::unique_ptr<Backend> backend_;
  /// On the CPU: ν's rare updates cost less than the optimiser does, and would make a GPU's step wait twice
  /// more.
  std::unique_ptr<Backend> dof_backend_;
  Trainer trainer_;
  std::optional<PreparedStep> prepared_;
  std::vector<GradientCall> calls_;
  int batch_rows_ = 0;
  double most_jump_ = 0;
  std::vector<std::uint32_t> rows_;
  std::vector<double> entropy_weight_;
  std::vector<float> row_weights_, weights_, theta_, units_, residuals_;
};

}  // namespace credence::detail
