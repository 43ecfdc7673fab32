#pragma once

#include <credence/infer.hpp>

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "host/learn/infer/gaussian.hpp"
#include "host/learn/infer/run.hpp"

namespace credence::detail {

/// The log-density that q is fitted to, on the unconstrained scale. It adds the Jacobians, picks minibatches,
/// shares particles out between ranks and keeps the counts.
class Target {
 public:
  /// Keeps references to its arguments.
  Target(const std::vector<Parameter>& parameters, const InferOptions& options, const Density& density);

  /// One value for each column of `u`. A failure is NaN.
  Vector evaluate(const Matrix& u);

  /// w of Eq. (6), log p − log q, made fit to learn from: the far lower tail is clipped, and a failure is
  /// either left as NaN, to be dropped, or made to count against its particle.
  Vector log_ratios(const Vector& log_p, const Vector& log_q);

  /// false: q has run so far that it no longer stands for values of the parameters.
  [[nodiscard]] bool is_in_range(const Gaussian& q) const;

  /// The minibatches that cover the data once.
  [[nodiscard]] std::size_t batches() const { return batches_; }
  /// Moves on to the next of them. The rows are shuffled again after each pass.
  void next_batch();
  void use_all_rows();
  /// Sets β for this step of a start, and tells whether the schedule changes it after that step.
  bool follow_schedule(std::size_t step);
  void end_schedule();

  /// The source of every random choice. Each rank reads the same numbers from it, so no θ is sent.
  Random& random() { return random_; }
  void count_step() { ++steps_; }
  [[nodiscard]] std::size_t steps() const { return steps_; }
  [[nodiscard]] std::uint64_t evaluations() const { return evaluations_; }
  [[nodiscard]] std::uint64_t failures() const { return failures_; }

 private:
  [[nodiscard]] double temperature_at(std::size_t step) const;

  const std::vector<Parameter>& parameters_;
  const InferOptions& options_;
  const Density& density_;
  Random random_;
  std::vector<std::uint32_t> order_;
  std::span<const std::uint32_t> rows_;
  std::size_t batches_ = 1, batch_ = 0;
  double row_weight_ = 1, temperature_ = 1;
  bool penalizes_failures_ = false;
  std::size_t steps_ = 0;
  std::uint64_t evaluations_ = 0, failures_ = 0;
};

/// How far the counts of a Target may go.
struct InferenceBudget {
  std::size_t steps = 0;
  std::uint64_t evaluations = 0;

  [[nodiscard]] bool covers(const Target& target, std::uint64_t particles) const {
    return target.steps() < steps && target.evaluations() + particles <= evaluations;
  }
};

/// The entries that are not NaN, in rising order.
std::vector<double> sorted_survivors(const Vector& values);

}  // namespace credence::detail
