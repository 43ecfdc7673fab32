#include "kernels/common/thread_pool.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <latch>
#include <thread>

#include "tests/support/samples.hpp"

namespace credence::detail {
namespace {

TEST(ThreadPool, RunsEachTaskOnceAndNeverTwoUnderOneThreadNumber) {
  for (const std::size_t count : {0, 1, 3, 1000}) {
    for (int repeat = 0; repeat < 50; ++repeat) {
      std::vector<std::atomic<int>> runs(count);
      std::array<std::atomic<int>, 4> busy{};
      std::atomic<int> clashes = 0;
      share_tasks(4, count, [&](std::size_t task, int thread) {
        clashes += busy.at(thread)++;
        ++runs[task];
        --busy.at(thread);
      });
      ASSERT_EQ(clashes, 0);
      ASSERT_EQ(std::count(runs.begin(), runs.end(), 1), count);
    }
  }
}

/// Returns only if three tasks can be under way at one time.
void meet_on_three_threads() {
  std::latch all(3);
  share_tasks(3, 3, [&](std::size_t /*task*/, int /*thread*/) { all.arrive_and_wait(); });
}

TEST(ThreadPool, WakesWorkersThatHaveGoneToSleep) {
  EXPECT_EXIT(
      {
        alarm(60);
        meet_on_three_threads();
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        meet_on_three_threads();
        _exit(0);
      },
      testing::ExitedWithCode(0), "");
}

TEST(ThreadPool, PassesOnAnExceptionAndGoesOnWorking) {
  const auto fail = [](std::size_t task, int /*thread*/) {
    if (task == 70) throw std::out_of_range("task");
  };
  EXPECT_THROW(share_tasks(3, 100, fail), std::out_of_range);
  EXPECT_NO_THROW(share_tasks(3, 70, fail));
}

TEST(ThreadPool, ACallWithinACallStaysOnItsThread) {
  std::atomic<int> at_home = 0;
  share_tasks(2, 8, [&](std::size_t /*task*/, int /*thread*/) {
    const std::thread::id outer = std::this_thread::get_id();
    share_tasks(2, 8, [&](std::size_t /*task*/, int /*thread*/) {
      at_home += std::this_thread::get_id() == outer ? 1 : 0;
    });
  });
  EXPECT_EQ(at_home, 64);
}

TEST(ThreadPool, AForkedChildFitsOnThreadsOfItsOwn) {
  FitOptions options = test::brief_fit({64, 64}, 3);
  options.compute.threads = 3;
  const ReplayBuffer data = test::swing({});
  const std::string expected = test::saved(fit(data, options));
  meet_on_three_threads();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    meet_on_three_threads();
    _exit(test::saved(fit(data, options)) == expected ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(BackgroundWork, RunsAllPartsAtOnceWithWorkersOfTheirOwnUntilItIsDestroyed) {
  std::latch begun(4);
  {
    BackgroundWork work(2, [&](int /*part*/) {
      share_tasks(2, 2, [&](std::size_t /*task*/, int /*thread*/) {
        begun.arrive_and_wait();
        while (true) stop_if_told(), std::this_thread::yield();
      });
    });
    begun.wait();
    EXPECT_FALSE(work.wait({}));
  }
  EXPECT_NO_THROW(stop_if_told());
  BackgroundWork failing(1, [](int /*part*/) { throw std::logic_error("mine"); });
  EXPECT_THROW(failing.wait(std::chrono::hours(1)), std::logic_error);
}

}  // namespace
}  // namespace credence::detail
