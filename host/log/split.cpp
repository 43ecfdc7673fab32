#include "host/log/split.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace credence::detail {

std::size_t rows_of(std::span<const Stretch> stretches) {
  std::size_t rows = 0;
  for (const Stretch& stretch : stretches) rows += stretch.rows();
  return rows;
}

std::size_t longest_of(std::span<const Stretch> stretches) {
  return stretches.empty() ? 0 : std::ranges::max(stretches, {}, &Stretch::rows).rows();
}

std::vector<Stretch> after_warm_up(std::span<const Stretch> episodes, int warm_up) {
  std::vector<Stretch> stretches;
  for (const Stretch& episode : episodes) {
    if (episode.begin + warm_up < episode.end) stretches.push_back({episode.begin + warm_up, episode.end});
  }
  return stretches;
}

Split hold_out(std::span<const Stretch> stretches, std::span<const std::size_t> block_ends,
               const std::function<bool(std::size_t block)>& is_held) {
  Split split;
  std::size_t done = 0, block = 0;
  for (Stretch rest : stretches) {
    while (rest.rows() > 0) {
      while (block_ends[block] <= done) ++block;
      const std::size_t taken = std::min(block_ends[block] - done, rest.rows());
      std::vector<Stretch>& side = is_held(block) ? split.held_out : split.training;
      if (side.empty() || side.back().end != rest.begin) side.push_back({rest.begin});
      side.back().end = rest.begin += taken;
      done += taken;
    }
  }
  return split;
}

std::vector<Stretch> cut_stretch(const Stretch& stretch, double length, double phase, std::size_t shortest) {
  std::vector<Stretch> segments;
  for (std::size_t begin = stretch.begin, count = 0; begin < stretch.end; ++count) {
    const std::size_t end = stretch.begin + std::llround((static_cast<double>(count) + phase) * length);
    if (end == begin) continue;
    begin = segments.emplace_back(Stretch{begin, end + shortest > stretch.end ? stretch.end : end}).end;
  }
  return segments;
}

std::size_t sampled_place(std::size_t index, std::size_t count, std::size_t all) {
  const std::size_t first = index * all / count, end = (index + 1) * all / count;
  // Steps of the golden ratio fall into no period, where even ones would see one phase of a periodic log.
  return first + static_cast<std::size_t>(std::fmod((index + 1.0) * std::numbers::phi, 1.0) * (end - first));
}

std::vector<Stretch> sample_stretches(const Log& log, std::size_t rows) {
  if (log.rows() <= rows) return log.episodes;
  constexpr std::size_t kWindows = 8;
  std::vector<Stretch> stretches;
  for (std::size_t window = 0; window < kWindows; ++window) {
    const std::size_t begin =
        (log.rows() - rows) * (2 * window + 1) / (2 * kWindows) + window * (rows / kWindows);
    const std::size_t end = begin + rows / kWindows;
    for (auto episode = std::ranges::upper_bound(log.episodes, begin, {}, &Log::Episode::end);
         episode != log.episodes.end() && episode->begin < end; ++episode) {
      stretches.push_back({std::max(episode->begin, begin), std::min(episode->end, end)});
    }
  }
  return stretches;
}

}  // namespace credence::detail
