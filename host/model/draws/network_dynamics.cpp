#include "host/model/draws/network_dynamics.hpp"

#include <credence/draws.hpp>
#include <credence/progress.hpp>

#include <algorithm>
#include <cmath>

#include "host/log/episodes.hpp"
#include "host/model/draws/network_state.hpp"
#include "host/model/draws/questions.hpp"
#include "host/model/draws/rollout_bands.hpp"
#include "kernels/common/require.hpp"

namespace credence {

Posterior::Posterior(std::shared_ptr<const detail::NetworkDynamics> dynamics) : Model(std::move(dynamics)) {}

const ModelOptions& Posterior::model() const { return detail::state_of(*this).model.options; }

Posterior Progress::posterior() const {
  const std::optional<Posterior> networks = model ? detail::one_step_model(model()) : std::nullopt;
  if (!networks) throw Error("only the progress of a fit has a posterior");
  return *networks;
}

namespace detail {
namespace {

constexpr std::size_t kChunkTrajectoryValues = 1 << 23;
/// A log that hardly moves still leaves room for this many of the model's usual steps, and for the training
/// log's spread.
constexpr double kLeastRangeInSteps = 10;

/// Some runs of a log, as the candidates of a rollout.
class LoggedRollout {
 public:
  LoggedRollout(const NetworkDynamics& dynamics, const Log& log, const DrawOptions& draws)
      : dynamics_(dynamics),
        log_(log),
        draws_(draws),
        timed_(dynamics.signature().usual_dt > 0 && !log.time.empty()) {}

  /// Valid until the next call. A run that ends early repeats its last action.
  Rollout operator()(std::span<const Replay> runs) {
    obs_.clear(), history_.clear(), actions_.clear(), dt_.clear(), spans_.clear();
    leads.clear();
    std::size_t longest = 0;
    for (const Replay& run : runs)
      longest = std::max(longest, leads.emplace_back(add_start(run)) + run.steps);
    require(longest <= limits::kHorizon, "a run has {} steps, but a model from fit can take {} at most",
            longest, limits::kHorizon);
    for (std::size_t c = 0; c < runs.size(); ++c) {
      for (std::size_t step = 0; step < longest; ++step) {
        const std::size_t row = std::min(runs[c].row(step) - leads[c], runs[c].row(runs[c].steps - 1)) - 1;
        for (const Signal& action : log_.action) actions_.push_back(action[row]);
        if (timed_) dt_.push_back(log_.time[row + 1] - log_.time[row]);
        if (!log_.span.empty()) spans_.push_back(static_cast<int>(log_.span[row]));
      }
    }
    if (std::ranges::all_of(spans_, [](int span) { return span == 1; })) spans_.clear();
    return {obs_,           actions_, static_cast<int>(runs.size()), static_cast<int>(longest), dt_, history_,
            /*noise=*/true, spans_};
  }

  /// By run: the steps before its first, since a slow sensor's rollout begins at a sample.
  std::vector<std::size_t> leads;

 private:
  /// Gives the lead. Before the warm-up began, the system is taken to have stood at its first row.
  std::size_t add_start(const Replay& run) {
    const std::size_t start = run.row(0) - 1, obs = obs_.size(), history = history_.size();
    for (const Signal& signal : log_.obs) obs_.push_back(signal[start]);
    for (int lag = 1; lag <= dynamics_.networks().model.options.history; ++lag) {
      const std::size_t row = start - std::min<std::size_t>(lag, run.warm_up - 1);
      for (const Signal& signal : log_.obs) history_.push_back(signal[row]);
      for (const Signal& signal : log_.action) history_.push_back(signal[row]);
    }
    const auto is_missing = [](double value) { return std::isnan(value); };
    const bool stands = (dynamics_.signature().rows_a_step == 1 || !log_.span.empty()) &&
                        std::none_of(obs_.begin() + obs, obs_.end(), is_missing) &&
                        std::none_of(history_.begin() + history, history_.end(), is_missing);
    return stands ? 0 : fill_in(run, std::span(obs_).subspan(obs), std::span(history_).subspan(history));
  }

  /// What was not logged is predicted from the rows that were.
  std::size_t fill_in(const Replay& run, std::span<double> obs, std::span<double> history) {
    const std::size_t begin = episode_at(log_, run.first).begin;
    std::size_t first = run.first;
    for (std::size_t j = 0; j < obs.size(); ++j) {
      std::size_t row = run.row(0);
      while (row > begin && std::isnan(log_.obs[j][row - 1])) --row;
      require(row > begin,
              "'{}' has no value in rows {} to {}, from which the model's state is estimated: give a longer "
              "warm-up",
              log_.columns.obs[j], begin, run.row(0) - 1);
      first = std::min(first, row - 1);
    }
    if (!state_) state_.emplace(dynamics_, DrawOptions{0, draws_.seed});
    state_->estimate(rows_(log_, first, run.row(0), timed_));
    std::ranges::copy(state_->last_row().obs, obs.begin());
    std::ranges::copy(state_->last_row().history, history.begin());
    return state_->rows_since() - 1;
  }

  const NetworkDynamics& dynamics_;
  const Log& log_;
  DrawOptions draws_;
  bool timed_;
  std::optional<NetworkState> state_;
  RowsOfLog rows_;
  std::vector<double> obs_, history_, actions_, dt_;
  std::vector<int> spans_;
};

}  // namespace

NetworkDynamics::NetworkDynamics(std::shared_ptr<const PosteriorState> state) : state_(std::move(state)) {
  const NetworkModel& model = state_->model;
  const Standardiser& units = model.transform.standardiser;
  const int rows_a_step = units.usual_span.empty() ? 1 : static_cast<int>(std::ceil(units.usual_span[0]));
  signature_ = {model.columns, model.options.angles, model.options.degrees, model.options.quaternion,
                (model.options.history + 1) * rows_a_step};
  signature_.rows_a_step = rows_a_step;
  signature_.usual_dt = model.columns.time.empty() ? 0 : units.usual_dt;
  signature_.short_warm_ups = true;
  signature_.reach = state_->reach;
  signature_.history = model.options.history * rows_a_step;
  const bool knows_actions = model.options.standardize && !model.transform.discrete();
  for (int a = 0; knows_actions && a < model.transform.actions(); ++a) {
    const int k = model.transform.state_features() + a;
    signature_.action_means.push_back(units.input_shift[k]);
    signature_.action_sds.push_back(model.transform.is_steady(k) ? 0 : units.input_scale[k]);
  }
  for (int j = 0; j < model.transform.outputs(); ++j)
    signature_.least_ranges.push_back(kLeastRangeInSteps * model.transform.unit(j, 0));
  for (int k = 0; k < model.transform.state_features() / (model.options.history + 1); ++k) {
    double& least = signature_.least_ranges[model.transform.sources()[k].slot];
    least = std::max(least, 2 * units.input_scale[k]);
  }
}

std::unique_ptr<DynamicsState> NetworkDynamics::state(const DrawOptions& draws) const {
  return std::make_unique<NetworkState>(*this, draws);
}

void NetworkDynamics::replay(const Replays& replays, const DrawOptions& draws) const {
  RolloutBands bands(*state_, draws);
  LoggedRollout logged(*this, replays.log, draws);
  std::vector<Quantiles> outputs(state_->model.network.outputs);
  const std::size_t each =
      draws.count * outputs.size() * std::ranges::max(replays.runs, {}, &Replay::steps).steps;
  const std::size_t chunk = std::max<std::size_t>(1, kChunkTrajectoryValues / each);
  for (std::size_t first = 0; first < replays.runs.size(); first += chunk) {
    const auto runs = replays.runs.subspan(first, std::min(chunk, replays.runs.size() - first));
    bands.run(logged(runs));
    for (int c = 0; c < std::ssize(runs); ++c) {
      const int steps = static_cast<int>(runs[c].steps);
      for (int step = 0; step < steps; ++step) {
        for (int j = 0; j < std::ssize(outputs); ++j)
          outputs[j] =
              bands.at(c, step + static_cast<int>(logged.leads[c]), j, replays.last_only && step + 1 < steps);
        replays.visit(first + c, step, outputs);
      }
    }
  }
}

const PosteriorState& state_of(const Posterior& posterior) {
  return static_cast<const NetworkDynamics&>(dynamics_of(posterior)).networks();
}

std::optional<Posterior> one_step_model(const Model& model) {
  const auto* networks = dynamic_cast<const NetworkDynamics*>(&dynamics_of(model));
  return networks != nullptr ? std::optional(networks->posterior()) : std::nullopt;
}

LinearSystem linear_system_at(const Posterior& posterior, const Inputs& row, const DrawOptions& draws) {
  const auto& dynamics = static_cast<const NetworkDynamics&>(dynamics_of(posterior));
  const Questions questions(dynamics.networks().model, row);
  require(questions.size() == 1, "a linear system is taken at one row, not {}", questions.size());
  NetworkState state(dynamics, draws);
  state.place(questions[0]);
  return linearize(state.local_map(row.action, questions.dt(0), std::nullopt).value(), row.action,
                   row.obs.size());
}

}  // namespace detail
}  // namespace credence
