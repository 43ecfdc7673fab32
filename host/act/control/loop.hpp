#pragma once

#include <memory>
#include <span>
#include <vector>

#include "host/act/control/design.hpp"
#include "host/act/control/local_model.hpp"

namespace credence::detail::control {

/// The C that an export holds, with the memory that it works in. Its calls are those of c/step.h.
class Loop {
 public:
  /// The model is for a design without units.
  explicit Loop(std::shared_ptr<const Design> tables, LocalModel model = {});

  std::span<const double> step(const double* obs, const request& asked);
  /// Takes in a row on which something else chose the actions.
  void follow(const double* obs, const request& asked, const double* action);
  void set_action(const double* action);
  /// Takes the last actions of another loop, the turns that it has counted, and what it said of its last
  /// step.
  void go_on_from(const Loop& running);
  void reset() { state_ = {}; }

  [[nodiscard]] const xyz_state& now() const { return state_; }
  [[nodiscard]] std::size_t reals() const { return block_.size(); }

  /// Of the results by the values, where those are 0.
  [[nodiscard]] RowMatrix slopes();
  /// For a linear model with no constraint, the actions are this matrix times the estimate, the past inputs
  /// and the targets of these outputs.
  [[nodiscard]] RowMatrix law(std::span<const int> tracked);

 private:
  work lay_out_work();

  std::shared_ptr<const Design> tables_;
  design view_;
  LocalModel model_;
  xyz_state state_{};
  std::vector<double> block_;
  std::size_t action_at_ = 0, now_at_ = 0;  // in the block
  std::vector<xyz_constraint> constraints_;
};

}  // namespace credence::detail::control
