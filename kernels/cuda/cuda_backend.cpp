// The CUDA back end's side of kernels/backend.hpp. A call is one transfer up, its kernels, one transfer down
// and one wait. The gradients of several back ends make one such call. That and a rollout are replayed as
// graphs.
#include <algorithm>
#include <functional>

#include "kernels/common/density.hpp"
#include "kernels/cuda/graph.hpp"
#include "kernels/cuda/pipeline.hpp"

namespace credence::detail {
namespace gpu {
namespace {

class CudaBackend final : public Backend {
 public:
  CudaBackend(const BackendSetup& setup, const GpuLimits& limits)
      : network_(setup.network), device_(limits), pipeline_(device_, network_, setup.tf32) {
    const DeviceScope scope(device_);
    known_log_scale_.grow(device_, setup.known_log_scale.size());
    known_log_scale_.write(device_, 0, setup.known_log_scale);
    device_.synchronise();
  }

  void write_rows(std::size_t first, std::span<const float> inputs, std::span<const float> targets) override {
    const DeviceScope scope(device_);
    inputs_.grow(device_, first * network_.inputs + inputs.size());
    targets_.grow(device_, first * network_.outputs + targets.size());
    inputs_.write(device_, first * network_.inputs, inputs);
    targets_.write(device_, first * network_.outputs, targets);
    device_.synchronise();
  }

  void log_likelihood(const Particles& particles, const Batch& batch, std::span<double> sums) override {
    const DeviceScope scope(device_);
    run_log_likelihood(send_job(particles, batch), sums);
  }

  void gradient(Estimator estimator, const Particles& particles, const Batch& batch,
                const EntropyTerm& entropy, const Gradient& gradient) override {
    const GradientCall call{estimator, particles, batch, entropy, gradient, this};
    gradients({&call, 1});
  }

  void gradients(std::span<const GradientCall> calls) override {
    branches_.clear();
    std::size_t sums = 0, values = 0;
    for (const GradientCall& call : calls) {
      auto& backend = dynamic_cast<CudaBackend&>(*call.backend);
      if (backend.device_.ordinal != device_.ordinal) return Backend::gradients(calls);
      branches_.push_back({&call, &backend, sums, values});
      sums += call.gradient.log_likelihood.size();
      values += 2 * call.gradient.mean.size();
    }
    const DeviceScope scope(device_);
    uplink_.pack([&] {
      for (Branch& branch : branches_) {
        branch.job = branch.backend->put_job(uplink_, branch.call->particles, branch.call->batch);
        branch.entropy = branch.backend->put_entropy(uplink_, branch.call->entropy);
      }
    });
    on_device_ = downlink_.prepare(sums, values);
    try {
      graph_.run(
          device_, [this](Signature& signature) { sign_step(signature); }, [this] { queue_step(); });
    } catch (...) {
      // A branch that was never joined may still be reading this back end's buffers.
      for (const Branch& branch : branches_) cudaStreamSynchronize(branch.backend->device_.stream);
      throw;
    }
    const Downlink::Results results = downlink_.wait(device_);
    for (const Branch& branch : branches_) {
      const auto& [mean, log_sd, log_likelihood] = branch.call->gradient;
      std::copy_n(results.sums + branch.first_sum, log_likelihood.size(), log_likelihood.begin());
      std::copy_n(results.values + branch.first_value, mean.size(), mean.begin());
      std::copy_n(results.values + branch.first_value + mean.size(), log_sd.size(), log_sd.begin());
    }
  }

  void load_models(std::span<const float> theta) override {
    const DeviceScope scope(device_);
    const std::size_t count = theta.size() / network_.weights;
    const std::size_t row_bytes = network_.weights * sizeof(float);
    models_ = {.stride = stride()};
    if (count == 0) return;
    auto* stored = theta_.reserve<float>(count * stride());
    check(cudaMemcpy2DAsync(stored, stride() * sizeof(float), theta.data(), row_bytes, row_bytes, count,
                            cudaMemcpyHostToDevice, device_.stream),
          "take models");
    device_.synchronise();
    models_.mean = stored;
    models_.count = static_cast<int>(count);
  }

  void log_likelihood(const Batch& batch, std::span<double> sums) override {
    if (sums.empty()) return;
    const DeviceScope scope(device_);
    Job job = send_job({}, batch);
    job.models = models_;
    run_log_likelihood(job, sums);
  }

  void predict(int rows, std::span<const float> inputs, std::span<float> units) override {
    if (units.empty()) return;
    const DeviceScope scope(device_);
    const auto [sent] = uplink_.send(device_, inputs);
    const Job job{
        models_, {known_log_scale_.data()}, {.size = rows, .inputs = network_.inputs, .stored_inputs = sent}};
    pipeline_.predict(job, downlink_.prepare(0, units.size()).values);
    std::copy_n(downlink_.fetch(device_).values, units.size(), units.begin());
  }

  void rollout(const Recurrence& recurrence, std::span<float> recorded) override {
    if (!recorded.empty()) summarise(recurrence, {.recorded = recorded});
  }

  void summarise(const Recurrence& recurrence, const RolloutSummary& summary) override {
    const DeviceScope scope(device_);
    const Recurrence noisy = summary.noise.empty() ? Recurrence{} : summary.noisy;
    RolloutReduction& reduction =
        summarising_.reduction = {recorded_shape(models_.count, recurrence), summary};
    uplink_.pack(
        [&] { summarising_.plain = put_rollout(recurrence), summarising_.noisy = put_rollout(noisy); });
    const std::size_t returns = summary.returns.size(), moments = summary.moments.size(),
                      line = reduction.shape.values_of_a_candidate();
    const std::size_t quantiles = summary.quantiles.size(),
                      before_quantiles = returns + moments + summary.noise.size();
    const auto [sums, values] = downlink_.prepare(before_quantiles + quantiles, summary.recorded.size());
    float* const kept = recorded_.reserve<float>(
        line * (noisy.candidates + (summary.recorded.empty() ? recurrence.candidates : 0)));
    reduction.noisy = summarising_.noisy.recorded = kept;
    reduction.recorded = summarising_.plain.recorded =
        summary.recorded.empty() ? kept + line * noisy.candidates : values;
    reduction.returns = sums, reduction.moments = sums + returns, reduction.noise = sums + returns + moments;
    summarising_.quantiles = {models_.count, quantiles / RolloutQuantiles::kLines, reduction.recorded,
                              sums + before_quantiles};

    const auto sign = [&](Signature& signature) {
      signature = {device_.memory_stamp(), returns, moments, quantiles, summary.recorded.size()};
      for (const int value : {models_.count, summary.first_step}) signature.push_back(value);
      for (const Recurrence* each : {&recurrence, &noisy}) sign_rollout(*each, signature);
    };
    rollout_graph_.run(device_, std::cref(sign), [this] { queue_summary(); });
    const Downlink::Results results = downlink_.wait(device_);
    std::copy_n(results.sums, returns, summary.returns.begin());
    std::copy_n(results.sums + returns, moments, summary.moments.begin());
    std::copy_n(results.sums + returns + moments, summary.noise.size(), summary.noise.begin());
    std::copy_n(results.sums + before_quantiles, quantiles, summary.quantiles.begin());
    std::copy_n(results.values, summary.recorded.size(), summary.recorded.begin());
  }

 private:
  /// One back end's part of a step. Its kernels run on that back end's own stream.
  struct Branch {
    const GradientCall* call;
    CudaBackend* backend;
    std::size_t first_sum, first_value;  ///< among the results
    Job job;
    Entropy entropy;
  };

  [[nodiscard]] int stride() const { return round_up(network_.weights, 4); }

  std::span<const float> normalisers(int components, std::span<const float> dof) {
    normalisers_.resize(static_cast<std::size_t>(components) * network_.outputs);
    for (std::size_t i = 0; i < normalisers_.size(); ++i)
      normalisers_[i] = static_cast<float>(log_normaliser(network_.likelihood, dof.empty() ? 0 : dof[i]));
    return normalisers_;
  }

  [[nodiscard]] Padded<float> by_weight(std::span<const float> values) const {
    return {values, static_cast<std::size_t>(network_.weights)};
  }

  Job put_job(Uplink& uplink, const Particles& particles, const Batch& batch) {
    return {.models = {.mean = uplink.put(by_weight(particles.mean)),
                       .sd = uplink.put(by_weight(particles.sd)),
                       .stride = stride(),
                       .components = particles.components,
                       .count = particles.count,
                       .paired = particles.paired,
                       .seed = particles.key.seed,
                       .purpose = particles.key.purpose,
                       .step = uplink.put(std::span(&particles.key.step, 1))},
            .head = {.known_log_scale = known_log_scale_.data(),
                     .dof = uplink.put(batch.dof),
                     .normaliser = uplink.put(normalisers(particles.components, batch.dof))},
            .rows = {.size = batch.size,
                     .inputs = network_.inputs,
                     .outputs = network_.outputs,
                     .indices = uplink.put(batch.rows),
                     .stored_inputs = inputs_.data(),
                     .stored_targets = targets_.data(),
                     .targets = uplink.put(batch.targets),
                     .weights = uplink.put(batch.weights),
                     .first = batch.first}};
  }

  Entropy put_entropy(Uplink& uplink, const EntropyTerm& term) const {
    return {uplink.put(term.constant), uplink.put(by_weight(term.linear)),
            uplink.put(by_weight(term.quadratic))};
  }

  Job send_job(const Particles& particles, const Batch& batch) {
    Job job;
    uplink_.pack([&] { job = put_job(uplink_, particles, batch); });
    uplink_.start_copy(device_);
    return job;
  }

  /// Every pointer of a step follows from these sizes and the places of the buffers.
  void sign_step(Signature& signature) const {
    const auto add = [&](auto... values) { (signature.push_back(static_cast<std::uint64_t>(values)), ...); };
    add(device_.memory_stamp());
    for (const Branch& branch : branches_) {
      const auto& [estimator, particles, batch, entropy, gradient, backend] = *branch.call;
      add(branch.backend->device_.memory_stamp(), estimator, particles.components, particles.count,
          particles.paired, particles.key.seed, particles.key.purpose, batch.size, batch.first,
          batch.rows.size(), batch.weights.size(), batch.targets.size(), batch.dof.size(),
          entropy.constant.size(), entropy.linear.size(), entropy.quadratic.size());
    }
  }

  void queue_step() {
    uplink_.start_copy(device_);
    // All branches fork before any has kernels, or one would wait for those of this back end.
    for (const Branch& branch : branches_) branch.backend->device_.follow(device_);
    for (const Branch& branch : branches_) {
      const DeviceScope scope(branch.backend->device_);
      branch.backend->pipeline_.gradient(branch.call->estimator, branch.job, branch.entropy,
                                         on_device_.sums + branch.first_sum,
                                         on_device_.values + branch.first_value);
    }
    for (const Branch& branch : branches_) device_.follow(branch.backend->device_);
    downlink_.start_copy(device_);
  }

  Rollout put_rollout(const Recurrence& recurrence) {
    return {recurrence.candidates,
            recurrence.horizon,
            recurrence.slots,
            recurrence.observed,
            static_cast<int>(recurrence.features.size()),
            static_cast<int>(recurrence.quaternions.size() / 4),
            uplink_.put(recurrence.features),
            uplink_.put(recurrence.output_scale),
            uplink_.put(recurrence.output_shift),
            uplink_.put(recurrence.start),
            uplink_.put(recurrence.controls),
            uplink_.put(recurrence.dt),
            uplink_.put(recurrence.shocks),
            uplink_.put(recurrence.most_log_scale),
            uplink_.put(recurrence.stops),
            uplink_.put(recurrence.quaternions)};
  }

  static void sign_rollout(const Recurrence& recurrence, Signature& signature) {
    for (const int count : {recurrence.candidates, recurrence.horizon, recurrence.slots, recurrence.observed})
      signature.push_back(count);
    signature.insert(signature.end(),
                     {recurrence.features.size(), recurrence.dt.size(), recurrence.shocks.size(),
                      recurrence.most_log_scale.size(), recurrence.quaternions.size()});
  }

  void queue_summary() {
    uplink_.start_copy(device_);
    for (const Rollout& rollout : {summarising_.plain, summarising_.noisy}) {
      if (rollout.candidates > 0) pipeline_.rollout({models_, {known_log_scale_.data()}}, rollout);
    }
    summarise_rollout(device_, summarising_.reduction);
    find_quantiles(device_, summarising_.quantiles);
    downlink_.start_copy(device_);
  }

  void run_log_likelihood(const Job& job, std::span<double> sums) {
    pipeline_.log_likelihood(job, downlink_.prepare(sums.size(), 0).sums);
    std::copy_n(downlink_.fetch(device_).sums, sums.size(), sums.begin());
  }

  Network network_;
  Device device_;
  Pipeline pipeline_;
  Uplink uplink_;
  Downlink downlink_;
  GrowingArray known_log_scale_, inputs_, targets_;
  Buffer theta_, recorded_;
  Models models_;
  std::vector<float> normalisers_;
  std::vector<Branch> branches_;   ///< of the step in progress
  Downlink::Results on_device_{};  ///< where its results go
  struct {
    Rollout plain, noisy;
    RolloutReduction reduction;
    RolloutQuantiles quantiles;
  } summarising_{};  ///< the summary in progress
  Graph graph_, rollout_graph_;
};

}  // namespace
}  // namespace gpu

std::unique_ptr<Backend> make_cuda_backend(const BackendSetup& setup, const GpuLimits& limits) {
  return std::make_unique<gpu::CudaBackend>(setup, limits);
}

std::unique_ptr<Backend> make_cuda_backend(const BackendSetup& setup) { return make_cuda_backend(setup, {}); }

}  // namespace credence::detail
