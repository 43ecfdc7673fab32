#pragma once

#include <credence/compute.hpp>

#include <cstddef>
#include <functional>
#include <map>
#include <vector>

#include "host/learn/identify/trainer.hpp"

namespace credence::detail {

/// Each finished task's packed result, by its number in the run. It is all that a checkpoint needs: a search
/// that is repeated asks for the same tasks in the same order, and finds those that were done.
using Journal = std::map<std::size_t, std::vector<double>>;

/// Does the job in the background, and meanwhile calls `watch` several times a second, equally often on every
/// rank. If that throws, the job is stopped.
void run_watched(Cluster* cluster, const std::function<void()>& job, const std::function<void()>& watch);

/// Runs independent tasks on the threads of every rank. A result depends on neither's count. On a GPU, all of
/// a rank's tasks run at once, and their calls of the back end go to it together.
class TaskRunner {
 public:
  /// The same task must always give the same candidate. It may not make another task wait for anything that
  /// calls the back end.
  using Task = std::function<Candidate(std::size_t index, TrajectoryTrainer& trainer)>;
  /// Called on the caller's thread, several times a second and equally often on every rank, with how many of
  /// a round's tasks are done. Returns false to stop.
  using Watch = std::function<bool(std::size_t done, std::size_t count)>;

  /// `compute` has been resolved.
  TaskRunner(const Problem& problem, const Compute& compute, Journal journal, Watch watch)
      : problem_(problem), compute_(compute), journal_(std::move(journal)), watch_(std::move(watch)) {}

  /// One round. Tasks begin in order, so the long ones should come first. Throws Stopped if the watch says
  /// so.
  std::vector<Candidate> run(std::size_t count, const Task& task);

  /// Work that every rank does in full, under the same watch.
  void run_on_each_rank(const std::function<void()>& job);

  [[nodiscard]] const Journal& journal() const { return journal_; }

 private:
  void consult_watch(std::size_t done, std::size_t count) const;
  void share(Journal finished, std::size_t count);

  const Problem& problem_;
  Compute compute_;
  Journal journal_;
  Watch watch_;
  TeamMaker make_team_;    ///< keeps a GPU's buffers from round to round
  std::size_t first_ = 0;  ///< the number of this round's first task
};

}  // namespace credence::detail
