#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>

// Credence's worker threads. Each thread that calls these functions has workers of its own, which end with
// it. A forked child starts new ones, and a call from within another runs on the calling thread alone.
namespace credence::detail {

/// How much the workers helped with one call.
struct Help {
  int offered = 0;     ///< workers that were given parts
  int taken_over = 0;  ///< of those, how many had not begun when the caller was free
  std::chrono::nanoseconds own{},
      waited{};  ///< the caller's time on its own parts, and waiting for the others'
};

/// Calls `work(closure, part)` for each part, on up to `threads` threads. The caller takes over any part
/// whose worker has not begun it, so a busy machine is never waited for. An exception from a part is thrown
/// again here. Only the first call with this many threads allocates.
Help run_on_threads(int threads, int parts, void (*work)(const void* closure, int part), const void* closure);

/// Calls `body(task, thread)` for each task below `count`, as threads become free. No two calls at one time
/// have the same `thread`, which is below `threads`. After an exception no new task starts.
template <typename Body>
void share_tasks(int threads, std::size_t count, const Body& body) {
  const int parts = static_cast<int>(std::min<std::size_t>(threads, count));
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> failed = false;
  const auto work = [&](int part) {
    // Runs of tasks shorten towards the end: few exchanges while there are many, and an even finish.
    for (std::size_t first = next; first < count;) {
      const std::size_t end = first + std::max<std::size_t>((count - first) / (4 * parts), 1);
      if (!next.compare_exchange_weak(first, end)) continue;
      try {
        for (; first < end && !failed; ++first) body(first, part);
      } catch (...) {
        failed = true;
        throw;
      }
      first = next;
    }
  };
  using Work = decltype(work);
  run_on_threads(
      threads, parts, [](const void* closure, int part) { (*static_cast<Work*>(closure))(part); }, &work);
}

/// Thrown through work that has been told to stop.
struct Stopped {};

/// Long parts that all run at once, each on a worker of its own, while the caller watches. A part may use the
/// functions above. The destructor tells them to stop, and waits until they have.
class BackgroundWork {
 public:
  BackgroundWork(int parts, std::function<void(int part)> work);
  BackgroundWork(const BackgroundWork&) = delete;
  ~BackgroundWork();

  /// Waits at most this long, and tells whether all are done. Throws what a part threw.
  bool wait(std::chrono::milliseconds longest);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Throws Stopped within a BackgroundWork that has been told to stop, and otherwise does nothing.
void stop_if_told();

}  // namespace credence::detail
