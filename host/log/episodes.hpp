#pragma once

#include <credence/log.hpp>

#include <algorithm>

namespace credence::detail {

/// The episode that a row of the log is in.
inline const Log::Episode& episode_at(const Log& log, std::size_t row) {
  return *std::ranges::upper_bound(log.episodes, row, {}, &Log::Episode::end);
}

/// Throws InputError unless the episodes follow one another, every signal has their rows, no value is
/// infinite and the clock rises.
void check_rows(const Log& log);

/// Gives a missing action the value before it, or at an episode's start the first that follows. Throws
/// InputError for one that a whole episode lacks.
void hold_actions(Log& log);

/// The steps between successive rows in which nothing is missing.
ReplayBuffer to_transitions(const Log& log);

}  // namespace credence::detail
