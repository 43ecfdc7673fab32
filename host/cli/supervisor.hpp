#pragma once

#include <credence/progress.hpp>

#include <csignal>
#include <filesystem>

#include "host/cli/console.hpp"

namespace credence::cli {

/// While one exists, Ctrl-C and SIGTERM are noted instead of ending the process. A second Ctrl-C ends it,
/// which leaves every output whole.
class Interrupts {
 public:
  Interrupts();
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts();

  [[nodiscard]] static bool seen();

 private:
  using Handler = void (*)(int);
  Handler old_interrupt_;
  Handler old_terminate_;
};

/// The callback of `fit` and `identify`: it shows progress, writes checkpoints, and stops them after a
/// signal.
class Supervisor {
 public:
  Supervisor(std::filesystem::path checkpoint, double every_seconds)
      : checkpoint_(std::move(checkpoint)), every_seconds_(every_seconds) {}

  bool operator()(const Progress& progress);

  /// Since it was made, without the time spent on checkpoints.
  [[nodiscard]] double training_seconds() const { return clock_.seconds() - saving_seconds_; }

 private:
  std::filesystem::path checkpoint_;
  double every_seconds_;
  Interrupts interrupts_;
  console::ProgressLine line_ = make_progress_line();
  console::Stopwatch clock_;
  console::Stopwatch since_checkpoint_;
  double saving_seconds_ = 0;
};

}  // namespace credence::cli
