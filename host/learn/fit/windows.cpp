#include "host/learn/fit/windows.hpp"

#include <algorithm>
#include <cmath>

#include "host/base/statistics.hpp"
#include "kernels/common/random.hpp"

namespace credence::detail {

namespace {

constexpr int kMostWindows = 128;
constexpr int kMostWindowSteps = 8192;
constexpr int kMostDistances = 16;  // neighbouring steps say much the same

std::vector<std::size_t> random_starts(std::span<const std::uint32_t> rows, int horizon,
                                       const NoiseKey& key) {
  std::vector<std::size_t> starts(std::min(kMostWindows, kMostWindowSteps / horizon));
  Random random(key);
  for (std::size_t& start : starts) start = rows[random.below(rows.size())];
  return starts;
}

}  // namespace

Windows::Windows(const NetworkModel& model, const ReplayBuffer& data, std::span<const std::uint32_t> rows,
                 int horizon, const NoiseKey& key)
    : transform_(model.transform),
      data_(data),
      starts_(random_starts(rows, horizon, key)),
      logged_(model, data, starts_, horizon) {
  const Rollout rollout = logged_.rollout(/*noise=*/false);
  const int spacing = (rollout.horizon + kMostDistances - 1) / kMostDistances;
  for (int step = spacing - 1; step < rollout.horizon; step += spacing) {
    for (int j = 0; j < transform_.obs(); ++j) {
      for (int window = 0; window < rollout.candidates; ++window) {
        if (step < logged_.length(window)) checkpoints_.push_back({step, j, window});
      }
    }
  }
}

Eigen::MatrixXd Windows::misses(Predictor& predictor) {
  const Rollout rollout = logged_.rollout(/*noise=*/false);
  simulator_.run(predictor, rollout, {}, origins_, values_);
  evaluations_ += values_.size() / predictor.outputs();
  const std::size_t windows = starts_.size(), each = values_.size() / predictor.draws();
  Eigen::MatrixXd misses(checkpoints_.size(), predictor.draws());
  for (Eigen::Index at = 0; at < misses.rows(); ++at) {
    const auto [step, j, window] = checkpoints_[at];
    const double logged = data_[starts_[window] + step].next_obs[j] - origins_[j * windows + window];
    const std::size_t place = (step * predictor.outputs() + j) * windows + window;
    for (int d = 0; d < predictor.draws(); ++d) {
      const double miss = transform_.difference(j, logged, values_[d * each + place]);
      misses(at, d) = std::isfinite(miss) ? miss : HUGE_VAL;
    }
  }
  return misses;
}

Eigen::ArrayXd Windows::median_misses(Predictor& predictor) {
  Eigen::MatrixXd all = misses(predictor).transpose();
  Eigen::ArrayXd medians(all.cols());
  for (Eigen::Index at = 0; at < all.cols(); ++at) medians[at] = median(all.col(at));
  return medians;
}

Eigen::ArrayXd Windows::scales(const Eigen::ArrayXd& misses) const {
  constexpr double kSdOverMedianSize = 1.4826;  // of a Gaussian
  Eigen::ArrayXd scales(misses.size());
  for (Eigen::Index first = 0, end = 0; first < misses.size(); first = end) {
    const Checkpoint& group = checkpoints_[first];
    while (end < misses.size() && checkpoints_[end].step == group.step && checkpoints_[end].obs == group.obs)
      ++end;
    // An observation that rests can be met exactly, and floats resolve no less than this.
    const double least = 1e-4 * transform_.unit(group.obs, 0);
    scales.segment(first, end - first) =
        std::max(kSdOverMedianSize * median(Eigen::ArrayXd(misses.segment(first, end - first).abs())), least);
  }
  return scales;
}

}  // namespace credence::detail
