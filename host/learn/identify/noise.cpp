#include "host/learn/identify/noise.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "host/base/statistics.hpp"
#include "host/learn/identify/record_reach.hpp"

namespace credence::detail {

namespace {

/// Runs are made of each length from this one up, four times at a stage, with so many rows for each.
constexpr std::size_t kShortestRun = 8, kRowsOfALength = 8192;
constexpr std::size_t kLeastCellsOfKnot = 16;
constexpr double kLeastNoiseVariance = 1e-12;
/// What the mixture's own variance may be multiplied by.
constexpr std::array kVarianceFactors{0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0};

/// One cell of a free run.
struct Miss {
  double residual;
  double variance;  ///< the mixture's own
  double doubt;     ///< as a variance
  double place;     ///< of its step among the knots
};

/// Of one output, by the nearest knot.
using MissesByKnot = std::array<std::vector<Miss>, kNoiseKnots>;
/// A variance at each knot.
using NoiseCurve = std::vector<double>;

/// Without a reach, neither the doubt nor the mixture's own variance is measured.
void add_misses(const Problem& problem, const Mixture& mixture, const Reach& reach,
                std::span<const Stretch> stretches, TrajectoryBackend& backend,
                std::vector<MissesByKnot>& misses) {
  const int warm_up = problem.warm_up, outputs = mixture.ports.outputs;
  const Units& units = problem.units;
  Doubt doubt(reach);
  std::vector<double> values(outputs + units.actions());
  const auto take = [&](std::size_t row, const float* expected) {
    read_logged(problem, row, values);
    for (int j = 0; expected != nullptr && j < outputs; ++j)
      values[units.obs_of_output[j]] = units.to_log(j, expected[j]);
    doubt.take(values, std::span(values).subspan(outputs), problem.record.pace(row), expected == nullptr);
  };
  // Steps that the stretches barely reach would be measured on a few rows of one run.
  for (std::size_t first = 0, length = kShortestRun; longest_of(stretches) >= first + first / 4;
       first = length, length *= 4) {
    // A short segment costs its warm-up too.
    const std::size_t rows = kRowsOfALength * length / (length + warm_up);
    const std::vector<Segment> segments =
        cut_segments(problem.record, stretches, {warm_up, length, rows, length == kShortestRun ? rows : 8})
            .list;
    const MixtureTrace trace = trace_mixture(mixture, backend, warm_up, segments, !reach.columns.empty());
    for_each_scored_row(
        segments, warm_up, [&](const Segment& segment, std::size_t step, std::size_t row, std::size_t at) {
          if (step == 0) doubt.restart();
          for (std::size_t before = segment.first; step == 0 && before < row; ++before) take(before, nullptr);
          take(row, &trace.median[at * outputs]);
          const double place = std::min(std::log2(step + 1.0), kNoiseKnots - 1.0);
          for (int j = 0; j < outputs; ++j) {
            const double residual = trace.median[at * outputs + j] - problem.record.output(row, j);
            if (std::isnan(residual)) continue;
            misses[j][std::lround(place)].push_back(
                {residual, trace.variance[at * outputs + j],
                 std::pow(doubt.sd(units.obs_of_output[j]) / units.output_scale[j], 2), place});
          }
        });
  }
}

double variance_at(const NoiseCurve& curve, double place) {
  const int knot = std::min(static_cast<int>(place), kNoiseKnots - 2);
  return curve[knot] * std::pow(curve[knot + 1] / curve[knot], place - knot);
}

/// The noise variance at a knot with which 90% of the misses near it would lie inside their bands, if the
/// noise grows as `shape` does. Absent where there are none.
std::optional<double> needed_noise(const MissesByKnot& misses, int knot, int reach, double factor,
                                   const NoiseCurve& shape) {
  std::vector<double> each;
  // A slow sensor may have no sample so near to the warm-up, and then later ones stand in.
  for (int near = std::max(knot - reach, 0);
       near < kNoiseKnots && (near <= knot + reach || each.size() < kLeastCellsOfKnot); ++near) {
    for (const Miss& miss : misses[near]) {
      each.push_back((std::pow(miss.residual / kZ90, 2) - factor * miss.variance - miss.doubt) /
                     variance_at(shape, miss.place));
    }
  }
  if (each.empty()) return std::nullopt;
  return shape[knot] * quantile(each, 0.9);
}

/// The nearest curve that never falls, by pooling neighbours that do. A running maximum would keep every
/// chance excess for good.
void make_rising(NoiseCurve& curve) {
  std::vector<std::pair<double, int>> pools;  // a mean, and its count
  for (const double value : curve) {
    pools.emplace_back(value, 1);
    while (pools.size() > 1 && pools[pools.size() - 2].first > pools.back().first) {
      const auto [mean, count] = pools.back();
      pools.pop_back();
      auto& [before, counted] = pools.back();
      before = std::lerp(before, mean, 1.0 * count / (counted + count));
      counted += count;
    }
  }
  curve.clear();
  for (const auto& [mean, count] : pools) curve.insert(curve.end(), count, mean);
}

/// Of the first knots, as far as they have enough misses, and never below `least`.
NoiseCurve measured_curve(const MissesByKnot& misses, int reach, double factor, const NoiseCurve& shape,
                          double least) {
  NoiseCurve curve;
  int last = kNoiseKnots - 1;
  while (last > 0 && misses[last].size() < kLeastCellsOfKnot) --last;
  for (int knot = 0; knot <= last; ++knot)
    curve.push_back(needed_noise(misses, knot, reach, factor, shape).value_or(0));
  make_rising(curve);
  for (double& variance : curve) variance = std::max(variance, least);
  return curve;
}

/// Never falling. Past the log's own length it grows as it last did, but no faster than the steps, and only
/// until the model has settled.
NoiseCurve training_curve(const MissesByKnot& misses, const NoiseCurve& shape, int reach, double memory) {
  constexpr double kFastest = 4, kSettled = 4;
  NoiseCurve curve = measured_curve(misses, reach, 0, shape, kLeastNoiseVariance);
  for (auto knot = std::ssize(curve); knot < kNoiseKnots; ++knot) {
    const bool grows = knot > 2 && std::exp2(knot) <= kSettled * memory;
    curve.push_back(curve.back() *
                    (grows ? std::min(std::sqrt(curve.back() / curve[knot - 3]), kFastest) : 1));
  }
  return curve;
}

/// Held-out rows overstate what the final model will miss, since a part of a short log holds things that the
/// rest does not, and training rows understate it. As in Efron's .632 estimator, the truth is taken to lie a
/// third of the way down, here in logarithms. This shrinks the misses so, and gives their usual share of
/// variance.
double shrink_to_final(MissesByKnot& held_out, const NoiseCurve& training) {
  std::vector<double> shares(kNoiseKnots, 1), measured{};
  for (int knot = 0; knot < kNoiseKnots; ++knot) {
    if (held_out[knot].empty()) continue;
    const std::optional<double> held = needed_noise(held_out, knot, 1, 0, training);
    if (held)
      measured.push_back(shares[knot] = *held > training[knot] ? std::cbrt(training[knot] / *held) : 1);
  }
  for (int knot = 0; knot < kNoiseKnots; ++knot) {
    for (Miss& miss : held_out[knot]) miss.residual *= std::sqrt(shares[knot]), miss.doubt *= shares[knot];
  }
  return measured.empty() ? 1 : median(measured);
}

NoiseCurve noise_curve(const MissesByKnot& held_out, const MissesByKnot& on_training,
                       const NoiseCurve& training, double factor, bool integrates) {
  NoiseCurve noise = measured_curve(held_out, 1, factor, training, training[0] / 2);
  // A few blocks can miss all of a log's hard parts.
  const NoiseCurve least = measured_curve(on_training, 1, factor, training, 0);
  for (std::size_t knot = 0; knot < noise.size(); ++knot)
    noise[knot] = std::max(noise[knot], least[std::min(knot, least.size() - 1)]);
  for (auto knot = std::ssize(noise); knot < kNoiseKnots; ++knot) {
    // Training has fitted the log's own drift, but an integrator's errors go on adding up as they did on
    // held-out rows. Over twice the rows, a random walk's variance grows 2 times, and a bias's 4 times.
    constexpr double kWalkAndBias = 2.8;
    const double least_growth =
        integrates && knot > 2 ? std::min(std::sqrt(noise.back() / noise[knot - 3]), kWalkAndBias) : 1;
    noise.push_back(noise.back() * std::max(training[knot] / training[knot - 1], least_growth));
  }
  return noise;
}

/// The interval score of Gneiting and Raftery (2007), which only honest bands minimise, with each knot
/// counted alike.
double interval_score(const MissesByKnot& held_out, const NoiseCurve& noise, double factor) {
  constexpr double kMissPenalty = 10;  // 1 over the share that may be missed
  double score = 0;
  for (const std::vector<Miss>& misses : held_out) {
    double sum = 0;
    for (const Miss& miss : misses) {
      const double half_width =
          kZ90 * std::sqrt(factor * miss.variance + miss.doubt + variance_at(noise, miss.place));
      sum += half_width + kMissPenalty * std::max(0.0, std::abs(miss.residual) - half_width);
    }
    if (!misses.empty()) score += std::log(sum);
  }
  return score;
}

}  // namespace

Mixture mixture_of(std::span<const Candidate> candidates) {
  const Candidate& first = candidates.front();
  Mixture mixture{.ports = first.shape, .delays = first.delays};
  mixture.variance_factor.assign(first.shape.outputs, 1);
  mixture.ports.states = mixture.ports.hidden = 0;
  for (const Candidate& candidate : candidates) {
    const bool finished = !candidate.particles.empty();
    const std::vector<double>& particles = finished ? candidate.particles : candidate.theta;
    mixture.components.push_back(
        {candidate.shape, {particles.begin(), particles.end()}, finished ? candidate.probe : 1});
  }
  for (int i = 0; i < kNoiseKnots * first.shape.outputs; ++i) {
    const int output = i % first.shape.outputs;
    mixture.noise_sd.push_back(first.longest_error[output] * first.result_sd[first.shape.states + output]);
  }
  return mixture;
}

Mixture calibrated_mixture(const Problem& problem, const FinalFits& final_fits, double memory,
                           TrajectoryBackend& kernels) {
  Mixture mixture = mixture_of(final_fits.refitted);
  const RecordBackend backend(kernels, problem.units);
  backend->write_rows(delayed(problem.record, mixture.delays).values);
  const int outputs = mixture.ports.outputs;
  std::vector<MissesByKnot> on_training(outputs), held_out(outputs);
  add_misses(problem, mixture, {}, after_warm_up(problem.record.episodes, problem.warm_up), *backend,
             on_training);
  for (int fold = 0; fold < kFolds; ++fold) {
    std::vector<Candidate> validated = final_fits.validated;
    std::erase_if(validated, [&](const Candidate& candidate) { return candidate.fold != fold; });
    if (validated.empty()) continue;
    const Split split = split_of(problem, validated.front().predicts, fold);
    add_misses(problem, mixture_of(validated), reach_of(problem, split.training, validated.front(), memory),
               split.held_out, *backend, held_out);
  }
  for (int j = 0; j < outputs; ++j) {
    // Each knot's misses are first taken alone, and then with their neighbours' along that shape.
    const NoiseCurve training = training_curve(
        on_training[j], training_curve(on_training[j], NoiseCurve(kNoiseKnots, 1), 0, memory), 1, memory);
    const double share = shrink_to_final(held_out[j], training);
    const auto noise_with = [&](double factor) {
      return noise_curve(held_out[j], on_training[j], training, factor,
                         final_fits.refitted.front().integrators > 0);
    };
    std::array<double, kVarianceFactors.size()> scores{};
    std::ranges::transform(kVarianceFactors, scores.begin(), [&](double factor) {
      return interval_score(held_out[j], noise_with(share * factor), share * factor);
    });
    mixture.variance_factor[j] =
        share * kVarianceFactors.at(std::ranges::min_element(scores) - scores.begin());
    const NoiseCurve noise = noise_with(mixture.variance_factor[j]);
    for (int knot = 0; knot < kNoiseKnots; ++knot)
      mixture.noise_sd[knot * outputs + j] = std::sqrt(noise[knot]);
  }
  return mixture;
}

}  // namespace credence::detail
