#include "host/learn/identify/tiers.hpp"

#include <algorithm>
#include <numeric>

namespace credence::detail {

// Lloyd's algorithm on the logarithms, from equal groups in the order of their sums.
std::vector<std::vector<std::size_t>> tiers_of(const Matrix& variances) {
  // Each tier is a call of the back end, which takes several segments at a time.
  constexpr std::size_t kMostTiers = 16, kUsualSegments = 24;
  constexpr int kRounds = 5;
  const Matrix logs = variances.array().log();
  const auto segments = static_cast<std::size_t>(logs.cols());
  std::vector<std::size_t> order(segments);
  std::iota(order.begin(), order.end(), 0);
  const Vector sums = logs.colwise().sum();
  std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return sums[a] < sums[b]; });
  std::vector<std::vector<std::size_t>> tiers(
      std::clamp<std::size_t>(segments / kUsualSegments, 1, kMostTiers));
  for (std::size_t k = 0; k < segments; ++k) tiers[k * tiers.size() / segments].push_back(order[k]);
  for (int round = 0; round < kRounds; ++round) {
    Matrix centres(logs.rows(), tiers.size());
    for (std::size_t t = 0; t < tiers.size(); ++t) {
      centres.col(t) = logs(Eigen::all, tiers[t]).rowwise().mean();
      tiers[t].clear();
    }
    for (std::size_t segment = 0, nearest = 0; segment < segments; ++segment) {
      (centres.colwise() - logs.col(segment)).colwise().squaredNorm().minCoeff(&nearest);
      tiers[nearest].push_back(segment);
    }
    std::erase(tiers, std::vector<std::size_t>{});
  }
  return tiers;
}

}  // namespace credence::detail
