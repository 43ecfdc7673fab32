// A bias too small to show in one step adds up over a rollout. This last stage of a fit shifts the linear
// path until rollouts of the training log stop drifting. All components move alike, so they disagree as
// before.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "host/base/algebra/dense.hpp"
#include "host/learn/fit/folds.hpp"
#include "host/learn/fit/stage.hpp"
#include "host/learn/fit/windows.hpp"
#include "host/log/history.hpp"

namespace credence::detail {

namespace {

constexpr int kSweeps = 6;
constexpr int kMostBlockWeights = 64;
constexpr int kCorrectionDraws = 32;
constexpr double kMissDof = 4;  // of the Student-t that scores a miss
/// The many-step log-likelihood that a shift must gain for each nat that it costs one step ahead.
constexpr double kGainForCost = 4;
/// Roughly, in training steps of one component.
constexpr double kCorrectionStepWork = 300;

int path_blocks(const NetworkModel& model) {
  return (model.observed_path_weights() + kMostBlockWeights - 1) / kMostBlockWeights;
}

/// A weight of the linear path. The last input is the bias.
struct PathWeight {
  int input, output;
};

/// Calls `visit(share, μ, log σ)` for the weight in each component that has a share.
void for_each_copy(PosteriorState& state, PathWeight weight, const auto& visit) {
  auto share = state.shares.begin();
  for (Group& group : state.groups) {
    std::size_t at = group.network.path_offset() + weight.input * group.network.outputs + weight.output;
    for (int c = 0; c < group.size(); ++c, ++share, at += group.q.weights()) {
      if (*share > 0) visit(*share, group.q.mean[at], group.q.log_sd[at]);
    }
  }
}

/// Damped Gauss-Newton steps, each on one block of the path's weights, by differences of rollouts. A step
/// depends on the state alone, so a stopped stage resumes to the same bits.
class Corrector {
 public:
  Corrector(Checkpoint& checkpoint, const ReplayBuffer& data, const Compute& compute)
      : state_(checkpoint.posterior),
        run_(checkpoint.run),
        data_(data),
        folds_(make_folds(data)),
        size_((state_.model.observed_path_weights() + path_blocks(state_.model) - 1) /
              path_blocks(state_.model)),
        posterior_(state_.model, {.count = kCorrectionDraws, .compute = compute}),
        probes_(state_.model, {.count = size_ + 1, .compute = compute}),
        sd_(size_) {}

  void step() {
    for (int k = 0; k < size_; ++k) {
      sd_[k] = 0;
      for_each_copy(state_, weight(k),
                    [&](double share, float /*mean*/, float log_sd) { sd_[k] += share * std::exp(log_sd); });
    }
    const Eigen::VectorXd shift = propose();
    move(state_, best_share(shift) * shift);
    ++run_.step;
  }

 private:
  enum class Use { propose, judge };

  [[nodiscard]] PathWeight weight(int k) const {
    const int index = (static_cast<int>(run_.step) % path_blocks(state_.model) * size_ + k) %
                      state_.model.observed_path_weights();
    const int column = state_.model.network.inputs + 1;
    return {index % column, index / column};
  }

  /// Each use within a step has its own windows and draws.
  [[nodiscard]] std::uint32_t turn(Use use) const {
    return static_cast<std::uint32_t>(2 * run_.step + static_cast<std::size_t>(use));
  }
  /// Each sweep takes the next fold.
  [[nodiscard]] Windows windows(Use use) const {
    const RunState& run = run_;
    const Fold& fold = folds_[run.step / path_blocks(state_.model) % folds_.size()];
    return {state_.model,
            data_,
            use == Use::propose ? fold.training : fold.held_out,
            *run.stated.correction_horizon,
            {run.seed, Purpose::windows, turn(use)}};
  }

  void move(PosteriorState& state, const Eigen::VectorXd& shift) const {
    for (int k = 0; k < size_; ++k) {
      for_each_copy(state, weight(k), [&](double /*share*/, float& mean, float /*log_sd*/) {
        mean += static_cast<float>(shift[k]);
      });
    }
  }

  /// Checkpoints × block: how far one draw's rollouts move for one σ of each weight.
  Eigen::MatrixXd slopes(Windows& windows) {
    // A weight's σ is about the noise over √|D|, so this moves a step by a fiftieth of its noise.
    const double nudge = 0.02 * std::sqrt(static_cast<double>(data_.size()));
    const std::size_t weights = state_.model.network.weights;
    const auto draw = std::span(posterior_.models().theta).first(weights);
    std::vector<float> theta;
    for (int k = 0; k <= size_; ++k) theta.insert(theta.end(), draw.begin(), draw.end());
    for (int k = 0; k < size_; ++k) {
      add_to_path(state_.model, weight(k).input, weight(k).output, nudge * sd_[k],
                  std::span(theta).subspan(k * weights, weights));
    }
    probes_.backend().load_models(theta);
    const Eigen::MatrixXd misses = windows.misses(probes_);
    return (misses.leftCols(size_).colwise() - misses.col(size_)) / -nudge;
  }

  /// Each observation's misses weigh as much as |D| rows, against the posterior's own spread.
  Eigen::VectorXd propose() {
    Windows fitted = windows(Use::propose);
    posterior_.draw(state_, state_.shares, run_.seed + turn(Use::propose));
    Eigen::ArrayXd misses = fitted.median_misses(posterior_);
    const Eigen::ArrayXd scales = fitted.scales(misses);
    Eigen::MatrixXd slope = slopes(fitted);
    const double rows_each =
        static_cast<double>(data_.size()) * state_.model.transform.obs() / static_cast<double>(misses.size());
    for (Eigen::Index at = 0; at < misses.size(); ++at) {
      const double root_weight = std::sqrt(rows_each * (kMissDof + 1) /
                                           (kMissDof * scales[at] * scales[at] + misses[at] * misses[at]));
      misses[at] *= root_weight;
      slope.row(at) *= root_weight;
      if (std::isfinite(misses[at]) && slope.row(at).allFinite()) continue;
      misses[at] = 0;
      slope.row(at).setZero();
    }
    run_.evaluations += fitted.evaluations();
    const Cholesky curvature(Matrix::Identity(size_, size_) + column_products(slope, slope));
    return sd_.cwiseProduct(curvature.solve_vector(column_products(slope, misses.matrix())));
  }

  /// How much of a shift does best from the rows that it was not fitted to. It may be none.
  double best_share(const Eigen::VectorXd& shift) {
    Windows judging = windows(Use::judge);
    PosteriorState trial = state_;
    Eigen::ArrayXd scales;
    double best = 0, best_merit = -HUGE_VAL;
    for (const double share : {0.0, 0.25, 0.5, 1.0}) {
      trial.groups = state_.groups;
      move(trial, share * shift);
      posterior_.draw(trial, trial.shares, run_.seed + turn(Use::judge));
      const Eigen::ArrayXd misses = judging.median_misses(posterior_);
      if (share == 0) scales = judging.scales(misses);
      // A rollout that runs away costs a fixed amount, however far it goes.
      const Eigen::ArrayXd sizes = misses.isFinite().select((misses / scales).abs().min(100), 100);
      const double many_steps =
          -(kMissDof + 1) / 2 * (sizes.square() / kMissDof).log1p().mean() * state_.model.transform.obs();
      const double merit = many_steps + kGainForCost * one_step_log_likelihood();
      if (merit > best_merit) best = share, best_merit = merit;
    }
    run_.evaluations += judging.evaluations();
    return best;
  }

  double one_step_log_likelihood() {
    constexpr std::size_t kMostRows = 2048;
    const std::size_t count = std::min(data_.size(), kMostRows);
    const auto row = [&](std::size_t i) { return spread_row(i, count, data_.size()); };
    double sum = 0;
    posterior_.for_each_row(
        count, [&](std::size_t i) { posterior_.add(data_, row(i)); },
        [&](std::size_t i, int place) { sum += posterior_.log_density(place, data_[row(i)]); });
    return sum / static_cast<double>(count);
  }

  PosteriorState& state_;
  RunState& run_;
  const ReplayBuffer& data_;
  std::vector<Fold> folds_;
  int size_;  // of a block
  Predictor posterior_, probes_;
  Eigen::VectorXd sd_;  // of the block's weights, averaged over the components
};

class CorrectionStage final : public Stage {
 public:
  using Stage::Stage;

  bool begin() override {
    if (planned_steps() > 0) {
      run_.steps = planned_steps();
      return true;
    }
    if (*run_.stated.correction_horizon > 0) {
      run_.warnings.push_back(
          {"rows", "",
           fmt::format("{} rows are too few to hold any out: rollouts are not corrected", run_.rows)});
    }
    return false;
  }

  void step() override {
    if (!corrector_) corrector_.emplace(checkpoint_, data_, training_.compute());
    corrector_->step();
  }

  [[nodiscard]] double step_work() const override { return kCorrectionStepWork; }
  [[nodiscard]] double work_ahead(bool begun) const override {
    return begun ? 0 : step_work() * planned_steps();
  }

 private:
  [[nodiscard]] int planned_steps() const {
    const bool corrects = *run_.stated.correction_horizon > 0 && run_.rows >= kLeastRowsToHoldOut;
    return corrects ? kSweeps * path_blocks(checkpoint_.posterior.model) : 0;
  }

  std::optional<Corrector> corrector_;
};

}  // namespace

std::unique_ptr<Stage> make_correction_stage(Training& training, const ReplayBuffer& data) {
  return std::make_unique<CorrectionStage>(training, data);
}

}  // namespace credence::detail
