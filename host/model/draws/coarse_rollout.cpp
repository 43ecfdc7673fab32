#include "host/model/draws/coarse_rollout.hpp"

#include <algorithm>
#include <cmath>

namespace credence::detail {

int CoarseRollout::stride(const Transform& transform, const Rollout& fine) {
  const Standardiser& standardiser = transform.standardiser;
  if (standardiser.usual_span.empty() || !fine.spans.empty()) return 1;
  const double steps =
      standardiser.usual_span[0] * standardiser.usual_dt / transform.step(fine.dt.empty() ? 0 : fine.dt[0]);
  return static_cast<int>(std::clamp<double>(std::round(steps), 1, fine.horizon));
}

Rollout CoarseRollout::coarsen(const Transform& transform, const Rollout& fine, int stride) {
  const std::size_t width = transform.actions();
  actions_.clear();
  dt_.clear();
  spans_.clear();
  for (std::size_t candidate = 0; candidate < static_cast<std::size_t>(fine.candidates); ++candidate) {
    for (int begin = 0; begin < fine.horizon; begin += stride) {
      const int count = spans_.emplace_back(std::min(stride, fine.horizon - begin));
      const std::size_t first = candidate * fine.horizon + begin;
      for (std::size_t k = 0; k < width; ++k) {
        const auto action = [&](int step) { return fine.actions[(first + step) * width + k]; };
        double mean = action(transform.discrete() ? count / 2 : 0);
        for (int step = 1; step < count && !transform.discrete(); ++step)
          mean += (action(step) - action(0)) / count;
        actions_.push_back(mean);
      }
      if (fine.dt.empty()) continue;
      double& duration = dt_.emplace_back();
      for (int step = 0; step < count; ++step) duration += fine.dt[fine.dt.size() == 1 ? 0 : first + step];
    }
  }
  Rollout coarse = fine;
  coarse.actions = actions_;
  coarse.horizon = (fine.horizon + stride - 1) / stride;
  coarse.dt = dt_;
  coarse.spans = spans_;
  return coarse;
}

void CoarseRollout::refine(const Transform& transform, const Rollout& fine, int stride,
                           std::span<const double> origins, std::vector<float>& values) {
  const std::size_t candidates = fine.candidates, line = origins.size(), obs = transform.obs();
  const std::size_t steps = (fine.horizon + stride - 1) / stride, draws = values.size() / (steps * line);
  coarse_.assign(values.begin(), values.end());
  values.resize(draws * fine.horizon * line);
  for (std::size_t d = 0; d < draws; ++d) {
    for (int step = 0; step < fine.horizon; ++step) {
      const int begin = step / stride * stride;
      const float share =
          static_cast<float>(step - begin + 1) / static_cast<float>(std::min(stride, fine.horizon - begin));
      const std::size_t end = (d * steps + step / stride) * line;
      for (std::size_t at = 0; at < line; ++at) {
        const std::size_t j = at / candidates, start = fine.obs.size() == obs ? 0 : at % candidates;
        const float to = coarse_[end + at];
        const float from = j >= obs    ? to
                           : begin > 0 ? coarse_[end - line + at]
                                       : static_cast<float>(fine.obs[start * obs + j] - origins[at]);
        values[(d * fine.horizon + step) * line + at] = std::lerp(from, to, share);
      }
    }
  }
}

}  // namespace credence::detail
