#include "host/learn/identify/repeats.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/base/algebra/dense.hpp"
#include "host/base/statistics.hpp"

namespace credence::detail {

namespace {

/// The longest episode is outlined by so many means of blocks, and two outlines may be shifted by this share.
constexpr std::size_t kBlocks = 512;
constexpr double kMostShift = 0.1;
/// The mean over the outputs of their correlation. Two repeats share at least half of their variance.
constexpr double kRepeatCorrelation = 0.5;
/// With more motions than these, a model has too many to learn them by heart.
constexpr std::size_t kLeastMotions = 3, kMostMotions = 16;

/// Blocks × outputs. Each output has a mean of 0 and a length of 1, unless it never moves.
Matrix outline_of(const Record& record, const Stretch& episode, std::size_t block_rows) {
  Matrix outline = Matrix::Zero(std::max<std::size_t>(episode.rows() / block_rows, 1), record.ports.outputs);
  for (int j = 0; j < record.ports.outputs; ++j) {
    double held = 0;
    for (std::size_t row = 0; row < std::min(outline.rows() * block_rows, episode.rows()); ++row) {
      const double value = record.output(episode.begin + row, j);
      outline(row / block_rows, j) += held = std::isnan(value) ? held : value;
    }
    outline.col(j).array() -= outline.col(j).mean();
    outline.col(j).normalize();
  }
  return outline;
}

/// The correlation at the best shift.
double likeness(const Matrix& first, const Matrix& second) {
  double best = -1;
  const auto most = static_cast<Eigen::Index>(kMostShift * std::min(first.rows(), second.rows()));
  for (Eigen::Index shift = -most; shift <= most; ++shift) {
    const Eigen::Index late = std::max<Eigen::Index>(shift, 0), early = late - shift;
    const Eigen::Index blocks = std::min(first.rows() - late, second.rows() - early);
    const double sum = first.middleRows(late, blocks).cwiseProduct(second.middleRows(early, blocks)).sum();
    best = std::max(best, sum / static_cast<double>(first.cols()));
  }
  return best;
}

/// Episodes with a few slow moves each are often alike by chance. The pairs that were found unlike show how
/// far chance goes, on Fisher's scale.
bool is_beyond_chance(std::vector<double> alike, const std::vector<double>& unlike) {
  constexpr double kChanceSds = 5;
  const double squares = std::inner_product(unlike.begin(), unlike.end(), unlike.begin(), 0.0);
  return median(alike) > std::tanh(kChanceSds * std::sqrt(squares / static_cast<double>(unlike.size())));
}

}  // namespace

std::vector<int> repeated_motions(const Record& record, int warm_up) {
  if (record.episodes.size() <= kLeastMotions) return {};
  const std::size_t block_rows = (longest_of(record.episodes) + kBlocks - 1) / kBlocks;
  std::vector<Matrix> firsts;
  std::vector<std::size_t> rows;
  std::vector<int> motions;
  std::vector<double> alike, unlike;
  std::size_t repeated_rows = 0;
  for (const Stretch& episode : record.episodes) {
    if (episode.rows() <= 2 * static_cast<std::size_t>(warm_up)) {
      motions.push_back(kNoMotion);
      continue;
    }
    Matrix outline = outline_of(record, episode, block_rows);
    std::size_t motion = 0;
    for (; motion < firsts.size(); ++motion) {
      const double correlation = likeness(firsts[motion], outline);
      (correlation > kRepeatCorrelation ? alike : unlike).push_back(correlation);
      if (correlation > kRepeatCorrelation) break;
    }
    if (motion == kMostMotions) return {};
    if (motion < firsts.size()) {
      repeated_rows += episode.rows();
    } else {
      firsts.push_back(std::move(outline));
      rows.push_back(0);
    }
    rows[motion] += episode.rows();
    motions.push_back(static_cast<int>(motion));
  }
  const bool is_varied = firsts.size() >= kLeastMotions && 2 * std::ranges::max(rows) <= record.rows();
  const bool repeats = is_varied && 3 * repeated_rows >= record.rows() && is_beyond_chance(alike, unlike);
  return repeats ? motions : std::vector<int>{};
}

}  // namespace credence::detail
