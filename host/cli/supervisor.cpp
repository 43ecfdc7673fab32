#include "host/cli/supervisor.hpp"

#include <credence/error.hpp>

#include <fmt/format.h>

#include <atomic>
#include <chrono>

#include "host/cli/ranks.hpp"

namespace credence::cli {

namespace {

using Clock = std::chrono::steady_clock;

/// `timeout` and some launchers send one signal twice. A person takes longer than this.
constexpr std::chrono::milliseconds kEcho{100};

std::atomic<Clock::time_point> first_signal;  // lock-free, so a handler may set it on any thread

void note_signal(int signal) {
  Clock::time_point first;
  if (first_signal.compare_exchange_strong(first, Clock::now()) || signal != SIGINT ||
      Clock::now() - first < kEcho)
    return;
  std::signal(SIGINT, SIG_DFL);
  std::raise(SIGINT);
}

}  // namespace

Interrupts::Interrupts()
    : old_interrupt_(std::signal(SIGINT, note_signal)), old_terminate_(std::signal(SIGTERM, note_signal)) {}

Interrupts::~Interrupts() {
  std::signal(SIGINT, old_interrupt_);
  std::signal(SIGTERM, old_terminate_);
}

bool Interrupts::seen() { return first_signal.load() != Clock::time_point(); }

bool Supervisor::operator()(const Progress& progress) {
  line_.update(progress);
  if (on_any_rank(Interrupts::seen())) {
    if (!progress.model) throw Error("interrupted before there was a first model, so nothing was saved");
    return false;
  }
  if (progress.model && is_first_rank() && !checkpoint_.empty() &&
      since_checkpoint_.seconds() >= every_seconds_) {
    const console::Stopwatch saving;
    try {
      progress.model().save(checkpoint_);
    } catch (const Error& error) {
      // The disk may have room again by the end, and the work so far would be lost by stopping here.
      warn({"checkpoint", "", fmt::format("no checkpoint was written: {}", error.what())});
    }
    saving_seconds_ += saving.seconds();
    since_checkpoint_ = {};
  }
  return true;
}

}  // namespace credence::cli
