#include "host/learn/fit/training.hpp"

#include <algorithm>
#include <cmath>

#include "host/base/options/table.hpp"
#include "host/compute/choose.hpp"
#include "host/learn/checkpoint/training_options.hpp"
#include "host/learn/fit/rescale.hpp"
#include "host/learn/optimizer/learning_rate.hpp"
#include "host/log/history.hpp"
#include "kernels/common/random.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

namespace {

constexpr std::size_t kStoreChunk = 4096;
constexpr std::size_t kHostRows = 4096;
/// A run of this many steps recovers from its peak learning rate, however well the model fitted before it.
constexpr std::size_t kSettlingSteps = 1000;
constexpr std::size_t kCurvePoints = 200;
constexpr std::size_t kStepsBetweenReports = 50;  // the ELBO's KL term costs as much as a small step

/// So many rows from `first` on, as a list.
struct Successive {
  std::size_t first, count;

  [[nodiscard]] std::size_t size() const { return count; }
  std::size_t operator[](std::size_t i) const { return first + i; }
};

/// Settles `automatic` by the size of a step, and notes the outcome in the run.
Compute choose_for(Checkpoint& checkpoint, const Compute& compute) {
  RunState& run = checkpoint.run;
  const NetworkModel& model = checkpoint.posterior.model;
  const Network& network = model.network;
  const TrialShape shape{.inputs = network.inputs,
                         .hidden = model.options.hidden,
                         .outputs = network.outputs,
                         .activation = network.activation,
                         .likelihood = network.likelihood,
                         .noise = network.noise,
                         .components = *run.stated.components,
                         .particles = *run.stated.particles,
                         .rows = static_cast<int>(std::min<std::size_t>(*run.stated.batch, run.rows))};
  const double steps = run.stated.steps ? static_cast<double>(*run.stated.steps) : HUGE_VAL;
  // Each group's back end stores the rows.
  const BackendChoice choice = choose_backend(
      compute, training_workload(shape, *run.stated.estimator, run.rows * checkpoint.training.size(), steps));
  if (!choice.warning.empty() && std::ranges::count(run.warnings, choice.warning, &Warning::message) == 0)
    run.warnings.push_back({"backend", "", choice.warning});
  run.backend = choice.compute.backend;
  return choice.compute;
}

}  // namespace

Training::Training(Checkpoint checkpoint, const Compute& compute)
    : checkpoint_(std::move(checkpoint)),
      compute_(choose_for(checkpoint_, compute)),
      progress_{.model = [this] { return snapshot(); }} {
  for (const NetworkModel& model : group_models(checkpoint_.posterior.model))
    trainers_.push_back(make_trainer(model));
  // A fit may be resumed in a stage that has no ELBO of its own.
  if (!checkpoint_.run.curve.empty()) progress_.elbo = checkpoint_.run.curve.back().elbo;
}

GroupTrainer Training::make_trainer(const NetworkModel& model) const {
  const TrainingOptions& stated = checkpoint_.run.stated;
  const bool has_pseudo_rows = stated.prior == Prior::max_entropy && model.network.depth > 0;
  return {model, *stated.optimizer, compute_, has_pseudo_rows ? kPseudoRows : 0};
}

void Training::encode(const ReplayBuffer& data, const auto& rows, const auto& use) {
  for (std::size_t done = 0; done < rows.size(); done += kStoreChunk) {
    encoded_.inputs.clear();
    encoded_.targets.clear();
    for (std::size_t i = done; i < std::min<std::size_t>(done + kStoreChunk, rows.size()); ++i)
      checkpoint_.posterior.model.transform.encode(data, rows[i], encoded_, work_);
    use(done);
  }
}

void Training::store_rows(const ReplayBuffer& data, const auto& rows, std::size_t slot, double blur) {
  Random random({checkpoint_.run.seed, Purpose::shocks,
                 static_cast<std::uint32_t>(checkpoint_.training[kNetworks].step)});
  const Network& network = checkpoint_.posterior.model.network;
  encode(data, rows, [&](std::size_t done) {
    for (std::size_t i = 0; blur > 0 && i < encoded_.targets.size(); ++i)
      encoded_.targets[i] += static_cast<float>(blur * random.normal());
    for (GroupTrainer& trainer : trainers_) trainer.write_rows(slot + done, encoded_);
    input_box_.include(encoded_.inputs, network.inputs);
    target_box_.include(encoded_.targets, network.outputs);
  });
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Row row = data[rows[i]];
    checkpoint_.posterior.model.transform.note_variation(row);
    for (std::size_t j = 0; auto& [low, high] : checkpoint_.posterior.model.saturation) {
      const double value = row.next_obs[j++];
      if (low && value < *low) low.reset();
      if (high && value > *high) high.reset();
    }
  }
  stored_rows_ += rows.size();
  note_extremes();
}

void Training::store(const ReplayBuffer& data, std::size_t first, std::size_t count, std::size_t slot) {
  store_rows(data, Successive{first, count}, slot, 0);
}

void Training::store(const ReplayBuffer& data, std::span<const std::uint32_t> rows, double blur) {
  store_rows(data, rows, 0, blur);
}

void Training::set_hidden(const std::vector<int>& hidden, const ReplayBuffer& data) {
  NetworkModel& model = checkpoint_.posterior.model;
  model = with_hidden(model, hidden);
  networks() = make_trainer(model);
  encode(data, Successive{0, data.size()}, [&](std::size_t done) { networks().write_rows(done, encoded_); });
  resample(data);
}

void Training::note_extremes() {
  Standardiser& standardiser = checkpoint_.posterior.model.transform.standardiser;
  for (std::size_t j = 0; j < target_box_.low.size(); ++j) {
    standardiser.target_range[j] =
        std::max<double>(standardiser.target_range[j], target_box_.high[j] - target_box_.low[j]);
  }
}

void Training::resample(const ReplayBuffer& data) {
  // Looking for walls reads every row, so a learner does it again only when a tenth of them are new.
  if (NetworkModel& model = checkpoint_.posterior.model;
      model.options.saturate && 10 * (stored_rows_ - judged_rows_) >= data.size()) {
    const RangeEnds ends = find_range_ends(data, model.columns);
    model.saturation = ends.walls;
    judged_rows_ = stored_rows_;
    for (std::size_t j = 0; j < ends.clips.size(); ++j) {
      if (!ends.clips[j].low && !ends.clips[j].high) continue;
      const Warning late{
          "clipped", model.columns.obs[j],
          fmt::format("rows that were appended show '{}' at the end of its sensor's range, and are "
                      "learned as they were logged. A new Learner of all the rows leaves them out",
                      model.columns.obs[j])};
      if (std::ranges::count(checkpoint_.run.warnings, late) == 0) checkpoint_.run.warnings.push_back(late);
    }
  }
  renew_sample(data);
}

void Training::renew_sample(const ReplayBuffer& data) {
  // Shuffled, so that any window of it stands for all the data.
  std::vector<std::uint32_t>& indices = sample_.indices;
  indices.resize(std::min(data.size(), kHostRows));
  Random random({checkpoint_.run.seed, Purpose::split});
  for (std::size_t i = 0; i < indices.size(); ++i) {
    indices[i] = spread_row(i, indices.size(), data.size());
    std::swap(indices[i], indices[random.below(i + 1)]);
  }
  sample_.rows.inputs.clear();
  sample_.rows.targets.clear();
  const Network& network = checkpoint_.posterior.model.network;
  sample_.rows.inputs.reserve(indices.size() * network.inputs);
  sample_.rows.targets.reserve(indices.size() * network.outputs);
  for (const std::uint32_t row : indices)
    checkpoint_.posterior.model.transform.encode(data, row, sample_.rows, work_);
  if (checkpoint_.run.stated.prior == Prior::max_entropy) {
    networks().write_pseudo_rows(
        make_pseudo_rows(input_box_, target_box_, sample_.rows.inputs, checkpoint_.run.seed));
  }
}

void Training::rescale_linear() {
  for (std::size_t g = 0; g < trainers_.size(); ++g) {
    Group& group = checkpoint_.posterior.groups[g];
    if (group.network.depth == 0 && group.size() > 0)
      detail::rescale_linear(sample_.rows, group, checkpoint_.training[g]);
  }
}

void Training::step(std::span<const Fold> folds, std::size_t longest_run) {
  const RunState& run = checkpoint_.run;
  const double factor = run.stated.schedule({run.step, run.steps, run.rows});
  advance(folds, longest_run);
  record(factor);
}

void Training::advance(std::span<const Fold> folds, std::size_t longest_run) {
  RunState& run = checkpoint_.run;
  const double factor = run.stated.schedule({run.step, run.steps, run.rows});
  // Weights that are their own prior begin where they should be, as if after many steps.
  const std::size_t before =
      run.origin_is_prior ? kMostSteps : checkpoint_.training[kNetworks].step - run.step;
  const std::size_t settled = std::min({before, longest_run, kSettlingSteps});
  run.learning_rate =
      peak_learning_rate(run.stated, before + run.steps,
                         static_cast<double>(run.steps) / static_cast<double>(std::max(settled, run.steps)));
  for (std::size_t g = 0; g < trainers_.size(); ++g) {
    // A linear model needs few steps, so it joins each run for its last.
    const std::size_t steps = g == kNetworks ? run.steps : std::min(run.steps, short_run_steps(run.stated));
    const std::size_t waited = run.steps - steps;
    if (run.step < waited) continue;
    run.evaluations += trainers_[g].prepare_step(
        checkpoint_.posterior.groups[g], checkpoint_.training[g],
        {run, folds, sample_, rate_share(run.step - waited, steps, *run.stated.optimizer),
         g == kNetworks ? factor : 1, steps, thins_particles_ && run.step + 1 < run.steps});
  }
  GroupTrainer::step_together(trainers_);
  ++run.step;
}

double Training::penalty() {
  const Group& group = checkpoint_.posterior.groups[kNetworks];
  const GroupTraining& state = checkpoint_.training[kNetworks];
  return networks().trainer().weighted_kl(group.q, state.prior, state.temperature) /
         (group.size() * static_cast<double>(checkpoint_.run.rows));
}

double Training::gradient_variance() {
  return networks().trainer().gradient_variance(checkpoint_.posterior.groups[kNetworks].q,
                                                checkpoint_.training[kNetworks]) /
         std::pow(networks().batch_rows(), 2);
}

void Training::record(double factor) {
  RunState& run = checkpoint_.run;
  const double log_likelihood =
      networks().log_likelihood() - checkpoint_.posterior.model.transform.log_units(0);
  if (run.step == 1) {
    run.curve.clear();
    run.curve.reserve(kCurvePoints + 1);
    run.first = {0, log_likelihood - penalty(), log_likelihood};
  }
  run.log_likelihood +=
      (log_likelihood - run.log_likelihood) / static_cast<double>(std::min(run.step, kStepsBetweenReports));

  const std::size_t spacing =
      std::max((run.steps + kCurvePoints - 1) / kCurvePoints, kStepsBetweenReports / 5);
  const bool on_curve = run.step == run.steps || run.step % spacing == 0;
  const bool reports = run.step == run.steps || run.step % kStepsBetweenReports == 1 || progress_.step == 0;
  if (on_curve || reports) progress_.elbo = run.log_likelihood - factor * penalty();
  if (reports) progress_.gradient_variance = gradient_variance();
  if (on_curve) run.curve.push_back({run.step, progress_.elbo, run.log_likelihood});

  progress_.temperature = factor * run.chosen_temperature;
}

// Adam's steps are bounded, so a learning rate far too high can wreck a model without any value overflowing.
void Training::require_no_divergence() {
  const RunState& run = checkpoint_.run;
  const double factor = run.stated.schedule({run.steps, run.steps, run.rows});
  const double first = run.first.log_likelihood + factor * (run.first.elbo - run.first.log_likelihood);
  const double last = run.log_likelihood - factor * penalty();
  if (last >= first - 10 * checkpoint_.posterior.model.network.outputs) return;
  throw Error(fmt::format(
      "the fit diverged: its ELBO a row fell from {:.4g} to {:.4g}. Try a lower learning rate", first, last));
}

}  // namespace credence::detail
