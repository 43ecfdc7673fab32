#include <credence/posterior.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <numeric>

#include "host/base/options/names.hpp"
#include "host/learn/checkpoint/checkpoint.hpp"
#include "host/learn/checkpoint/training_options.hpp"
#include "host/learn/optimizer/optimizers.hpp"
#include "host/model/draws/network_dynamics.hpp"

namespace credence {

namespace {

/// Networks with the checkpoint that they are part of, so that `resume` and a Start need nothing but a
/// Posterior.
class FittedNetworks final : public detail::NetworkDynamics {
 public:
  explicit FittedNetworks(const std::shared_ptr<const detail::Checkpoint>& whole)
      : NetworkDynamics({whole, &whole->posterior}), checkpoint(*whole) {}

  [[nodiscard]] detail::Archive archive() const override { return to_archive(checkpoint); }
  [[nodiscard]] std::optional<Model> linear_baseline() const override {
    return posterior().linear_baseline();
  }

  [[nodiscard]] detail::Description describe() const override {
    using detail::name_of;
    const ModelOptions& model = networks().model.options;
    const Summary summary = posterior().summary();
    const std::string shape = model.hidden.empty()
                                  ? "A linear model"
                                  : fmt::format("Hidden layers of {} ({})", fmt::join(model.hidden, ", "),
                                                name_of(model.activation));
    std::string text = fmt::format("{} with {} {} noise: {} weights, fitted to {} rows in {} steps", shape,
                                   name_of(model.noise.value()), name_of(model.likelihood.value()),
                                   summary.weights, summary.rows, summary.steps);
    const TrainingOptions& training = summary.training;
    if (training.estimator) text += fmt::format(" of the {} estimator", name_of(*training.estimator));
    if (training.temperature) text += fmt::format(" at temperature {:.3g}", *training.temperature);
    if (summary.linear_share > 0)
      text += fmt::format(". The linear component has {:.0f}% of the mixture", 100 * summary.linear_share);
    return {shape, {{"The fit", text + "."}}, summary.warnings, summary.finished};
  }

  const detail::Checkpoint& checkpoint;
};

}  // namespace

Posterior detail::make_posterior(Checkpoint checkpoint) {
  return Posterior(
      std::make_shared<const FittedNetworks>(std::make_shared<const Checkpoint>(std::move(checkpoint))));
}

const detail::Checkpoint& detail::checkpoint_of(const Posterior& posterior) {
  return static_cast<const FittedNetworks&>(dynamics_of(posterior)).checkpoint;
}

Summary Posterior::summary() const {
  using detail::StageName;
  const detail::RunState& run = detail::checkpoint_of(*this).run;
  const detail::PosteriorState& state = detail::checkpoint_of(*this).posterior;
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
  const detail::Checkpoint& whole = detail::checkpoint_of(*this);
  detail::Checkpoint linear(whole.posterior.model.linear());
  linear.set(detail::kNetworks, whole.get(detail::kLinear).select(std::array{0}));
  linear.set_shares(0);
  linear.run.stated.optimizer = whole.run.stated.optimizer;
  linear.run.stated = detail::with_defaults(linear.run.stated, linear.posterior.model);
  linear.run.seed = whole.run.seed;
  linear.run.rows = whole.run.rows;
  linear.run.stage = detail::StageName::done;
  return detail::make_posterior(std::move(linear));
}

}  // namespace credence
