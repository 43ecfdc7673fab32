#include "host/learn/identify/tasks.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "host/compute/cluster.hpp"
#include "host/compute/select.hpp"

namespace credence::detail {

namespace {

constexpr std::chrono::milliseconds kWatchInterval{50};

/// Threads that work through one rank's tasks. They are told to stop, and joined, when it is destroyed.
class Crew {
 public:
  Crew(const Problem& problem, const TeamMaker& make_team, std::vector<std::size_t> indices,
       const TaskRunner::Task& task)
      : indices_(std::move(indices)) {
    try {
      for (auto& member : make_team(indices_.size())) {
        threads_.emplace_back(
            [&](std::unique_ptr<TrajectoryBackend> backend) { work(problem, *backend, task); },
            std::move(member));
      }
    } catch (...) {
      stop_ = true;
      throw;
    }
  }
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() { stop_ = true; }

  /// Waits a short while, or until all are done, and gives the new results by index. Throws what a task
  /// threw.
  Journal collect() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kWatchInterval, [&] { return failure_ || done_ == indices_.size(); });
    if (failure_) std::rethrow_exception(failure_);
    return std::exchange(finished_, {});
  }

 private:
  void work(const Problem& problem, TrajectoryBackend& backend, const TaskRunner::Task& task) {
    try {
      TrajectoryTrainer trainer(problem, backend, stop_);
      for (std::size_t at = next_++; at < indices_.size(); at = next_++) {
        Candidate candidate = task(indices_[at], trainer);
        trainer.charge(candidate);
        const std::scoped_lock lock(mutex_);
        finished_[indices_[at]] = pack(candidate);
        ++done_;
      }
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
    }
    changed_.notify_one();
  }

  std::vector<std::size_t> indices_;
  std::atomic<std::size_t> next_ = 0;
  std::atomic<bool> stop_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  Journal finished_;
  std::size_t done_ = 0;
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;  // last, so that they are joined first
};

}  // namespace

std::vector<Candidate> TaskRunner::run(std::size_t count, const Task& task) {
  Cluster* const cluster = compute_.cluster;
  std::vector<std::size_t> mine;
  for (std::size_t index = 0, open = 0; index < count; ++index) {
    if (journal_.contains(first_ + index)) continue;
    if (cluster == nullptr || static_cast<int>(open++ % cluster->size()) == cluster->rank())
      mine.push_back(index);
  }
  std::optional<Crew> crew;
  run_together(cluster, [&] {
    if (!make_team_) make_team_ = make_trajectory_teams(compute_);
    crew.emplace(problem_, make_team_, std::move(mine), task);
  });
  const auto done = [&] {
    return static_cast<std::size_t>(
        std::distance(journal_.lower_bound(first_), journal_.lower_bound(first_ + count)));
  };
  while (done() < count) {
    Journal finished;
    run_together(cluster, [&] { finished = crew->collect(); });
    share(std::move(finished), count);
    std::array stops{0.0};
    run_together(cluster, [&] { stops[0] = watch_(done(), count) ? 0 : 1; });
    if (cluster != nullptr) cluster->sum(stops);
    if (stops[0] > 0) throw Stopped{};
  }
  std::vector<Candidate> results;
  results.reserve(count);
  for (std::size_t index = 0; index < count; ++index) results.push_back(unpack(journal_.at(first_ + index)));
  first_ += count;
  return results;
}

/// A sum is all that a Cluster offers, so each result is added to the other ranks' zeros.
void TaskRunner::share(Journal finished, std::size_t count) {
  if (compute_.cluster != nullptr) {
    std::vector<double> sizes(count);
    for (const auto& [index, values] : finished) sizes[index] = static_cast<double>(values.size());
    compute_.cluster->sum(sizes);
    for (std::size_t index = 0; index < count; ++index) {
      if (sizes[index] == 0) continue;
      finished[index].resize(static_cast<std::size_t>(sizes[index]));
      compute_.cluster->sum(finished[index]);
    }
  }
  for (auto& [index, values] : finished) journal_[first_ + index] = std::move(values);
}

}  // namespace credence::detail
