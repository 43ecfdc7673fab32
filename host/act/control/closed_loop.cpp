#include "host/act/control/closed_loop.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/act/control/loop.hpp"
#include "host/act/control/structure.hpp"
#include "host/base/statistics.hpp"
#include "kernels/common/thread_pool.hpp"

namespace credence::detail::control {

namespace {

constexpr int kLoopDraws = 20;
/// A target steps by this share of its output's sd in the log, and a load by this share of its action's
/// range.
constexpr double kTargetStep = 0.5, kLoadStep = 0.05;

/// The controller on one draw.
class Trial {
 public:
  Trial(const Design& design, Loop loop, LocalModel draw, int states)
      : design_(&design),
        loop_(std::move(loop)),
        draw_(std::move(draw)),
        states_(states),
        values_(Vector::Zero(states + design.input_count())),
        results_(states + design.output_count()) {}

  /// Rows × the observations and the actions, in the data's units. The loads are by input.
  RowMatrix run(const std::vector<double>& targets, const Vector& loads, int rows) {
    const Design& design = *design_;
    const int width = design.output_count();
    const std::vector<int> actions = design.actions();
    std::vector<double> inputs(design.inputs.size() - actions.size());
    for (const input& own : design.inputs) {
      if (own.is_measured != 0) inputs[own.place] = own.middle;
    }
    RowMatrix rows_run(rows, width + actions.size());
    for (int row = 0; row < rows; ++row) {
      stop_if_told();
      draw_.run(values_.data(), results_.data(), nullptr, false);
      for (int j = 0; j < width; ++j)
        rows_run(row, j) = design.outputs[j].middle + design.outputs[j].scale * results_[states_ + j];
      const std::span<const double> chosen =
          loop_.step(&rows_run(row, 0), {targets.data(), 1, inputs.data(), 1});
      for (const int i : actions) {
        const input& own = design.inputs[i];
        values_[states_ + i] =
            ((rows_run(row, width + own.place) = chosen[own.place]) - own.middle) / own.scale + loads[i];
      }
      draw_.run(values_.data(), results_.data(), nullptr, false);
      values_.head(states_) += results_.head(states_);
    }
    return rows_run;
  }

 private:
  const Design* design_;
  Loop loop_;
  LocalModel draw_;
  int states_;
  Vector values_, results_;
};

/// Every column moves clearly less in the last quarter than in the second, or hardly at all.
bool settles(const RowMatrix& run, const Design& design) {
  constexpr double kHardly = 0.05, kClearlyLess = 0.7, kRunaway = 1000;
  const Eigen::Index quarter = run.rows() / 4, width = design.output_count();
  for (int column = 0; column < run.cols(); ++column) {
    const double scale =
        column < width ? design.outputs[column].scale : design.inputs[design.actions()[column - width]].scale;
    const auto swing = [&](int part) {
      const Vector values = run.col(column).segment(part * quarter, quarter);
      return values.allFinite() ? (values.maxCoeff() - values.minCoeff()) / scale : NAN;
    };
    const bool is_near = column >= width || std::abs(run(run.rows() - 1, column) -
                                                     design.outputs[column].middle) < kRunaway * scale;
    if (!(is_near && (swing(3) < kHardly || swing(3) < kClearlyLess * swing(1)))) return false;
  }
  return true;
}

ClosedLoop::Curve curve_of(std::span<const RowMatrix> runs, int column, const std::string& name, double low,
                           double high) {
  ClosedLoop::Curve curve{name};
  for (Eigen::Index row = 0; row < runs[0].rows(); ++row) {
    std::vector<double> values;
    for (const RowMatrix& run : runs)
      values.push_back(std::isfinite(run(row, column)) ? run(row, column) : HUGE_VAL);
    curve.q05.push_back(quantile(values, 0.05)), curve.median.push_back(quantile(values, 0.5)),
        curve.q95.push_back(quantile(values, 0.95));
  }
  for (const double end : {low, high}) {
    if (std::isfinite(end)) curve.ends.push_back(end);
  }
  return curve;
}

class Experiments {
 public:
  Experiments(const Plant& plant, const Tuned& tuned, std::uint64_t seed)
      : design_(tuned.design), columns_(plant.model.columns()), rows_(std::max(3 * design_.horizon, 100)) {
    LocalModel local = plant.local;
    const Loop loop(std::make_shared<const Design>(design_), plant.is_simulated ? local.linearized() : local);
    std::vector<LocalModel> draws = plant.draws(kLoopDraws, seed);
    result = {.draws = static_cast<int>(draws.size()), .horizon = design_.horizon, .dt = plant.period};
    if (draws.empty()) draws.push_back(plant.local);
    for (LocalModel& draw : draws)
      fresh_.emplace_back(design_, loop, plant.is_simulated ? draw.linearized() : draw, draw.states());
    is_stable_.assign(draws.size(), true);
  }

  /// From rest at the log's means, steps each of these outputs' targets, and with `loads` each load.
  void run(std::span<const int> tracked, bool loads) {
    const Vector no_load = Vector::Zero(design_.input_count());
    std::vector<double> resting(design_.outputs.size(), NAN);
    for (const int j : tracked) resting[j] = design_.outputs[j].middle;
    rested_ = fresh_;
    for (Trial& trial : rested_) trial.run(resting, no_load, rows_);
    for (const int j : tracked) {
      const output& own = design_.outputs[j];
      const double size =
          (own.high < -own.low ? -kTargetStep : kTargetStep) * own.scale;  // away from the nearer limit
      std::vector<double> targets = resting;
      targets[j] += size;
      respond({false, columns_.obs[j], size}, targets, no_load);
    }
    for (const int i : loads ? design_.actions() : std::vector<int>()) {
      const double size = kLoadStep * range_of(design_.inputs[i]);
      respond({true, columns_.action[i], size * design_.inputs[i].scale}, resting,
              size * Vector::Unit(no_load.size(), i));
    }
    result.stable_share =
        static_cast<double>(std::ranges::count(is_stable_, true)) / static_cast<double>(is_stable_.size());
  }

  ClosedLoop result;

 private:
  void respond(ClosedLoop::Response response, const std::vector<double>& targets, const Vector& loads) {
    std::vector<RowMatrix> runs;
    for (Trial trial : rested_) {
      runs.push_back(trial.run(targets, loads, rows_));
      if (!settles(runs.back(), design_)) is_stable_[runs.size() - 1] = false;
    }
    for (int j = 0; j < design_.output_count(); ++j) {
      const output& own = design_.outputs[j];
      response.obs.push_back(curve_of(runs, j, columns_.obs[j], own.middle + own.scale * own.low,
                                      own.middle + own.scale * own.high));
      if (!std::isnan(targets[j])) response.obs.back().target = targets[j];
    }
    for (const int i : design_.actions()) {
      const input& own = design_.inputs[i];
      response.actions.push_back(
          curve_of(runs, design_.output_count() + own.place, columns_.action[i], own.low, own.high));
    }
    result.responses.push_back(std::move(response));
  }

  const Design& design_;
  const Columns& columns_;
  int rows_;
  std::vector<Trial> fresh_, rested_;
  std::vector<bool> is_stable_;
};

}  // namespace

ClosedLoop close_loop(const Plant& plant, const Tuned& tuned, std::uint64_t seed) {
  Experiments experiments(plant, tuned, seed);
  for (const std::vector<int>& tracked : tuned.tracked)
    experiments.run(tracked, &tracked == &tuned.tracked.front());
  ClosedLoop& loop = experiments.result;
  if (loop.stable_share < 1) {
    loop.warnings.push_back(
        {"unstable", "",
         fmt::format("the loop fails to settle on {:.0f}% of the models that the log allows: log more, "
                     "with larger moves, or give the actions wider bounds and rates",
                     100 * (1 - loop.stable_share))});
  }
  return loop;
}

}  // namespace credence::detail::control
