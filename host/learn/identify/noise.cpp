#include "host/learn/identify/noise.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "host/base/statistics.hpp"

namespace credence::detail {

namespace {

constexpr std::size_t kRowsOfBin = 8192;
constexpr std::size_t kLeastCellsOfBin = 16;
constexpr double kLeastNoiseVariance = 1e-12;
/// What the mixture's own variance may be multiplied by.
constexpr std::array kVarianceFactors{0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0};

/// One cell of a free run.
struct Miss {
  double residual;
  double variance;  ///< the mixture's own
};

/// Of one output.
using MissesByBin = std::array<std::vector<Miss>, kNoiseBins>;

void add_misses(const Problem& problem, const Mixture& mixture, std::span<const Stretch> stretches,
                bool with_probes, TrajectoryBackend& backend, std::vector<MissesByBin>& misses) {
  const int warm_up = problem.warm_up, outputs = mixture.ports.outputs;
  for (int bin = 0; bin < kNoiseBins; ++bin) {
    const std::size_t first = bin == 0 ? 0 : noise_bin_end(bin - 1);
    // A bin that the stretches barely reach would be measured on a few rows of one run.
    if (longest_of(stretches) < first + first / 4) return;
    // A short segment costs its warm-up too.
    const std::size_t length = noise_bin_end(bin), rows = kRowsOfBin * length / (length + warm_up);
    const std::vector<Segment> segments =
        cut_segments(problem.record, stretches, {warm_up, length, rows, 8}).list;
    const MixtureTrace trace = trace_mixture(mixture, backend, warm_up, segments, with_probes);
    for_each_scored_row(
        segments, warm_up, [&](const Segment&, std::size_t step, std::size_t row, std::size_t place) {
          for (int j = 0; j < outputs && step >= first; ++j) {
            const double residual = trace.median[place * outputs + j] - problem.record.output(row, j);
            if (!std::isnan(residual))
              misses[j][bin].push_back({residual, trace.variance[place * outputs + j]});
          }
        });
  }
}

/// The noise variance with which 90% of the misses would lie inside their bands.
double needed_noise(std::span<const Miss> misses, double factor) {
  std::vector<double> each(misses.size());
  std::ranges::transform(misses, each.begin(), [&](const Miss& miss) {
    return std::pow(miss.residual / kZ90, 2) - factor * miss.variance;
  });
  return quantile(each, 0.9);
}

/// By bin, and never falling. Past the log's own length it grows as it last did, but no faster than the
/// steps.
std::vector<double> training_variances(const MissesByBin& misses) {
  constexpr double kFastest = 16;
  std::vector<double> variances;
  for (const std::vector<Miss>& of_bin : misses) {
    const double last = variances.empty() ? kLeastNoiseVariance : variances.back();
    const double growth =
        variances.size() < 2 ? 1 : std::min(last / variances[variances.size() - 2], kFastest);
    variances.push_back(of_bin.size() >= kLeastCellsOfBin ? std::max(last, needed_noise(of_bin, 0))
                                                          : last * growth);
  }
  return variances;
}

/// Held-out rows overstate what the final model will miss, since a part of a short log holds things that the
/// rest does not, and training rows understate it. As in Efron's .632 estimator, the truth is taken to lie a
/// third of the way down, here in logarithms. This is its share of the held-out variance.
double final_share(std::span<const Miss> held_out, std::span<const Miss> on_training) {
  if (std::min(held_out.size(), on_training.size()) < kLeastCellsOfBin) return 1;
  const double held = needed_noise(held_out, 0), trained = needed_noise(on_training, 0);
  return held > trained
             ? std::cbrt(std::max(trained, kLeastNoiseVariance) / std::max(held, kLeastNoiseVariance))
             : 1;
}

/// Shrinks the held-out misses to the final model's, and gives their share of variance over all bins.
double shrink_misses(MissesByBin& held_out, const MissesByBin& on_training) {
  std::vector<Miss> all_held_out, all_trained;
  for (int bin = 0; bin < kNoiseBins && !held_out[bin].empty(); ++bin) {
    all_held_out.insert(all_held_out.end(), held_out[bin].begin(), held_out[bin].end());
    all_trained.insert(all_trained.end(), on_training[bin].begin(), on_training[bin].end());
    const double scale = std::sqrt(final_share(held_out[bin], on_training[bin]));
    for (Miss& miss : held_out[bin]) miss.residual *= scale;
  }
  return final_share(all_held_out, all_trained);
}

std::vector<double> noise_variances(const MissesByBin& held_out, const MissesByBin& on_training,
                                    double factor, bool integrates) {
  const std::vector<double> training = training_variances(on_training);
  std::vector<double> noise;
  for (int bin = 0; bin < kNoiseBins; ++bin) {
    if (held_out[bin].size() >= kLeastCellsOfBin) {
      noise.push_back(
          std::max(bin == 0 ? training[0] / 2 : noise.back(), needed_noise(held_out[bin], factor)));
      // A few blocks can miss all of a log's hard parts.
      if (on_training[bin].size() >= kLeastCellsOfBin)
        noise.back() = std::max(noise.back(), needed_noise(on_training[bin], factor));
    } else if (bin == 0) {
      noise.push_back(training[0]);
    } else {
      // Training has fitted the log's own drift, but an integrator's errors go on adding up as they did on
      // held-out rows. Over four times the rows, a random walk's variance grows 4 times, and a bias's 16
      // times.
      constexpr double kWalkAndBias = 8;
      const double least_growth =
          integrates && bin > 1 ? std::min(noise.back() / noise[bin - 2], kWalkAndBias) : 1;
      noise.push_back(noise.back() * std::max(training[bin] / training[bin - 1], least_growth));
    }
  }
  return noise;
}

/// The interval score of Gneiting and Raftery (2007), which only honest bands minimise, with each bin counted
/// alike.
double interval_score(const MissesByBin& held_out, std::span<const double> noise, double factor) {
  constexpr double kMissPenalty = 10;  // 1 over the share that may be missed
  double score = 0;
  for (int bin = 0; bin < kNoiseBins; ++bin) {
    double sum = 0;
    for (const Miss& miss : held_out[bin]) {
      const double half_width = kZ90 * std::sqrt(factor * miss.variance + noise[bin]);
      sum += half_width + kMissPenalty * std::max(0.0, std::abs(miss.residual) - half_width);
    }
    if (!held_out[bin].empty()) score += std::log(sum);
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
  for (int i = 0; i < kNoiseBins * first.shape.outputs; ++i) {
    const int output = i % first.shape.outputs;
    mixture.noise_sd.push_back(first.longest_error[output] * first.result_sd[first.shape.states + output]);
  }
  return mixture;
}

Mixture calibrated_mixture(const Problem& problem, const FinalFits& final_fits, TrajectoryBackend& backend) {
  Mixture mixture = mixture_of(final_fits.refitted);
  backend.write_rows(delayed(problem.record, mixture.delays).values);
  const int outputs = mixture.ports.outputs;
  std::vector<MissesByBin> on_training(outputs), held_out(outputs);
  add_misses(problem, mixture, after_warm_up(problem.record.episodes, problem.warm_up), /*with_probes=*/false,
             backend, on_training);
  for (int fold = 0; fold < kFolds; ++fold) {
    std::vector<Candidate> validated = final_fits.validated;
    std::erase_if(validated, [&](const Candidate& candidate) { return candidate.fold != fold; });
    if (validated.empty()) continue;
    add_misses(problem, mixture_of(validated), split_record(problem.record, problem.warm_up, fold).held_out,
               /*with_probes=*/true, backend, held_out);
  }
  for (int j = 0; j < outputs; ++j) {
    const double share = shrink_misses(held_out[j], on_training[j]);
    const auto noise_with = [&](double factor) {
      return noise_variances(held_out[j], on_training[j], factor,
                             final_fits.refitted.front().integrators > 0);
    };
    mixture.variance_factor[j] =
        share * std::ranges::min(kVarianceFactors, {}, [&](double factor) {
          return interval_score(held_out[j], noise_with(share * factor), share * factor);
        });
    const std::vector<double> noise = noise_with(mixture.variance_factor[j]);
    for (int bin = 0; bin < kNoiseBins; ++bin) mixture.noise_sd[bin * outputs + j] = std::sqrt(noise[bin]);
  }
  return mixture;
}

}  // namespace credence::detail
