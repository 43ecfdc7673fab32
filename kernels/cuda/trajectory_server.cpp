#include "kernels/cuda/trajectory_server.hpp"

#include <algorithm>
#include <functional>

namespace credence::detail::gpu {
namespace {

/// Blocks beyond those that run at once add to a launch's time. This many leave its last wave a small share.
constexpr int kLaunchBlocksPerProcessor = 8;

/// About how many steps a block of the call takes, one after another.
std::size_t serial_steps(const TrajectoryCall* call) {
  const Slicing& slicing = call->job.plan.slicing;
  return static_cast<std::size_t>(slicing.runs) * slicing.steps;
}

}  // namespace

std::shared_ptr<const StoredRows> TrajectoryServer::store(std::span<const float> rows) {
  const std::scoped_lock lock(rows_mutex_);
  const DeviceScope scope(device_);
  // By their bytes, since an output that was not logged is NaN.
  const auto found = std::ranges::find_if(rows_, [&](const auto& stored) {
    return std::ranges::equal(std::as_bytes(std::span(stored->on_host)), std::as_bytes(rows));
  });
  if (found != rows_.end()) return *found;
  std::erase_if(rows_, [](const auto& stored) { return stored.use_count() == 1; });
  auto stored = std::make_shared<StoredRows>();
  stored->on_host.assign(rows.begin(), rows.end());
  stored->on_device.grow(device_, rows.size());
  stored->on_device.write(device_, 0, rows);
  device_.synchronise();
  return rows_.emplace_back(std::move(stored));
}

void TrajectoryServer::place_jobs(std::span<TrajectoryCall*> calls) {
  std::size_t partials = 0, sums = 0, values = 0;
  for (const TrajectoryCall* call : calls) {
    partials += call->job.plan.work_doubles();
    sums += call->job.plan.sums;
    values += 2 * call->traced;
  }
  auto* partial = partial_.reserve<double>(partials);
  Downlink::Results results = downlink_.prepare(sums, values);
  jobs_.clear();
  job_of_block_.clear();
  for (const TrajectoryCall* call : calls) {
    TrajectoryJob& job = jobs_.emplace_back(call->job);
    job.first_block = static_cast<int>(job_of_block_.size());
    job_of_block_.insert(job_of_block_.end(), job.plan.blocks, static_cast<int>(jobs_.size()) - 1);
    job.partial = std::exchange(partial, partial + job.plan.work_doubles());
    job.sums = std::exchange(results.sums, results.sums + job.plan.sums);
    job.outputs = std::exchange(results.values, results.values + 2 * call->traced);
    job.spread = job.outputs + call->traced;
  }
}

void TrajectoryServer::run_blocks(TrajectoryLaunch part, int first, int end) {
  for (part.first_block = first; part.first_block < end; part.first_block += part.blocks) {
    part.blocks = std::min(end - part.first_block, device_.processors * kLaunchBlocksPerProcessor);
    int slices = 0;
    part.carried_pitch = 0;
    for (const int job : std::span(job_of_block_).subspan(part.first_block, part.blocks)) {
      slices = std::max(slices, jobs_[job].plan.slicing.slices());
      part.carried_pitch = std::max(part.carried_pitch, jobs_[job].plan.carried);
    }
    part.carried = carried_.reserve<float>(static_cast<std::size_t>(part.blocks) * part.carried_pitch);
    const bool is_gradient = jobs_[job_of_block_[first]].reduction == Reduction::gradient;
    for (part.slice = 0; part.slice < slices; ++part.slice)
      (is_gradient ? differentiate_jobs : simulate_jobs)(device_, part);
  }
}

void TrajectoryServer::serve(std::span<TrajectoryCall*> calls) {
  const DeviceScope scope(device_);
  // Blocks start roughly in order, and the batch takes as long as the last one to end.
  // Gradients have a kernel of their own, and come last.
  std::ranges::sort(calls, std::greater{}, [](const TrajectoryCall* call) {
    return std::pair(call->job.reduction != Reduction::gradient, serial_steps(call));
  });
  place_jobs(calls);
  TrajectoryLaunch batch;
  int most_sums = 0;
  uplink_.pack([&] {
    for (std::size_t i = 0; i < calls.size(); ++i) {
      TrajectoryJob& job = jobs_[i];
      job.weights = uplink_.put(calls[i]->weights);
      job.segments = uplink_.put(calls[i]->segments);
      job.output_weights = uplink_.put(calls[i]->output_weights);
      job.rows_before = uplink_.put(calls[i]->rows_before);
      batch.shared_bytes = std::max(batch.shared_bytes, job.plan.shared_bytes);
      most_sums = std::max(most_sums, job.plan.sums);
    }
    batch.jobs = uplink_.put<TrajectoryJob>(jobs_);
    batch.job_of_block = uplink_.put<int>(job_of_block_);
  });
  uplink_.start_copy(device_);
  const int blocks = static_cast<int>(job_of_block_.size());
  const auto gradient = std::ranges::find(jobs_, Reduction::gradient, &TrajectoryJob::reduction);
  const int forward_blocks = gradient == jobs_.end() ? blocks : gradient->first_block;
  run_blocks(batch, 0, forward_blocks);
  run_blocks(batch, forward_blocks, blocks);
  sum_jobs(device_, batch.jobs, static_cast<int>(jobs_.size()), most_sums);
  Downlink::Results results = downlink_.fetch(device_);
  for (TrajectoryCall* call : calls) {
    call->results = results;
    results.sums += call->job.plan.sums;
    results.values += 2 * call->traced;
  }
}

}  // namespace credence::detail::gpu
