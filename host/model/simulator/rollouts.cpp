#include "host/model/simulator/rollouts.hpp"

#include <credence/limits.hpp>

#include <boost/math/special_functions/erf.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "host/compute/cluster.hpp"
#include "kernels/common/require.hpp"
#include "kernels/common/thread_pool.hpp"

namespace credence::calibration {

namespace {

/// How near a bound, as a share of the interval, a particle made from a value may lie.
constexpr double kNearestToBound = 1e-9;

/// The mean over each row's step of the action that was given `delay` earlier, which is continuous in the
/// delay. `earlier` is the action from before the episode began.
void delay_actions(const Record& record, const Segment& segment, double delay, const double* earlier,
                   double* delayed) {
  const Index begin = record.episodes[segment.episode].begin, end = record.episodes[segment.episode].end;
  const Index width = record.actions.rows();
  const double* time = record.time.data();
  for (Index row = segment.begin; row < segment.begin + segment.rows; ++row, delayed += width) {
    const double step = row + 1 < end ? time[row + 1] - time[row] : time[row] - time[row - 1];
    const double from = time[row] - delay, to = from + step;
    std::fill_n(delayed, width, 0.0);
    Index source = std::upper_bound(time + begin, time + end, from) - time - 1;
    for (double now = from; now < to; ++source) {
      const double until = source + 1 < end ? std::min(to, time[source + 1]) : to;
      for (Index i = 0; i < width; ++i)
        delayed[i] += (until - now) / step * (source < begin ? earlier[i] : record.actions(i, source));
      now = until;
    }
  }
}

bool succeeded(const SimulatorRun& run) {
  return run.error.empty() && std::ranges::all_of(run.outputs, [](double y) { return std::isfinite(y); });
}

}  // namespace

Rollouts::Rollouts(const SimulatorSpec& simulator, std::vector<Parameter> parameters, const Columns& columns,
                   const CalibrateOptions& options, std::mutex* turn)
    : simulator_(simulator), options_(options), turn_(turn), parameters_(std::move(parameters)) {
  using detail::require;
  require((simulator.simulate == nullptr) != (simulator.simulate_batch == nullptr),
          "a simulator needs one of simulate and simulate_batch");
  require(options.compute.backend != BackendKind::cuda && !options.compute.tf32,
          "a simulator's callback runs on the CPU, so the back end cannot be cuda");
  detail::require_range("threads", options.compute.threads, 0, limits::kThreads);
  if (simulator.states) {
    states_ = *simulator.states;
  } else {
    for (const std::string& name : columns.obs) states_.push_back({.name = name, .measured_by = name});
  }
  for (const SimulatorState& state : states_) {
    require(std::isfinite(state.guess) && std::isfinite(state.spread) && state.spread > 0 &&
                state.low < state.high,
            "the state '{}' needs a finite guess, a positive spread and a low bound below its high one",
            state.name);
  }
}

Matrix Rollouts::values(const Matrix& u) const {
  Matrix theta(u.rows(), u.cols());
  for (Index k = 0; k < u.cols(); ++k) {
    for (Index i = 0; i < u.rows(); ++i) {
      const double low = parameters_[i].low, high = parameters_[i].high;
      // From the nearer end, for precision.
      const double gap = (high - low) * std::erfc(std::abs(u(i, k)) / std::numbers::sqrt2) / 2;
      theta(i, k) = std::clamp(u(i, k) < 0 ? low + gap : high - gap, std::nextafter(low, high),
                               std::nextafter(high, low));
    }
  }
  return theta;
}

Vector Rollouts::particle(const Vector& values) const {
  Vector u(values.size());
  for (Index i = 0; i < u.size(); ++i) {
    const double share = (values[i] - parameters_[i].low) / (parameters_[i].high - parameters_[i].low);
    u[i] = -std::numbers::sqrt2 *
           boost::math::erfc_inv(2 * std::clamp(share, kNearestToBound, 1 - kNearestToBound));
  }
  return u;
}

Vector Rollouts::slopes(const Vector& u) {
  return (-u.array().square() / 2).exp() / std::sqrt(2 * std::numbers::pi);
}

void Rollouts::run(std::span<SimulatorRun> runs) {
  if (runs.empty()) return;
  if (simulator_.simulate_batch) return simulator_.simulate_batch(runs);
  const auto lock = turn_ != nullptr ? std::unique_lock(*turn_) : std::unique_lock<std::mutex>();
  const int threads = resolve({BackendKind::cpu, options_.compute.threads}).threads;
  detail::share_tasks(threads, runs.size(), [&](std::size_t task, int thread) {
    runs[task].worker = thread;
    try {
      simulator_.simulate(runs[task]);
    } catch (const std::exception& error) {
      runs[task].error = *error.what() != 0 ? error.what() : "an exception without a message";
    } catch (...) {
      runs[task].error = "an exception of an unknown type";
    }
  });
}

/// A simulator that fails now and then by accident would cost nearly every particle that has many segments.
/// So where most of a particle's runs succeeded, the others get a second try.
void Rollouts::run_and_retry(std::vector<SimulatorRun>& runs, Index segments) {
  run(runs);
  std::vector<SimulatorRun> again;
  for (auto first = runs.begin(); first != runs.end(); first += segments) {
    const bool by_accident = 2 * std::count_if(first, first + segments, succeeded) > segments;
    for (SimulatorRun& failed : std::span(first, segments)) {
      if (succeeded(failed)) continue;
      if (first_error_.empty()) first_error_ = failed.error;
      std::ranges::fill(failed.outputs, NAN);
      failed.error.clear();
      if (by_accident) again.push_back(failed);
    }
  }
  run(again);
  for (const SimulatorRun& retried : again) {
    if (!succeeded(retried)) std::ranges::fill(retried.outputs, NAN);
  }
}

Matrix Rollouts::simulate(const Record& record, const Layout& layout, const Matrix& values,
                          const Matrix& states) {
  Cluster* cluster = options_.compute.cluster;
  const auto [first, count] = detail::share_of(cluster, values.cols());
  const std::size_t width = record.actions.rows(), state_size = states.rows() / layout.size();
  const std::size_t own_parameters = dim() - (delayed() ? 1 : 0);
  // Every other rank adds an exact zero, so the values do not depend on the number of ranks.
  Matrix outputs = Matrix::Zero(layout.cells(), values.cols());
  outputs.middleCols(first, count).setConstant(NAN);
  std::vector<double> late_actions(delayed() ? count * width * (layout.cells() / layout.outputs) : 0);
  double* next_late = late_actions.data();

  std::vector<SimulatorRun> runs;
  for (std::size_t k = first; k < first + count; ++k) {
    const double* state = states.data() + k * states.rows();
    for (const Segment& segment : layout.segments) {
      const std::size_t rows = segment.rows;
      const double* actions = record.actions.data() + segment.begin * width;
      if (delayed()) {
        delay_actions(record, segment, values(dim() - 1, k), state + states_.size(), next_late);
        actions = std::exchange(next_late, next_late + rows * width);
      }
      runs.push_back({{values.data() + k * values.rows(), own_parameters},
                      {state, states_.size()},
                      {actions, rows * width},
                      {&record.time[segment.begin], rows},
                      {&outputs(segment.first_cell, k), rows * layout.outputs}});
      state += state_size;
    }
  }
  count_ += values.cols();
  detail::run_together(cluster, [&] {
    run_and_retry(runs, layout.size());
    if (!options_.progress || stage_.empty()) return;
    const double done = -std::expm1(-1.5 * (count_ - stage_start_) / stage_rollouts_);
    if (!options_.progress({stage_, std::lerp(stage_from_, stage_to_, done)}))
      throw Error("the callback stopped the calibration");
  });
  if (cluster != nullptr) cluster->sum(std::span(outputs.data(), outputs.size()));
  for (Index k = 0; k < outputs.cols(); ++k) failures_ += outputs.col(k).hasNaN() ? 1 : 0;
  return outputs;
}

void Rollouts::begin_stage(std::string_view name, double from, double to, double rollouts) {
  stage_ = name;
  stage_from_ = from;
  stage_to_ = to;
  stage_rollouts_ = rollouts;
  stage_start_ = count_;
}

std::string Rollouts::first_error() const {
  return first_error_.empty() ? "its outputs were not finite" : first_error_;
}

}  // namespace credence::calibration
