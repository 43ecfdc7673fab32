#pragma once

#include <credence/compute.hpp>

#include <compare>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/backend.hpp"

namespace credence::detail {

struct NonZero {
  int input = 0;
  float value = 0;

  auto operator<=>(const NonZero&) const = default;  // NOLINT(modernize-use-nullptr): the 0 is the compiler's
};

/// The inputs of one row that are not 0.
using SparseRow = std::vector<NonZero>;

/// Throws InputError for a value that a float cannot hold.
float to_float(std::string_view what, double value);
SparseRow sparse_row(std::span<const double> values);

/// A ReLU network with known Gaussian noise, whose cost follows the inputs that a batch uses. The weights
/// from an input that is 0 in every row change no output, so each call runs a narrower network without them.
class SparseNetwork final : public GradientSource {
 public:
  SparseNetwork(int inputs, std::vector<int> hidden, int outputs, double noise_scale, const Compute& compute);

  /// With all the inputs: the layout of every θ below.
  [[nodiscard]] const Network& network() const { return network_; }

  /// Chooses the rows of the calls that follow.
  void select(std::span<const SparseRow* const> rows);

  /// `theta` is models × weights.
  void predict(std::span<const float> theta);
  /// Of the last `predict`.
  [[nodiscard]] float output(int model, int row, int output) const {
    return units_[(static_cast<std::size_t>(model) * 2 * network_.outputs + output) * rows_ + row];
  }

  /// For estimators without a sampled entropy term. `batch` indexes the selected rows, and has its own
  /// targets.
  void gradient(Estimator estimator, const Particles& particles, const Batch& batch,
                const EntropyTerm& entropy, const Gradient& gradient) override;

 private:
  [[nodiscard]] Network with_inputs(int inputs) const;
  [[nodiscard]] std::size_t narrow_weights() const;
  template <typename Copy>
  void for_each_block(std::size_t models, Copy copy) const;
  std::span<const float> narrow(std::span<const float> theta, float padding,
                                std::vector<float>& result) const;
  void widen(std::span<const float> narrowed, std::span<float> result) const;

  std::vector<int> hidden_;
  Network network_;
  std::vector<float> log_scale_;
  Compute compute_;
  std::map<int, std::unique_ptr<Backend>> backends_;  // by width

  // The selected rows.
  int rows_ = 0, width_ = 0;
  std::vector<int> used_;    // the input at each place of the narrow network
  std::vector<int> places_;  // each input's place, or -1
  std::vector<float> inputs_;

  std::vector<float> mean_, sd_, by_mean_, by_log_sd_, units_;
};

}  // namespace credence::detail
