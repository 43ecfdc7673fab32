#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "kernels/cuda/memory.hpp"
#include "kernels/cuda/trajectories.hpp"

namespace credence::detail::gpu {

/// A job, and its arguments and results on the host.
struct TrajectoryCall {
  TrajectoryJob job;  ///< planned; of its pointers, only that to the rows is set
  std::span<const float> weights, output_weights;
  std::span<const Segment> segments;
  std::span<const std::size_t> rows_before;
  std::size_t traced = 0;  ///< values in a trace's outputs, and in its spread
  /// The job's sums, or the outputs and then the spread. They last until the next batch.
  Downlink::Results results{};
};

struct StoredRows {
  std::vector<float> on_host;
  GrowingArray on_device;
};

/// The GPU as the members of a team share it.
class TrajectoryServer {
 public:
  explicit TrajectoryServer(const GpuLimits& limits) : device_(limits) {}

  [[nodiscard]] const Device& device() const { return device_; }

  /// Members that ask for the same rows share one copy. Any thread may call it, though not during `serve`.
  std::shared_ptr<const StoredRows> store(std::span<const float> rows);

  /// One transfer each way and one wait, however many calls there are. Short ones take at most three
  /// launches.
  void serve(std::span<TrajectoryCall*> calls);

 private:
  /// Sets each job's place in the batch and in the results, and lists the blocks.
  void place_jobs(std::span<TrajectoryCall*> calls);
  /// Runs the blocks from `first` to before `end`, which are all of one kernel.
  void run_blocks(TrajectoryLaunch part, int first, int end);

  Device device_;
  Uplink uplink_;
  Downlink downlink_;
  Buffer partial_, carried_;
  std::mutex rows_mutex_;
  std::vector<std::shared_ptr<const StoredRows>> rows_;
  std::vector<TrajectoryJob> jobs_;
  std::vector<int> job_of_block_;
};

}  // namespace credence::detail::gpu
