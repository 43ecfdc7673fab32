#include "host/learn/infer/target.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/compute/cluster.hpp"
#include "host/learn/infer/space.hpp"

namespace credence::detail {
namespace {

/// The length of the run that a Schedule is told of. A start keeps the last factor after it.
constexpr std::size_t kScheduleSteps = 40;

/// Past this share, failures are taken for a region without density and no longer for accidents.
constexpr double kMostAccidentalFailures = 1.0 / 3;

/// Low enough that a quadratic is never clipped, and high enough that squares of values stay finite.
double lower_tail_floor(const std::vector<double>& sorted) {
  const double best = sorted.back(), quartile = sorted[sorted.size() / 4];
  return best - std::min(10 * (best - quartile + 1), 1e60);
}

}  // namespace

Target::Target(const std::vector<Parameter>& parameters, const InferOptions& options, const Density& density)
    : parameters_(parameters),
      options_(options),
      density_(density),
      random_({options.seed, Purpose::infer}),
      order_(density.rows),
      batches_(std::max<std::size_t>(1, (density.rows + options.batch - 1) / options.batch)) {
  require_agreement(options.compute.cluster, "seed", options.seed);
  require_agreement(options.compute.cluster, "number of rows", density.rows);
  std::iota(order_.begin(), order_.end(), 0);
  next_batch();
  batch_ = 0;  // a step takes whole passes, so the first must begin one too
  end_schedule();
}

Vector Target::evaluate(const Matrix& u) {
  std::vector<std::uint64_t> seeds(u.cols());
  for (std::uint64_t& seed : seeds) {
    seed = random_.bits();
    seed = seed << 32 | random_.bits();
  }
  Cluster* cluster = options_.compute.cluster;
  const auto [first, count] = share_of(cluster, seeds.size());
  Matrix theta(u.rows(), count);
  Vector jacobians = Vector::Zero(count);
  for (std::size_t i = 0; i < count; ++i) {
    for (Eigen::Index j = 0; j < u.rows(); ++j) {
      theta(j, i) = constrain(parameters_[j], u(j, first + i));
      jacobians[i] += log_jacobian(parameters_[j], u(j, first + i));
    }
  }

  // Every other rank adds an exact zero, so the values do not depend on the number of ranks.
  Vector log_p = Vector::Zero(u.cols());
  const std::span values(log_p.data(), log_p.size());
  const Request request{std::span(theta.data(), theta.size()), std::span(seeds).subspan(first, count)};
  const std::span mine = values.subspan(first, count);
  run_together(cluster, [&] { density_.evaluate({request, rows_, row_weight_ / temperature_}, mine); });
  log_p.segment(first, count) += jacobians;
  if (cluster != nullptr) cluster->sum(values);

  evaluations_ += values.size();
  for (double& value : values) {
    if (std::isfinite(value)) continue;
    value = NAN;
    ++failures_;
  }
  return log_p;
}

Vector Target::log_ratios(const Vector& log_p, const Vector& log_q) {
  const std::vector<double> sorted = sorted_survivors(log_p);
  if (sorted.empty()) return log_p;
  const double best = sorted.back(), floor = lower_tail_floor(sorted);
  Vector w = log_p.unaryExpr([&](double value) { return (value < floor ? floor : value) - best; }) - log_q;

  const double survivors = sorted.size();
  penalizes_failures_ = penalizes_failures_ || 1 - survivors / w.size() > kMostAccidentalFailures;
  if (!penalizes_failures_) return w;
  // Dropping them would let q run on into that region, along the gradient of the survivors.
  const auto failed = log_p.array().isNaN();
  const double mean = failed.select(0, w.array()).sum() / survivors;
  const double sd = std::sqrt(failed.select(0, (w.array() - mean).square()).sum() / survivors);
  return failed.select(mean - 2 * (1 + sd) * w.size() / survivors, w.array());
}

bool Target::is_in_range(const Gaussian& q) const {
  for (Eigen::Index j = 0; j < q.dim(); ++j) {
    const bool is_logarithm = std::isfinite(parameters_[j].low) || std::isfinite(parameters_[j].high);
    if (!(std::abs(q.mean[j]) + q.factor.row(j).norm() < (is_logarithm ? 1e4 : 1e40))) return false;
  }
  return true;
}

void Target::next_batch() {
  const std::size_t rows = order_.size();
  if (batch_ == 0) {
    for (std::size_t i = rows; i > 1; --i) std::swap(order_[i - 1], order_[random_.below(i)]);
  }
  const std::size_t first = batch_ * rows / batches_, end = (batch_ + 1) * rows / batches_;
  rows_ = std::span(order_).subspan(first, end - first);
  row_weight_ = batches_;  // |D| / |B|, so that the mean over a pass is exactly the sum over D
  batch_ = (batch_ + 1) % batches_;
}

void Target::use_all_rows() {
  std::ranges::sort(order_);
  rows_ = order_;
  row_weight_ = 1;
  batch_ = 0;
}

double Target::temperature_at(std::size_t step) const {
  const std::size_t rows = std::max<std::size_t>(density_.rows, 1);
  return options_.temperature * options_.schedule({std::min(step, kScheduleSteps), kScheduleSteps, rows});
}

bool Target::follow_schedule(std::size_t step) {
  temperature_ = temperature_at(step);
  return temperature_ != temperature_at(step + 1) || temperature_ != temperature_at(kScheduleSteps);
}

void Target::end_schedule() { temperature_ = temperature_at(kScheduleSteps); }

std::vector<double> sorted_survivors(const Vector& values) {
  std::vector<double> sorted;
  sorted.reserve(values.size());
  std::copy_if(values.data(), values.data() + values.size(), std::back_inserter(sorted),
               [](double value) { return !std::isnan(value); });
  std::ranges::sort(sorted);
  return sorted;
}

}  // namespace credence::detail
