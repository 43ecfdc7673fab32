#include "host/learn/fit/advice.hpp"

#include <algorithm>

#include "host/base/options/names.hpp"
#include "host/learn/checkpoint/training_options.hpp"

namespace credence::detail {

void advise_on_width(const Network& network, const TrainingOptions& training,
                     std::vector<Warning>& warnings) {
  // The variance of `per-unit` grows with the number of hidden units, and that of `tangent` hardly does.
  constexpr int kManyUnits = 256;
  int units = 0;
  for (int l = 0; l < network.depth; ++l) units += network.layers[l].units;
  if (units < kManyUnits || has_low_variance(*training.estimator)) return;
  warnings.push_back(
      {"option", "",
       fmt::format("with {} hidden units the {} estimator is noisy: the tangent or the pathwise estimator "
                   "would learn much "
                   "more in as many steps",
                   units, name_of(*training.estimator))});
}

void advise_on_range(const NetworkModel& model, const ReplayBuffer& data, std::vector<Warning>& warnings) {
  // By Chebyshev's inequality, at most 1% of a column of the first data was further out than this.
  constexpr double kFar = 10;
  if (!model.options.standardize) return;
  std::vector<double> values(model.network.inputs + model.network.outputs);
  std::vector<std::size_t> far(values.size());
  for (std::size_t row = 0; row < data.size(); ++row) {
    model.transform.features({data[row].obs, data[row].action}, values);
    model.transform.targets(data[row], std::span(values).last(model.network.outputs));
    for (std::size_t k = 0; k < values.size(); ++k) far[k] += std::abs(values[k]) > kFar ? 1 : 0;
  }
  if (100 * std::ranges::max(far) <= data.size()) return;
  warnings.push_back(
      {"range", "",
       fmt::format("{} of {} rows lie over {} standard deviations from the data that fixed the standardiser. "
                   "It is kept, so that "
                   "the old weights mean what they did; a fresh fit may do better",
                   std::ranges::max(far), data.size(), kFar)});
}

}  // namespace credence::detail
