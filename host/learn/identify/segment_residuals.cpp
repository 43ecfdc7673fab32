#include "host/learn/identify/segment_residuals.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "host/learn/identify/tiers.hpp"
#include "kernels/common/thread_pool.hpp"

namespace credence::detail {

namespace {

/// A probe's length in standard deviations of q, unless its response would then be below kLeastResponse,
/// which is about a hundred roundings of an output.
constexpr double kUsualProbe = 0.1;
/// q spans at most ten probes along an axis that the log leaves open. Under feedback such an axis may be the
/// plant's gain, so there it must reach as far as the prior.
constexpr double kPredictorsProbe = 0.02;
constexpr double kLeastResponse = 1e-5;
/// Of a sample for the curvature, however long they are.
constexpr std::size_t kLeastCurvatureSegments = 4;

/// Σ ρ(lag)² over all lags of one output's residuals: by how much their correlation widens an estimate whose
/// responses have their spectrum. Far lags are sampled more thinly.
double correlation_time(std::span<const float> residuals, std::span<const Segment> segments, int outputs,
                        int output) {
  const auto mean_product = [&](std::size_t lag) {
    double sum = 0, pairs = 0;
    std::size_t before = 0;
    for (const Segment& segment : segments) {
      for (std::size_t step = before + lag; step < before + segment.rows; ++step) {
        const float product = residuals[step * outputs + output] * residuals[(step - lag) * outputs + output];
        if (std::isnan(product)) continue;
        sum += product;
        ++pairs;
      }
      before += segment.rows;
    }
    return std::pair{sum, pairs};
  };
  const auto [squares, cells] = mean_product(0);
  double time = 1;
  for (std::size_t lag = 1, stride = 1; lag < segments.front().rows && squares > 0; lag += stride) {
    stop_if_told();
    stride = 1 + lag / 3;
    const auto [sum, pairs] = mean_product(lag);
    if (pairs > 0) time += 2.0 * stride * pairs / cells * std::pow(sum / pairs * cells / squares, 2);
  }
  return time;
}

}  // namespace

void SegmentRuns::store(Record record) {
  record_ = std::move(record);
  backend_->write_rows(record_.values);
}

Simulation SegmentRuns::simulation(const Candidate& kind, std::span<const double> particles,
                                   const Segments& segments) {
  stop_if_told();
  particles_.assign(particles.begin(), particles.end());
  const Simulation simulation{kind.shape, particles_, warm_up_, segments.list, kind.predicts};
  evaluations += 1.0 * simulation.count() * (scored_rows(segments.list) + segments.list.size() * warm_up_);
  return simulation;
}

void SegmentResiduals::add(std::span<const Stretch> stretches, std::size_t length, const StepSize& size,
                           std::size_t wanted_segments) {
  const Segments all =
      cut_segments(runs_.record(), stretches, {runs_.warm_up(), length, size.rows, wanted_segments});
  const Cut sampled{runs_.warm_up(), length, size.curvature_rows, wanted_segments, kLeastCurvatureSegments};
  cuts_.push_back({all, size.samples() ? cut_segments(runs_.record(), stretches, sampled) : all,
                   std::vector<float>(shape_.outputs)});
}

void SegmentResiduals::reweigh(std::span<const double> theta) {
  independent_cells_ = 0;
  probe_ = kind_.predicts ? kPredictorsProbe : kUsualProbe;
  sets_.clear();
  for (const Set& cut : cuts_) reweigh(theta, cut);
}

void SegmentResiduals::reweigh(std::span<const double> theta, Set set) {
  const int outputs = shape_.outputs;
  const std::vector<Segment>& list = set.segments.list;
  std::vector<float> residuals(scored_rows(list) * outputs), spread(residuals.size());
  runs_.backend().trace(runs_.simulation(kind_, theta, set.segments), residuals, spread);
  std::vector<double> squares(outputs), variances(outputs, 1);
  for_each_scored_row(
      list, runs_.warm_up(), [&](const Segment&, std::size_t, std::size_t row, std::size_t place) {
        for (int j = 0; j < outputs; ++j) {
          const double residual = residuals[place * outputs + j] -= runs_.record().output(row, j);
          if (!std::isnan(residual)) squares[j] += residual * residual;
        }
      });
  for (int j = 0; j < outputs; ++j) {
    const double cells = set.segments.cells[j];
    if (cells == 0) continue;
    const double variance = variances[j] =
        squares[j] / cells + std::pow(kLeastError * runs_.units().output_sd[j], 2);
    const double repeats = repeats_ * set.segments.overlap * correlation_time(residuals, list, outputs, j);
    set.weights[j] = static_cast<float>(1 / std::sqrt(variance * repeats));
    independent_cells_ += cells / repeats;
    probe_ = std::max(probe_, kLeastResponse * set.weights[j] * std::sqrt(cells));
  }
  if (kind_.horizon == 0) return sets_.push_back(std::move(set));
  add_tiers(set, residuals, variances);
}

/// What a short run misses under feedback is mostly what the controller was asked for next, and that comes in
/// bursts. So each run has a noise of its own size, which it shares with the runs that are missed alike.
void SegmentResiduals::add_tiers(const Set& set, std::span<const float> residuals,
                                 std::span<const double> variances) {
  // Of the whole set's variance. It keeps a segment that happens to be followed exactly from counting for
  // all.
  constexpr double kLeastShare = 1e-3;
  const int outputs = shape_.outputs;
  const std::vector<Segment>& list = set.segments.list;
  Matrix shares = Matrix::Zero(outputs, list.size()), cells = shares;
  for_each_scored_row(list, runs_.warm_up(),
                      [&](const Segment& segment, std::size_t, std::size_t, std::size_t place) {
                        for (int j = 0; j < outputs; ++j) {
                          const double residual = residuals[place * outputs + j];
                          if (std::isnan(residual)) continue;
                          shares(j, &segment - list.data()) += residual * residual / variances[j];
                          ++cells(j, &segment - list.data());
                        }
                      });
  shares = (cells.array() > 0).select(shares.array() / cells.array() + kLeastShare, 1);
  if (!shares.allFinite()) return sets_.push_back(set);
  for (const std::vector<std::size_t>& tier : tiers_of(shares)) {
    std::vector<std::size_t> sample((tier.size() * set.sample.list.size() + list.size() - 1) / list.size());
    sample.resize(std::min(sample.size(), tier.size()));
    for (std::size_t k = 0; k < sample.size(); ++k)
      sample[k] = tier[sampled_place(k, sample.size(), tier.size())];
    Set& part = sets_.emplace_back(Set{some_segments(runs_.record(), set.segments, tier, runs_.warm_up()),
                                       some_segments(runs_.record(), set.segments, sample, runs_.warm_up()),
                                       set.weights});
    const Vector own = shares(Eigen::all, tier).rowwise().mean().cwiseSqrt();
    for (int j = 0; j < outputs; ++j) part.weights[j] /= static_cast<float>(own[j]);
  }
}

std::vector<double> SegmentResiduals::squares(std::span<const double> free) {
  const std::vector<double> particles = free_.whole(free);
  std::vector<double> sums(particles.size() / shape_.weights()), by_output(sums.size() * shape_.outputs);
  for (const Set& set : sets_) {
    runs_.backend().squared_errors(runs_.simulation(kind_, particles, set.segments), by_output);
    for (std::size_t i = 0; i < by_output.size(); ++i)
      sums[i / shape_.outputs] += by_output[i] * std::pow(set.weights[i % shape_.outputs], 2);
  }
  return sums;
}

std::vector<double> SegmentResiduals::gram(std::span<const double> free) {
  const std::vector<double> particles = free_.whole(free);
  const std::size_t count = particles.size() / shape_.weights();
  std::vector<double> sums(count * count), part(sums.size());
  std::size_t rows = 0;
  for (const Set& set : sets_) {
    std::vector<float> weights = set.weights;
    for (int j = 0; j < shape_.outputs; ++j)
      weights[j] *= static_cast<float>(std::sqrt(set.segments.cells[j] / std::max(set.sample.cells[j], 1.0)));
    runs_.backend().gram(runs_.simulation(kind_, particles, set.sample), weights, part);
    std::ranges::transform(sums, part, sums.begin(), std::plus{});
    rows += scored_rows(set.sample.list) + set.sample.list.size() * runs_.warm_up() / 2;
  }
  runs_.work += curvature_work(shape_, kind_.modal, free_.size(), rows);
  return sums;
}

double SegmentResiduals::gradient(std::span<const double> free, std::span<double> gradient) {
  const std::vector<double> theta = free_.whole(free);
  std::vector<double> sums(theta.size()), part(theta.size());
  double loss = 0;
  std::size_t rows = 0;
  for (const Set& set : sets_) {
    loss += runs_.backend().gradient(runs_.simulation(kind_, theta, set.segments), set.weights, part);
    std::ranges::transform(sums, part, sums.begin(), std::plus{});
    rows += scored_rows(set.segments.list) + set.segments.list.size() * runs_.warm_up();
  }
  runs_.work += gradient_work(shape_, free_.size(), rows);
  std::ranges::copy(free_.of(sums), gradient.begin());
  return loss;
}

}  // namespace credence::detail
