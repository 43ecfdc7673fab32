#include "host/act/world_model.hpp"

#include <cmath>

#include "host/base/arrays.hpp"
#include "host/learn/fit/start.hpp"
#include "host/learn/fit/training.hpp"
#include "host/model/network/change_units.hpp"
#include "host/model/network/hidden_size.hpp"

namespace credence::detail {

namespace {

/// See StepSettings.
constexpr double kMostJump = 3;

std::vector<UnitChange> unit_changes(std::span<const double> old_shift, std::span<const double> old_scale,
                                     std::span<const double> new_shift, std::span<const double> new_scale) {
  std::vector<UnitChange> changes;
  for (std::size_t k = 0; k < old_shift.size(); ++k)
    changes.push_back(unit_change(old_shift[k], old_scale[k], new_shift[k], new_scale[k], kMostUnitChange));
  return changes;
}

/// A change that is the same in every row, as a goal's is, has no scale of its own. One raw unit would let
/// the noise carry that observation off.
void scale_steady_changes(Transform& transform, const ReplayBuffer& data) {
  constexpr double kSteadyShare = 1e-3;
  Standardiser& standardiser = transform.standardiser;
  std::vector<double> targets(transform.outputs());
  // Steps of ±1 have a scale of 1 too, which is their own. Some row then lies about that far from the mean.
  const auto is_steady = [&](int j) {
    if (standardiser.target_scale[j] != 1) return false;
    for (std::size_t row = 0; row < data.size(); ++row) {
      transform.targets(data[row], targets);
      if (std::abs(targets[j]) > 0.5) return false;
    }
    return true;
  };
  for (int k = 0; k < transform.state_features(); ++k) {
    const Feature& source = transform.sources()[k];
    if (source.slot < transform.obs() && source.kind == Feature::value && is_steady(source.slot))
      standardiser.target_scale[source.slot] = kSteadyShare * standardiser.input_scale[k];
  }
}

/// An output that has outgrown its units, such as a touch sensor at its first contact, has most of its spread
/// in rows that the network has not met. At its old noise, those would throw the optimiser for a thousand
/// steps.
void forget_outgrown_noise(const Network& network, const Standardiser& from, const Standardiser& to,
                           std::span<float> theta) {
  const Layer& scales = network.scale_layer();
  for (int j = 0; j < scales.units; ++j) {
    if (to.target_scale[j] <= kMostUnitChange * from.target_scale[j]) continue;
    for (int k = 0; k <= scales.fan_in(); ++k) theta[scales.offset + k * scales.units + j] = 0;
  }
}

/// A network that began on a narrow range of states, as a hanging pendulum's does, needs ever larger hidden
/// values to keep its function. The optimiser's steps are made for values near 1 and would throw it, so it
/// then keeps its weights instead, and learns the difference. `rows` are inputs in the new units.
void change_inputs_within_reason(const Network& network, std::span<const UnitChange> changes,
                                 std::span<const float> rows, std::span<float> mean,
                                 std::span<float> log_sd) {
  constexpr double kMostHiddenSize = 3;
  std::vector<float> new_mean(mean.begin(), mean.end()), new_log_sd(log_sd.begin(), log_sd.end());
  change_inputs(network, 0, changes, new_mean, new_log_sd);
  if (hidden_size(network, new_mean, rows) > kMostHiddenSize) return;
  std::ranges::copy(new_mean, mean.begin());
  std::ranges::copy(new_log_sd, log_sd.begin());
}

/// The prior and the optimiser's steps are stated in standard units, and stay as they are.
void standardise_again(PosteriorState& posterior, const ReplayBuffer& data) {
  NetworkModel& model = posterior.model;
  Transform renewed(model.columns, model.options);
  standardise(renewed, data, Scaling::columns);
  scale_steady_changes(renewed, data);
  const Standardiser &from = model.transform.standardiser, &to = renewed.standardiser;
  const auto inputs = unit_changes(from.input_shift, from.input_scale, to.input_shift, to.input_scale);
  const auto outputs = unit_changes(from.target_shift, from.target_scale, to.target_shift, to.target_scale);
  constexpr std::size_t kSampledRows = 64;
  EncodedRows rows;
  std::vector<double> work;
  for (std::size_t k = 0; k < kSampledRows; ++k)
    renewed.encode(data, k * data.size() / kSampledRows, rows, work);
  for (Group& group : posterior.groups) {
    for (int c = 0; c < group.size(); ++c) {
      const auto mean = part_of(group.q.mean, c, group.size()),
                 log_sd = part_of(group.q.log_sd, c, group.size());
      change_inputs_within_reason(group.network, inputs, rows.inputs, mean, log_sd);
      change_outputs(group.network, outputs, mean, log_sd);
      forget_outgrown_noise(group.network, from, to, mean);
    }
  }
  model.transform = renewed;
}

/// Least squares on the first few rows gives the linear path huge weights that cancel, and that a network
/// takes thousands of steps to undo. So it begins as a unit prior and unit noise would have it.
void begin_world(Checkpoint& checkpoint, const ReplayBuffer& data) {
  NetworkModel& model = checkpoint.posterior.model;
  if (model.options.standardize) scale_steady_changes(model.transform, data);
  begin_training(checkpoint, data, Extent::first_rows);
  const Network& network = model.network;
  if (network.depth == 0 || !model.options.standardize) return;
  EncodedRows rows;
  std::vector<double> work;
  for (std::size_t row = 0; row < data.size(); ++row) model.transform.encode(data, row, rows, work);
  const LinearFit fit = fit_linear(rows, network.inputs, network.outputs, std::vector(network.outputs, 1.0));
  MeanField& q = checkpoint.posterior.groups[kNetworks].q;
  for (int c = 0; c < q.components; ++c)
    std::ranges::copy(fit.weights, part_of(q.mean, c, q.components).begin() + network.path_offset());
}

/// By the first component's noise, with an average of 1. A reward that is not known has none.
std::vector<float> row_weights(Training& training, const ModelSteps& steps, const WorldRun& run) {
  const ReplayBuffer& data = steps.data;
  constexpr std::size_t kChunk = 1024;
  const PosteriorState& posterior = training.checkpoint().posterior;
  const MeanField& q = posterior.groups[kNetworks].q;
  const std::size_t outputs = posterior.model.network.outputs;
  Backend& backend = training.networks().backend();
  backend.load_models(std::span(q.mean).first(q.weights()));
  std::vector<float> weights, units;
  std::vector<double> work;
  for (std::size_t first = 0; first < run.rows.size(); first += kChunk) {
    const std::size_t count = std::min(kChunk, run.rows.size() - first);
    EncodedRows rows;
    for (const std::uint32_t row : run.rows.subspan(first, count))
      posterior.model.transform.encode(data, row, rows, work);
    units.resize(2 * outputs * count);
    backend.predict(static_cast<int>(count), rows.inputs, units);
    for (std::size_t i = 0; i < count * outputs; ++i)
      weights.push_back(units[(outputs + i % outputs) * count + i / outputs]);
  }
  auto values = as_array(weights);
  values = (static_cast<float>(run.noise_power) * values.min(0)).exp();
  values /= values.mean();
  for (std::size_t i = 0; i < run.rows.size(); ++i) {
    if (!steps.marks[run.rows[i]].knows_reward) weights[(i + 1) * outputs - 1] = 0;
  }
  return weights;
}

}  // namespace

void learn_world(std::optional<Checkpoint>& checkpoint, const ModelSteps& steps, const FitOptions& options,
                 const WorldRun& run) {
  const ReplayBuffer& data = steps.data;
  Checkpoint next = checkpoint ? *checkpoint : fresh_checkpoint(data, options, Scaling::columns);
  if (!checkpoint) begin_world(next, data);
  if (checkpoint && next.posterior.model.options.standardize) standardise_again(next.posterior, data);
  next.run.stage = StageName::done;
  next.run.rows = run.rows.size();
  next.run.step = 0;
  next.run.steps = next.run.chosen_steps = run.steps;
  next.run.evaluations = 0;
  // The listed rows stand for all of the data, so the entropy term is weighed as if there were that many.
  const double share = static_cast<double>(run.rows.size()) / static_cast<double>(data.size());
  const auto temper = [&](Checkpoint& of, double factor) {
    std::ranges::fill(of.training[kNetworks].temperature, factor * of.run.chosen_temperature);
  };
  temper(next, share);

  Training training(std::move(next), options.compute);
  training.store(data, run.rows, run.least_noise);
  training.networks().cut_jumps(kMostJump);
  if (run.looks_for_walls) {
    training.resample(data);
  } else {
    training.renew_sample(data);
  }
  training.rescale_linear();
  if (run.noise_power > 0) training.networks().weigh_rows(row_weights(training, steps, run));
  // A record costs as much as several steps, so the curve has the run's two ends alone.
  training.step({});
  for (std::size_t step = 2; step < run.steps; ++step) training.advance();
  if (run.steps > 1) training.step({});
  checkpoint = std::move(training.checkpoint());
  temper(*checkpoint, 1);
  checkpoint->run.rows = data.size();
}

}  // namespace credence::detail
