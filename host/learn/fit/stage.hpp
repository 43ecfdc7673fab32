#pragma once

#include <memory>

#include "host/learn/fit/training.hpp"

namespace credence::detail {

/// One part of a fit. All its progress is in the checkpoint, so a fit can stop after any step, and a new
/// object can take the next. Work is counted in training steps of one component.
class Stage {
 public:
  Stage(Training& training, const ReplayBuffer& data)
      : training_(training), checkpoint_(training.checkpoint()), run_(checkpoint_.run), data_(data) {}
  virtual ~Stage() = default;

  /// Prepares the checkpoint and sets `run.steps`. Returns false if this fit has no use for the stage.
  virtual bool begin() = 0;
  /// Takes step `run.step`, and counts it.
  virtual void step() = 0;
  /// Follows the last step. Returns false if it has prepared another round of steps.
  virtual bool finish() { return true; }

  /// The work of one step.
  [[nodiscard]] virtual double step_work() const = 0;
  /// The most work that has not begun: the whole stage before `begin`, and its later rounds after.
  [[nodiscard]] virtual double work_ahead(bool begun) const = 0;

 protected:
  Training& training_;
  Checkpoint& checkpoint_;
  RunState& run_;
  const ReplayBuffer& data_;
};

/// Chooses what the options leave open, on held-out rows.
std::unique_ptr<Stage> make_search_stage(Training& training, const ReplayBuffer& data);
/// Trains the components on all rows.
std::unique_ptr<Stage> make_train_stage(Training& training, const ReplayBuffer& data);
/// Trains coupling layers on top of a mean-field fit.
std::unique_ptr<Stage> make_flow_stage(Training& training, const ReplayBuffer& data);

}  // namespace credence::detail
