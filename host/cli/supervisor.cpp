#include "host/cli/supervisor.hpp"

#include <credence/error.hpp>

#include <fmt/format.h>

#include <atomic>

#include "host/cli/ranks.hpp"

namespace credence::cli {

namespace {

std::atomic<bool> signalled = false;  // lock-free, so a handler may set it on any thread

void note_signal(int /*signal*/) { signalled = true; }

}  // namespace

Interrupts::Interrupts()
    : old_interrupt_(std::signal(SIGINT, note_signal)), old_terminate_(std::signal(SIGTERM, note_signal)) {}

Interrupts::~Interrupts() {
  std::signal(SIGINT, old_interrupt_);
  std::signal(SIGTERM, old_terminate_);
}

bool Interrupts::seen() { return signalled; }

bool Supervisor::operator()(const Progress& progress) {
  line_.update(progress);
  return supervise([&] { progress.posterior().save(checkpoint_); });
}

bool Supervisor::operator()(const IdentifyProgress& progress) {
  line_.update(progress);
  return supervise([&] { progress.model().save(checkpoint_); });
}

bool Supervisor::supervise(const std::function<void()>& save) {
  if (is_first_rank() && !checkpoint_.empty() && since_checkpoint_.seconds() >= every_seconds_) {
    const console::Stopwatch saving;
    try {
      save();
    } catch (const Error& error) {
      // The disk may have room again by the end, and the work so far would be lost by stopping here.
      warn({"checkpoint", "", fmt::format("no checkpoint was written: {}", error.what())});
    }
    saving_seconds_ += saving.seconds();
    since_checkpoint_ = {};
  }
  return !on_any_rank(Interrupts::seen());
}

}  // namespace credence::cli
