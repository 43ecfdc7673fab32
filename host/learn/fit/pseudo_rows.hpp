#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "host/model/network/model.hpp"

// The max-entropy prior is the Gaussian prior times the likelihood of pseudo-rows that lie away from the data
// and whose targets come from a broad reference distribution.
namespace credence::detail {

inline constexpr std::size_t kPseudoRows = 8192;
/// Together they count as this many rows. The temperature does not scale them: held-out rows lie among the
/// data, so the search would always lower it to be rid of them.
inline constexpr double kPseudoWeight = 150;

/// The bounding box of the rows that it has been shown.
struct Box {
  std::vector<float> low, high;

  void include(std::span<const float> rows, std::size_t width);
};

/// Each input is a row of `sample` with some coordinates moved outside `inputs`. Each target is Gaussian,
/// with the middle of `targets` as its mean and its range as its sd.
EncodedRows make_pseudo_rows(const Box& inputs, const Box& targets, std::span<const float> sample,
                             std::uint64_t seed);

}  // namespace credence::detail
