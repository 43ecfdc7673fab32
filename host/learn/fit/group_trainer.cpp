#include "host/learn/fit/group_trainer.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "host/base/arrays.hpp"
#include "host/compute/select.hpp"
#include "host/learn/checkpoint/training_options.hpp"
#include "host/learn/fit/pseudo_rows.hpp"
#include "host/learn/fit/tails.hpp"
#include "kernels/common/random.hpp"

namespace credence::detail {

namespace {

/// ν moves at most this far apart, and often enough in a short run to reach any value.
constexpr std::size_t kMostStepsBetweenDofUpdates = 100, kLeastStepsBetweenDofUpdates = 8;
constexpr std::size_t kDofUpdatesOfARun = 10;
constexpr std::size_t kDofRows = 256;
/// Of a Newton step. The rate falls with the learning rate, so that the last updates average their rows.
constexpr double kFirstDofRate = 0.5, kLastDofRate = 0.1;

}  // namespace

GroupTrainer::GroupTrainer(const NetworkModel& model, Optimizer optimizer, const Compute& compute,
                           std::size_t pseudo_rows)
    : network_(model.network),
      pseudo_rows_(pseudo_rows),
      backend_(make_backend(model.network, model.known_log_scale(), compute)),
      dof_backend_(make_backend(model.network, model.known_log_scale(), {BackendKind::cpu, compute.threads})),
      trainer_(model.network, optimizer, compute.threads) {
  if (pseudo_rows == 0) return;
  // They depend on the data's range, so for now they only hold their place.
  write_pseudo_rows({std::vector<float>(pseudo_rows * network_.inputs),
                     std::vector<float>(pseudo_rows * network_.outputs)});
}

Batch GroupTrainer::size_batch(const Group& group, const GroupTraining& state, const GroupStep& step) {
  std::size_t size = std::min<std::size_t>(*step.run.stated.batch, step.run.rows);
  for (const Fold& fold : step.folds) size = std::min(size, fold.training.size());
  const std::size_t pseudo = pseudo_rows_ > 0 ? (size + 3) / 4 : 0;
  batch_rows_ = static_cast<int>(size);
  rows_.resize(group.size() * (size + pseudo));
  weights_.resize(pseudo > 0 || !row_weights_.empty() ? rows_.size() * network_.outputs : 0);
  entropy_weight_.resize(group.size());
  for (int c = 0; c < group.size(); ++c) {
    entropy_weight_[c] = state.temperature[c] * step.factor * static_cast<double>(size) /
                         static_cast<double>(step.training_rows(c));
  }
  return {.size = static_cast<int>(size + pseudo), .rows = rows_, .weights = weights_, .dof = group.dof};
}

void GroupTrainer::draw_rows(const Group& group, const GroupTraining& state, const GroupStep& step,
                             int component) {
  const Fold* fold = step.fold_of(component);
  const std::size_t size = batch_rows_, rows = step.training_rows(component), outputs = network_.outputs;
  const std::span own = part_of(rows_, component, group.size());
  Random random({step.run.seed, Purpose::batch, static_cast<std::uint32_t>(state.step)}, component);
  // One row from each of |B| equal strata: every row is as likely, and a batch as large as the data is the
  // data.
  for (std::size_t b = 0; b < size; ++b) {
    const std::size_t row = (b * rows + random.below(rows)) / size;
    own[b] = pseudo_rows_ + (fold != nullptr ? fold->training[row] : row);
  }
  const std::span weights = part_of(weights_, component, group.size());
  std::ranges::fill(weights, 1);
  for (std::size_t b = 0; b < size && !row_weights_.empty(); ++b)
    std::copy_n(&row_weights_[(own[b] - pseudo_rows_) * outputs], outputs, &weights[b * outputs]);
  const std::size_t pseudo = own.size() - size;
  if (pseudo == 0) return;
  for (std::uint32_t& row : own.last(pseudo)) row = random.below(pseudo_rows_);
  std::ranges::fill(weights.last(pseudo * outputs),
                    static_cast<float>(kPseudoWeight * static_cast<double>(size) / static_cast<double>(rows) /
                                       static_cast<double>(pseudo)));
}

Batch GroupTrainer::draw_batch(const Group& group, const GroupTraining& state, const GroupStep& step) {
  const Batch batch = size_batch(group, state, step);
  trainer_.for_each_component(group.size(), [&](int c) { draw_rows(group, state, step, c); });
  return batch;
}

std::uint64_t GroupTrainer::prepare_step(Group& group, GroupTraining& state, const GroupStep& step) {
  const TrainingOptions& training = step.run.stated;
  const std::size_t interval =
      std::clamp(step.steps / kDofUpdatesOfARun, kLeastStepsBetweenDofUpdates, kMostStepsBetweenDofUpdates);
  if (!group.dof.empty() && state.step % interval == 0) update_dof(group, state.step / interval, step);
  const Batch batch = size_batch(group, state, step);
  // A flow's estimator and particles are its own: the Gaussian under it is fitted as any other is.
  const bool under_flow = training.family == Family::flow;
  const Estimator estimator = !under_flow                             ? *training.estimator
                              : training.optimizer == Optimizer::adam ? Estimator::per_unit
                                                                      : Estimator::tangent;
  const int particles = under_flow ? default_particles(estimator) : *training.particles;
  const StepSettings settings{.estimator = estimator,
                              .particles = particles,
                              .seed = step.run.seed,
                              .learning_rate = step.run.learning_rate * step.rate_share,
                              .entropy_weight = entropy_weight_,
                              .most_jump = most_jump_,
                              .thins_particles = step.thins_particles && network_.depth > 0};
  prepared_ = {&group.q, &state, settings, trainer_.begin_step(group.q, state, batch, settings, [&](int c) {
                 draw_rows(group, state, step, c);
               })};
  prepared_->call.backend = backend_.get();
  return batch.rows.size() * static_cast<std::uint64_t>(particles);
}

void GroupTrainer::step_together(std::span<GroupTrainer> trainers) {
  std::vector<GradientCall>& calls = trainers.front().calls_;
  calls.clear();
  calls.reserve(trainers.size());
  for (const GroupTrainer& trainer : trainers) {
    if (trainer.prepared_) calls.push_back(trainer.prepared_->call);
  }
  try {
    trainers.front().backend_->gradients(calls);
    for (GroupTrainer& trainer : trainers) {
      if (const auto step = std::exchange(trainer.prepared_, std::nullopt))
        trainer.trainer_.finish_step(*step->q, *step->state, step->settings);
    }
  } catch (...) {
    // A Learner may be trained again, and must not find this step waiting.
    for (GroupTrainer& trainer : trainers) trainer.prepared_.reset();
    throw;
  }
}

double GroupTrainer::log_likelihood() const {
  const auto sums = trainer_.log_likelihood();
  return std::accumulate(sums.begin(), sums.end(), 0.0) / (static_cast<double>(sums.size()) * batch_rows_);
}

// Each update takes one draw of each component, and the next window of the host's rows.
void GroupTrainer::update_dof(Group& group, std::size_t update, const GroupStep& step) {
  const NoiseKey key{step.run.seed, Purpose::tails, static_cast<std::uint32_t>(update)};
  const std::size_t weights = network_.weights, inputs = network_.inputs, outputs = network_.outputs;
  theta_.resize(group.size() * weights);
  trainer_.for_each_component(
      group.size(), [&](int c) { draw_quickly(group.q, key, c, 0, part_of(theta_, c, group.size())); });
  dof_backend_->load_models(theta_);

  const HostSample& sample = step.sample;
  const std::size_t count = std::min(kDofRows, sample.indices.size());
  const std::size_t first = update * count % (sample.indices.size() - count + 1);
  units_.resize(group.size() * 2 * outputs * count);
  dof_backend_->predict(static_cast<int>(count),
                        std::span(sample.rows.inputs).subspan(first * inputs, count * inputs), units_);

  residuals_.resize(group.size() * count);
  trainer_.for_each_component(group.size(), [&](int c) {
    const std::span<const std::uint32_t> held_out =
        step.folds.empty() ? std::span<const std::uint32_t>() : step.folds[c % step.folds.size()].held_out;
    const std::span residuals = part_of(residuals_, c, group.size());
    for (std::size_t j = 0; j < outputs; ++j) {
      const float* means = &units_[(2 * c * outputs + j) * count];
      const float* log_scales = means + outputs * count;
      std::size_t kept = 0;
      for (std::size_t i = 0; i < count; ++i) {
        if (std::ranges::binary_search(held_out, sample.indices[first + i])) continue;
        residuals[kept++] =
            (sample.rows.targets[(first + i) * outputs + j] - means[i]) * std::exp(-log_scales[i]);
      }
      float& dof = group.dof[c * outputs + j];
      dof = improve_dof(dof, residuals.first(kept), std::lerp(kLastDofRate, kFirstDofRate, step.rate_share));
    }
  });
}

}  // namespace credence::detail
