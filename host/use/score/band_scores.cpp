#include "host/use/score/band_scores.hpp"

#include <algorithm>
#include <cmath>

#include "host/base/statistics.hpp"
#include "host/base/turns.hpp"
#include "host/log/history.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

namespace {

/// A value has run away once it lies outside its range by this many times the range.
constexpr double kRunawayRanges = 10;
constexpr std::size_t kMostStarts = 4096;

}  // namespace

void OutputRanges::include(std::size_t output, double value) {
  ranges_[output].least = std::fmin(ranges_[output].least, value);
  ranges_[output].most = std::fmax(ranges_[output].most, value);
}

bool OutputRanges::is_far_out(std::size_t output, double value) const {
  const Range& range = ranges_[output];
  const double room = kRunawayRanges * (range.most - range.least);
  return range.radian > 0 ? !std::isfinite(value)
                          : !(range.least - room <= value && value <= range.most + room);
}

std::optional<Runaway> first_runaway(const Fan& fan, const OutputRanges& ranges) {
  for (std::size_t i = 0; i < fan.mean.size(); ++i) {
    const std::size_t output = i % ranges.size();
    for (const double value : {fan.mean[i], fan.q05[i], fan.q95[i]}) {
      if (ranges.is_far_out(output, value)) return Runaway{static_cast<int>(i / ranges.size()) + 1, output};
    }
  }
  return std::nullopt;
}

std::vector<std::size_t> spread_starts(std::span<const std::size_t> starts) {
  std::vector<std::size_t> some(std::min(starts.size(), kMostStarts));
  for (std::size_t i = 0; i < some.size(); ++i) some[i] = starts[spread_row(i, some.size(), starts.size())];
  return some;
}

BandScores::BandScores(OutputRanges ranges, std::vector<std::string> names)
    : ranges_(std::move(ranges)), names_(std::move(names)), outputs_(names_.size()) {}

void BandScores::add(std::size_t output, std::size_t step, double logged, const Band& band) {
  if (std::isnan(logged)) return;
  Output& sums = outputs_[output];
  if (ranges_.radian(output) > 0) logged = nearest_turn(logged, band.median, ranges_.radian(output));
  sums.squares += std::pow(logged - band.median, 2);
  sums.widths.push_back(
      static_cast<float>(std::fmin(band.high - band.low, std::numeric_limits<float>::max())));
  if (ranges_.is_far_out(output, band.low) || ranges_.is_far_out(output, band.high)) {
    ++sums.runaways;
    sums.first_runaway = std::min(sums.first_runaway, step);
  } else if (band.low <= logged && logged <= band.high) {
    ++covered_;
  }
}

FreeRunEvaluation BandScores::of_free_run(int warm_up, std::size_t rows) {
  FreeRunEvaluation scores{.warm_up = warm_up, .rows = rows};
  double values = 0;
  for (std::size_t j = 0; j < outputs_.size(); ++j) {
    Output& sums = outputs_[j];
    const auto count = static_cast<double>(sums.widths.size());
    values += count;
    scores.rmse.push_back(std::sqrt(sums.squares / count));
    scores.width_90.push_back(count > 0 ? median(sums.widths) : std::numeric_limits<double>::quiet_NaN());
    if (sums.runaways == 0) continue;
    scores.warnings.push_back(
        {"unstable", names_[j],
         fmt::format(
             "the simulation of '{}' runs away: by step {}, and in {:.3g}% of the scored values, its "
             "90% band lies more "
             "than {} times the logged range outside that range. Those values do not count as covered",
             names_[j], sums.first_runaway + 1, 100 * sums.runaways / count, kRunawayRanges)});
  }
  require(values > 0, "no observation was logged in the rows that would be scored");
  scores.coverage_90 = static_cast<double>(covered_) / values;
  return scores;
}

HorizonEvaluation BandScores::of_horizon(std::size_t starts) {
  FreeRunEvaluation scores = of_free_run(0, 0);
  return {starts, std::move(scores.rmse), scores.coverage_90, std::move(scores.width_90),
          std::move(scores.warnings)};
}

}  // namespace credence::detail
