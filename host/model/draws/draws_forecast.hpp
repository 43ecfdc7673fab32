#pragma once

#include <credence/draws.hpp>

#include <vector>

#include "host/model/forecast.hpp"

namespace credence::detail {

/// Plays plans through the draws of a fit, on their back end. It holds work space alone.
class DrawsForecast {
 public:
  /// `rollout` has one start. It has the plans' horizon if that start is the forecast's first row, and
  /// a step more for each row that it lies before that.
  void operator()(Draws& draws, const Rollout& rollout, const Plans& plans, Forecast& forecast);

 private:
  void find_bands(Draws& draws, const Rollout& rollout, Forecast& forecast);

  Trajectories trajectories_, noisy_;
  std::vector<double> repeated_;
};

}  // namespace credence::detail
