#include <credence/posterior.hpp>

#include <fmt/format.h>

#include <array>
#include <numeric>

#include "host/learn/checkpoint/checkpoint.hpp"
#include "host/learn/checkpoint/training_options.hpp"
#include "host/learn/optimizer/optimizers.hpp"

// The public Posterior is a handle on a whole checkpoint, so that `resume` and a Start need nothing else.
// Predictions see only its PosteriorState.
namespace credence {

Posterior detail::make_posterior(Checkpoint checkpoint) {
  return Posterior(std::make_shared<const Checkpoint>(std::move(checkpoint)));
}

const detail::Checkpoint& detail::checkpoint_of(const Posterior& posterior) { return *posterior.checkpoint_; }

const detail::PosteriorState& detail::state_of(const Posterior& posterior) {
  return checkpoint_of(posterior).posterior;
}

const Columns& Posterior::columns() const { return checkpoint_->posterior.model.columns; }

const ModelOptions& Posterior::model() const { return checkpoint_->posterior.model.options; }

Summary Posterior::summary() const {
  using detail::StageName;
  const detail::RunState& run = checkpoint_->run;
  const detail::PosteriorState& state = checkpoint_->posterior;
  const detail::Group& networks = state.groups[detail::kNetworks];
  const auto first_linear = state.shares.begin() + networks.size();
  Summary summary{.training = run.stated,
                  .seed = run.seed,
                  .rows = run.rows,
                  .steps = run.stage == StageName::search  ? 0
                           : run.stage == StageName::train ? run.step
                                                           : run.chosen_steps,
                  .evaluations = run.evaluations,
                  .finished = run.stage == StageName::done,
                  .weights = static_cast<std::size_t>(state.model.network.weights),
                  .shares = {state.shares.begin(), first_linear},
                  .linear_share = std::accumulate(first_linear, state.shares.end(), 0.0),
                  .usual_dt = columns().time.empty() ? 0 : state.model.transform.standardiser.usual_dt,
                  .curve = run.curve,
                  .warnings = run.warnings};
  if (!run.stated.learning_rate) {
    summary.training.learning_rate =
        run.learning_rate > 0 ? run.learning_rate : detail::entry_of(*run.stated.optimizer).learning_rate;
  }
  if (run.stage != StageName::search) {
    if (run.chosen_steps > 0) summary.training.steps = run.chosen_steps;
    summary.training.temperature = run.chosen_temperature;
  }
  for (std::size_t j = 0; j < columns().obs.size(); ++j) {
    for (const auto limit : {state.model.saturation[j].low, state.model.saturation[j].high}) {
      if (!limit) continue;
      summary.warnings.push_back({"saturation", columns().obs[j],
                                  fmt::format("'{}' saturates at {} in the data, so rollouts stop it there",
                                              columns().obs[j], *limit)});
    }
  }
  summary.dof.resize(networks.dof.size() / networks.size());
  for (std::size_t i = 0; i < networks.dof.size(); ++i) {
    summary.dof[i % summary.dof.size()] += networks.dof[i] / static_cast<double>(networks.size());
  }
  return summary;
}

Posterior Posterior::linear_baseline() const {
  if (model().hidden.empty()) return *this;
  detail::Checkpoint linear(checkpoint_->posterior.model.linear());
  linear.set(detail::kNetworks, checkpoint_->get(detail::kLinear).select(std::array{0}));
  linear.set_shares(0);
  linear.run = {.stated = detail::with_defaults({.optimizer = checkpoint_->run.stated.optimizer},
                                                linear.posterior.model),
                .seed = checkpoint_->run.seed,
                .rows = checkpoint_->run.rows,
                .stage = detail::StageName::done};
  return detail::make_posterior(std::move(linear));
}

}  // namespace credence
