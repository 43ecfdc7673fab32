#include "host/learn/fit/pseudo_rows.hpp"

#include <algorithm>

#include "kernels/common/random.hpp"

namespace credence::detail {

void Box::include(std::span<const float> rows, std::size_t width) {
  if (low.empty() && !rows.empty()) {
    low.assign(rows.begin(), rows.begin() + width);
    high = low;
  }
  for (std::size_t at = 0; at < rows.size(); at += width) {
    for (std::size_t k = 0; k < width; ++k) {
      low[k] = std::min(low[k], rows[at + k]);
      high[k] = std::max(high[k], rows[at + k]);
    }
  }
}

EncodedRows make_pseudo_rows(const Box& inputs, const Box& targets, std::span<const float> sample,
                             std::uint64_t seed) {
  // Distances from the middle of the box, in half ranges. A pseudo-row among precise rows would cost them
  // dearly.
  const double kNearest = 2, kFarthest = 12;
  const auto place = [](const Box& box, std::size_t k, double half_ranges) {
    const double half = box.high[k] > box.low[k] ? (box.high[k] - box.low[k]) / 2.0 : 1.0;
    return static_cast<float>((box.low[k] + box.high[k]) / 2.0 + half * half_ranges);
  };
  const std::size_t width = inputs.low.size();
  Random random({seed, Purpose::pseudo_rows});
  EncodedRows rows;
  for (std::size_t row = 0; row < kPseudoRows; ++row) {
    const auto base = sample.subspan(random.below(sample.size() / width) * width, width);
    const double distance = kNearest * std::pow(kFarthest / kNearest, random.uniform());
    const std::size_t outside = random.below(width);
    const double moved_share = random.uniform();
    for (std::size_t k = 0; k < width; ++k) {
      const double offset = random.uniform(-distance, distance);
      rows.inputs.push_back(k == outside ? place(inputs, k, std::copysign(distance, offset))
                            : random.uniform() < moved_share ? place(inputs, k, offset)
                                                             : base[k]);
    }
    for (std::size_t j = 0; j < targets.low.size(); ++j)
      rows.targets.push_back(place(targets, j, 2 * random.normal()));
  }
  return rows;
}

}  // namespace credence::detail
