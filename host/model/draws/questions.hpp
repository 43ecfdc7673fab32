#pragma once

#include <credence/posterior.hpp>

#include "host/model/network/model.hpp"

namespace credence::detail {

/// A caller's Inputs, checked against a model and read a row at a time. It keeps the caller's spans.
class Questions {
 public:
  /// Throws InputError for a wrong size or a value that is not finite.
  Questions(const NetworkModel& model, const Inputs& inputs);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] Question operator[](std::size_t row) const;
  /// 0 for the usual step.
  [[nodiscard]] double dt(std::size_t row) const {
    return inputs_.dt.empty() ? 0 : inputs_.dt[inputs_.dt.size() == 1 ? 0 : row];
  }

 private:
  Inputs inputs_;
  std::size_t obs_, actions_, past_, size_;
};

/// Throws InputError unless `dt` is empty or, for a timed model, 1 or `count` positive steps.
void check_steps(const NetworkModel& model, std::span<const double> dt, std::size_t count);

/// Throws InputError unless `history` is empty or `rows` valid histories.
void check_history(const NetworkModel& model, std::span<const double> history, std::size_t rows);

/// Throws InputError unless the model can read these rows. Without `scored`, the rows may lack outputs and
/// times.
void check_data(const NetworkModel& model, const ReplayBuffer& data, bool scored);

}  // namespace credence::detail
