#include "host/learn/identify/tasks.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <optional>
#include <utility>

#include "host/compute/cluster.hpp"
#include "host/compute/select.hpp"
#include "kernels/common/thread_pool.hpp"

namespace credence::detail {

namespace {

constexpr std::chrono::milliseconds kWatchInterval{50};

}  // namespace

void run_watched(Cluster* cluster, const std::function<void()>& job, const std::function<void()>& watch) {
  std::optional<BackgroundWork> work;
  run_together(cluster, [&] { work.emplace(1, [&](int /*part*/) { job(); }); });
  while (true) {
    bool done = false;
    run_together(cluster, [&] { done = work->wait(kWatchInterval); });
    if (count_ranks(cluster, !done) == 0) return;
    watch();
  }
}

std::vector<Candidate> TaskRunner::run(std::size_t count, const Task& task) {
  Cluster* const cluster = compute_.cluster;
  std::vector<std::size_t> mine;
  for (std::size_t index = 0, open = 0; index < count; ++index) {
    if (journal_.contains(first_ + index)) continue;
    if (cluster == nullptr || static_cast<int>(open++ % cluster->size()) == cluster->rank())
      mine.push_back(index);
  }
  std::vector<std::unique_ptr<TrajectoryBackend>> team;
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  Journal finished;
  const auto work_through = [&](int member) {
    const std::unique_ptr<TrajectoryBackend> backend = std::move(team[member]);
    TrajectoryTrainer trainer(problem_, *backend);
    for (std::size_t at = next++; at < mine.size(); at = next++) {
      Candidate candidate = task(mine[at], trainer);
      trainer.charge(candidate);
      const std::scoped_lock lock(mutex);
      finished[mine[at]] = pack(candidate);
    }
  };
  std::optional<BackgroundWork> work;
  run_together(cluster, [&] {
    if (!make_team_) make_team_ = make_trajectory_teams(compute_);
    team = make_team_(mine.size());
    work.emplace(static_cast<int>(team.size()), work_through);
  });
  const auto done = [&] {
    return static_cast<std::size_t>(
        std::distance(journal_.lower_bound(first_), journal_.lower_bound(first_ + count)));
  };
  while (done() < count) {
    Journal fresh;
    run_together(cluster, [&] {
      work->wait(kWatchInterval);
      const std::scoped_lock lock(mutex);
      fresh.swap(finished);
    });
    share(std::move(fresh), count);
    consult_watch(done(), count);
  }
  std::vector<Candidate> results;
  results.reserve(count);
  for (std::size_t index = 0; index < count; ++index) results.push_back(unpack(journal_.at(first_ + index)));
  first_ += count;
  return results;
}

void TaskRunner::run_on_each_rank(const std::function<void()>& job) {
  run_watched(compute_.cluster, job, [&] { consult_watch(1, 1); });
}

void TaskRunner::consult_watch(std::size_t done, std::size_t count) const {
  bool stop = false;
  run_together(compute_.cluster, [&] { stop = !watch_(done, count); });
  if (count_ranks(compute_.cluster, stop) > 0) throw Stopped{};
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
