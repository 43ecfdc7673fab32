#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace credence::detail {

/// θ as an optimiser sees it: row-major matrices, one after another.
struct MatrixShape {
  int rows = 0;
  int columns = 0;
};

/// One array of an optimiser's state. The model file saves it as GROUP.OPTIMIZER.NAME.
struct Slot {
  const char* name = "";
  std::size_t size = 0;  ///< of one component
};

/// How an optimiser turns the gradients of one component's μ into steps. It holds work space alone: the state
/// is the caller's, in the order of `slots`, and starts at 0. After the first call it allocates nothing.
class UpdateRule {
 public:
  using State = std::span<const std::span<float>>;
  using ConstState = std::span<const std::span<const float>>;

  virtual ~UpdateRule() = default;

  [[nodiscard]] virtual std::vector<Slot> slots() const = 0;

  /// Turns a gradient, in place, into a direction of ascent whose entries are about 1 in size at most.
  /// `step` counts the earlier calls on this state. `step_scale` is each weight's natural unit, by which the
  /// caller multiplies the direction.
  virtual void direction(State state, std::size_t step, std::span<const float> step_scale,
                         std::span<float> gradient) = 0;

  /// The variance of each entry of the recent gradients, after `steps` calls, of which there has been one.
  virtual void variances(ConstState state, std::size_t steps, std::span<const float> step_scale,
                         std::span<float> variance) = 0;
};

}  // namespace credence::detail
