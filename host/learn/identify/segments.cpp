#include "host/learn/identify/segments.hpp"

#include <credence/limits.hpp>

#include <algorithm>
#include <cmath>

namespace credence::detail {

namespace {

/// Several blocks see more of a log that changes as it goes, and long ones show more of a model's drift.
constexpr std::size_t kMostBlocksOfFold = 4;
constexpr std::size_t kWantedBlockRows = 250;
constexpr std::size_t kMostOverlap = 4;

/// Cuts into equal pieces, with each cut moved on by `phase` of a piece.
void append_pieces(const Record& record, const Stretch& stretch, const Cut& cut, double phase,
                   std::vector<Segment>& segments) {
  const auto rows = static_cast<double>(stretch.rows());
  const double piece = rows / std::ceil(rows / static_cast<double>(cut.length));
  for (auto [begin, end] : cut_stretch(stretch, piece, phase)) {
    while (begin < end && !record.is_logged(begin - 1)) ++begin;
    if (begin < end) {
      segments.push_back(
          {static_cast<std::uint32_t>(begin - cut.warm_up), static_cast<std::uint32_t>(end - begin)});
    }
  }
}

void count_cells(const Record& record, int warm_up, Segments& segments) {
  for_each_scored_row(segments.list, warm_up, [&](const Segment&, std::size_t, std::size_t row, std::size_t) {
    for (int j = 0; j < record.ports.outputs; ++j)
      segments.cells[j] += std::isnan(record.output(row, j)) ? 0 : 1;
  });
}

}  // namespace

int choose_warm_up(const Record& record) {
  std::vector<std::size_t> lengths;
  lengths.reserve(record.episodes.size());
  for (const Stretch& episode : record.episodes) lengths.push_back(episode.rows());
  std::ranges::sort(lengths);
  // The length of the episode that holds the median row.
  auto usual = lengths.begin();
  for (std::size_t rows = *usual; 2 * rows < record.rows(); rows += *usual) ++usual;
  return static_cast<int>(
      std::clamp<std::size_t>(std::min(*usual / 4, record.rows() / 12), 1, limits::kWarmUp));
}

Split split_record(const Record& record, int warm_up, int fold) {
  const std::vector<Stretch> all = after_warm_up(record.episodes, warm_up);
  const std::size_t rows = rows_of(all);
  const std::size_t blocks =
      kFolds * std::clamp<std::size_t>(rows / (kFolds * kWantedBlockRows), 1, kMostBlocksOfFold);
  std::vector<std::size_t> ends(blocks);
  for (std::size_t block = 0; block < blocks; ++block)
    ends[block] = ((block + 1) * rows + blocks - 1) / blocks;
  // The place moves from one group of blocks to the next, or a periodic log could lose one whole phase.
  return hold_out(all, ends, [&](std::size_t block) {
    return block % kFolds == (2 + 2 * fold + block / kFolds * 3) % kFolds;
  });
}

Segments cut_segments(const Record& record, std::span<const Stretch> stretches, const Cut& cut) {
  Segments segments{.cells = std::vector<double>(record.ports.outputs)};
  std::vector<Segment>& list = segments.list;
  for (const Stretch& stretch : stretches) append_pieces(record, stretch, cut, 0, list);
  if (list.empty()) return segments;

  const std::size_t rows = scored_rows(list);
  if (rows > cut.most_rows) {
    const std::size_t all = list.size();
    const std::size_t kept = std::min(all, std::max(all * cut.most_rows / rows, cut.least_sampled));
    for (std::size_t i = 0; i < kept; ++i) list[i] = list[sampled_place(i, kept, all)];
    list.resize(kept);
  } else {
    const std::size_t overlap =
        std::min({(cut.wanted_segments + list.size() - 1) / list.size(), cut.most_rows / rows, kMostOverlap});
    segments.overlap = static_cast<double>(overlap);
    for (std::size_t pass = 1; pass < overlap; ++pass) {
      for (const Stretch& stretch : stretches)
        append_pieces(record, stretch, cut, pass / segments.overlap, list);
    }
  }
  std::stable_sort(list.begin(), list.end(),
                   [](const Segment& a, const Segment& b) { return a.rows > b.rows; });
  count_cells(record, cut.warm_up, segments);
  return segments;
}

Segments some_segments(const Record& record, const Segments& all, std::span<const std::size_t> places,
                       int warm_up) {
  Segments some{.overlap = all.overlap, .cells = std::vector<double>(record.ports.outputs)};
  for (const std::size_t place : places) some.list.push_back(all.list[place]);
  count_cells(record, warm_up, some);
  return some;
}

}  // namespace credence::detail
