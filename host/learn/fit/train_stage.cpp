#include <Eigen/Core>

#include <algorithm>
#include <numbers>

#include "host/learn/fit/stage.hpp"
#include "host/learn/fit/start.hpp"
#include "host/log/history.hpp"
#include "host/model/draws/row_scores.hpp"

namespace credence::detail {

namespace {

constexpr std::size_t kCheckedPairs = 512;
constexpr int kCheckingDraws = 32;
constexpr double kNominalCoverage = 0.9;
/// Two standard errors of the coverage of the checked rows.
constexpr double kCoverageTolerance = 0.02;
/// Bands that are only a little too wide are left as they are: a new run of the machine will need the room.
constexpr double kClearExcess = 0.05;
/// In logarithms. Past this, it is the components' disagreement that makes the bands wide, not the noise.
constexpr double kMostNarrowing = std::numbers::ln2;
constexpr int kBisections = 4;

/// Pairs of successive rows, spread over the data.
std::vector<std::uint32_t> checked_rows(std::size_t rows) {
  const std::size_t pairs = std::min(rows / 2, kCheckedPairs);
  std::vector<std::uint32_t> checked;
  for (std::size_t pair = 0; pair < pairs; ++pair) {
    const auto first = static_cast<std::uint32_t>(2 * spread_row(pair, pairs, rows / 2));
    checked.insert(checked.end(), {first, first + 1});
  }
  return checked;
}

/// Adds to the logarithm of each output's noise scale, in every component of a group.
void shift_log_scales(Group& group, const Eigen::ArrayXd& shifts) {
  const Layer& layer = group.network.scale_layer();
  for (std::size_t first = layer.bias(); first < group.q.mean.size(); first += group.q.weights()) {
    for (int j = 0; j < layer.units; ++j) group.q.mean[first + j] += static_cast<float>(shifts[j]);
  }
}

class TrainStage final : public Stage {
 public:
  using Stage::Stage;

  bool begin() override {
    begin_training(checkpoint_, data_, Extent::all_rows);
    run_.steps = run_.chosen_steps;
    return true;
  }

  void step() override { training_.step({}); }

  bool finish() override {
    training_.require_no_divergence();
    // A fit that has made no search was asked for just the posterior that its options state.
    if (run_.round == 0) return true;
    const RowScores scores = check(checkpoint_.posterior);
    run_.warnings.insert(run_.warnings.end(), scores.warnings.begin(), scores.warnings.end());
    if (!run_.stated.temperature && *run_.stated.components > 1) narrow_noise(scores);
    return true;
  }

  [[nodiscard]] double step_work() const override { return *run_.stated.components; }

  // While the search is on, it counts the training that its rounds may call for.
  [[nodiscard]] double work_ahead(bool /*begun*/) const override { return 0; }

 private:
  [[nodiscard]] RowScores check(const PosteriorState& state) const {
    return score_rows(state, state.shares, data_, checked_rows(data_.size()),
                      {kCheckingDraws, run_.seed, training_.compute()});
  }

  /// Each component's noise has grown to cover its own misfit, and the mixture counts that misfit again as
  /// their disagreement. This narrows an output's noise until the training rows are covered as often as they
  /// should be, plus the share by which a network of the search fell short on rows that it had not seen.
  void narrow_noise(const RowScores& scores) {
    const auto coverage = [](const RowScores& of) -> Eigen::ArrayXd {
      return Eigen::ArrayXd::Map(of.coverage_by_output.data(), std::ssize(of.coverage_by_output));
    };
    const double wanted = kNominalCoverage + std::max(kNominalCoverage - run_.held_out_coverage, 0.0);
    Eigen::ArrayXd enough = kMostNarrowing * (coverage(scores) > wanted + kClearExcess).cast<double>();
    if (enough.isZero()) return;
    Eigen::ArrayXd too_little = Eigen::ArrayXd::Zero(enough.size());
    for (int bisection = 0; bisection < kBisections; ++bisection) {
      const Eigen::ArrayXd middle = (too_little + enough) / 2;
      PosteriorState trial = checkpoint_.posterior;
      shift_log_scales(trial.groups[kNetworks], -middle);
      const Eigen::ArrayXd excess = coverage(check(trial)) - wanted;
      too_little = (excess > kCoverageTolerance).select(middle, too_little);
      enough = (excess > kCoverageTolerance).select(enough, middle);
    }
    shift_log_scales(checkpoint_.posterior.groups[kNetworks], -enough);
  }
};

}  // namespace

std::unique_ptr<Stage> make_train_stage(Training& training, const ReplayBuffer& data) {
  return std::make_unique<TrainStage>(training, data);
}

}  // namespace credence::detail
