#include "host/model/network/saturation.hpp"

namespace credence::detail {

void SaturationFinder::Peak::include(double from, double to) {
  if (to > value) *this = {.value = to, .second = value, .second_rows = rows};
  if (to == value) {
    ++rows;
    if (from < to) ++arrivals;
  } else if (to > second) {
    second = to;
    second_rows = 1;
  } else if (to == second) {
    ++second_rows;
  }
}

// A start that is held is never arrived at, and the top step of a coarse sensor is no more common than the
// next.
bool SaturationFinder::Peak::is_limit(std::size_t all_rows) const {
  return rows >= 10 && 100 * rows >= all_rows && arrivals >= 2 && rows >= 5 * second_rows;
}

void SaturationFinder::include(const Row& row) {
  highs_.resize(row.obs.size());
  lows_.resize(row.obs.size());
  ++rows_;
  for (std::size_t j = 0; j < row.obs.size(); ++j) {
    highs_[j].include(row.obs[j], row.next_obs[j]);
    lows_[j].include(-row.obs[j], -row.next_obs[j]);
  }
}

Saturation SaturationFinder::of(int obs) const {
  Saturation saturation;
  if (lows_[obs].is_limit(rows_)) saturation.low = -lows_[obs].value;
  if (highs_[obs].is_limit(rows_)) saturation.high = highs_[obs].value;
  return saturation;
}

}  // namespace credence::detail
