#pragma once

#include <string>
#include <vector>

#include "host/log/read/arrays.hpp"

// How the libraries of reinforcement learning arrange a replay buffer in arrays.
namespace credence::io::detail {

/// The library of a flat layout whose names are the usual ones, but no one library's.
inline constexpr std::string_view kAnyReplayBuffer = "a replay buffer";

struct Layout {
  enum class Kind {
    flat,       ///< every array has a row for each step
    imitation,  ///< `obs` has one more row for each episode, and `indices` says where the episodes start
    minari,     ///< a group for each episode, whose observations have one more row
    d3rlpy,     ///< arrays for each episode, with its number after their names
    robomimic,  ///< a group for each episode, with groups of observations and of next observations
  };

  std::string library;
  Kind kind = Kind::flat;
  // Names of arrays, or of groups of them. Those that the file lacks are empty.
  std::string obs;
  std::string action;
  std::string reward;
  std::string next_obs;
  std::string starts;             ///< marks each episode's first row
  std::vector<std::string> ends;  ///< any of them marks an episode's last row

  /// The arrays that have one value a step.
  [[nodiscard]] std::vector<std::string> marks() const;
};

/// A layout with no `library` if the file follows none that is known.
Layout recognise_layout(const ArrayFile& file);

/// The array of that name or, for a dictionary or a tuple, the arrays of that group in order of name.
std::vector<std::string> parts_of(const ArrayFile& file, const std::string& name);

/// Reads a file that follows `layout`. Its columns get numbered names.
FileLog read_layout(const ArrayFile& file, const Layout& layout);

/// Marks the ends of the log's episodes as a flat layout does.
void mark_episodes(const ArrayFile& file, const Layout& layout, FileLog& log);

}  // namespace credence::io::detail
