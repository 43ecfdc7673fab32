#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "kernels/backend.hpp"
#include "kernels/common/portable.hpp"

// The arithmetic of a RolloutSummary, for the host and the GPU alike.
namespace credence::detail {

/// Of a rollout's recorded values.
struct RecordedShape {
  int models = 0, horizon = 0, outputs = 0, observed = 0, candidates = 0;

  [[nodiscard]] std::size_t values_of_a_candidate() const {
    return static_cast<std::size_t>(models) * horizon * outputs;
  }
};

/// Each index below `size()` gives one result, from sums in a fixed order.
struct RolloutReduction {
  RolloutReduction() = default;
  /// Its pointers are the summary's own, and it has nothing to read yet.
  RolloutReduction(const RecordedShape& recorded_shape, const RolloutSummary& summary)
      : shape(recorded_shape),
        repeats(summary.noisy.candidates),
        first_step(summary.first_step),
        return_count(summary.returns.size() / 2),
        moment_count(summary.moments.size() / 2),
        noise_count(summary.noise.size()),
        returns(summary.returns.data()),
        moments(summary.moments.data()),
        noise(summary.noise.data()) {}

  [[nodiscard]] std::size_t size() const { return return_count + moment_count + noise_count; }

  CREDENCE_HD void operator()(std::size_t i) const {
    if (i < return_count)
      return reduce_steps(first_step, shape.horizon, shape.outputs - 1, i, returns + i, return_count);
    i -= return_count;
    if (i >= moment_count) return reduce_noise(static_cast<int>(i - moment_count));
    const auto line = static_cast<int>(i / shape.candidates);
    const int step = line / shape.observed;
    reduce_steps(step, step + 1, line % shape.observed, i % shape.candidates, moments + i, moment_count);
  }

  RecordedShape shape;
  int repeats = 0, first_step = 0;
  std::size_t return_count = 0, moment_count = 0, noise_count = 0;
  double *returns = nullptr, *moments = nullptr, *noise = nullptr;
  const float *recorded = nullptr, *noisy = nullptr;

 private:
  [[nodiscard]] CREDENCE_HD std::size_t line_of(int model, int step, int output) const {
    return (static_cast<std::size_t>(model) * shape.horizon + step) * shape.outputs + output;
  }

  /// The moments of an output's sum over some steps. They are taken about the first model's, which is near
  /// the mean, so that the variance is no difference of large numbers.
  CREDENCE_HD void reduce_steps(int first, int end, int output, std::size_t candidate, double* mean,
                                std::size_t to_variance) const {
    double origin = 0, sum = 0, squares = 0;
    for (int model = 0; model < shape.models; ++model) {
      double total = 0;
      for (int step = first; step < end; ++step)
        total += recorded[line_of(model, step, output) * shape.candidates + candidate];
      if (model == 0) origin = total;
      sum += total - origin, squares += (total - origin) * (total - origin);
    }
    const double offset = sum / shape.models;
    mean[0] = origin + offset;
    mean[to_variance] = squares / shape.models - offset * offset;
  }

  CREDENCE_HD void reduce_noise(int i) const {
    double squares = 0;
    for (int model = 0; model < shape.models; ++model) {
      const std::size_t line = line_of(model, i / shape.observed, i % shape.observed);
      for (int repeat = 0; repeat < repeats; ++repeat) {
        const double gap =
            static_cast<double>(noisy[line * repeats + repeat]) - recorded[line * shape.candidates];
        squares += gap * gap;
      }
    }
    noise[i] = squares / shape.models / repeats;
  }
};

/// Each index gives one of a summary's quantiles. It finds a value of a given rank bit by bit, so it needs no
/// memory, and neighbouring indices read neighbouring values.
struct RolloutQuantiles {
  static constexpr int kLines = 6, kBits = 32;

  CREDENCE_HD void operator()(std::size_t i) const {
    const auto line = static_cast<int>(i / cells);
    const float* const values = recorded + i % cells;
    if (line > 0) {
      results[i] = quantile(values, line == 1 ? 0.05 : line == kLines - 1 ? 0.95 : 0.25 * (line - 1));
      return;
    }
    double sum = 0;
    for (int model = 0; model < models; ++model) sum += values[model * cells];
    results[i] = sum / models;
  }

  int models = 0;
  std::size_t cells = 0;  ///< the values of one model
  const float* recorded = nullptr;
  double* results = nullptr;

 private:
  static constexpr std::uint32_t kSign = 1U << (kBits - 1);

  /// Keys are in the order of their values.
  [[nodiscard]] CREDENCE_HD static std::uint32_t key_of(float value) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &value, sizeof bits);
    return (bits & kSign) != 0 ? ~bits : bits | kSign;
  }

  [[nodiscard]] CREDENCE_HD double quantile(const float* values, double level) const {
    const double wanted = level * (models + 1) - 1, place = wanted > 0 ? wanted : 0;
    const int rank = place < models - 1 ? static_cast<int>(place) : models - 1;
    std::uint32_t key = 0;  // the greatest that has no more than `rank` values below it
    for (std::uint32_t bit = kSign; bit > 0; bit /= 2) {
      int below = 0;
      for (int model = 0; model < models; ++model)
        below += key_of(values[model * cells]) < (key | bit) ? 1 : 0;
      if (below <= rank) key |= bit;
    }
    float low = 0, high = 0;
    int above = 0;
    for (int model = 0; model < models; ++model) {
      const float value = values[model * cells];
      if (key_of(value) == key) low = value;
      if (key_of(value) > key && (above++ == 0 || value < high)) high = value;
    }
    const bool has_higher_next = above > 0 && above == models - 1 - rank;
    return has_higher_next ? low + (place - rank) * (double{high} - low) : low;
  }
};

inline RecordedShape recorded_shape(int models, const Recurrence& recurrence) {
  return {models, recurrence.horizon, static_cast<int>(recurrence.output_scale.size()), recurrence.observed,
          recurrence.candidates};
}

/// Fills in a summary's statistics. Of its `noisy` it reads the number of candidates alone.
void reduce_on_host(const RecordedShape& shape, std::span<const float> recorded, std::span<const float> noisy,
                    const RolloutSummary& summary);

/// Backend::summarise, for a back end whose rollouts are in host memory. It holds work space alone.
class HostSummariser {
 public:
  void run(Backend& backend, int models, const Recurrence& recurrence, const RolloutSummary& summary);

 private:
  std::vector<float> recorded_, noisy_;
};

}  // namespace credence::detail
