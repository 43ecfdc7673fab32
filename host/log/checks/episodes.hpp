#pragma once

#include "host/log/checks/file_log.hpp"

// Which rows belong together.
namespace credence::io::detail {

/// Where the rows of several ids take turns, gathers each id's rows into one episode.
void follow_ids(FileLog& log);

/// Warns of rows that their id leaves alone in an episode.
void warn_of_lone_ids(FileLog& log);

/// Ends the episodes that the file itself marks.
void end_at_marks(FileLog& log);

/// Throws InputError if the rows look like those of several systems that take turns. An inspection warns
/// instead, and is told whether they do.
bool find_instances(FileLog& log);

/// Ends an episode wherever an observation is not the previous row's stated next one.
void end_at_jumps(FileLog& log);

/// Gives each episode a last row that holds its last stated successor, and drops `next_obs`.
void add_successor_rows(FileLog& log);

}  // namespace credence::io::detail
