#pragma once

#include <credence/error.hpp>
#include <credence/replay_buffer.hpp>

#include <fmt/ranges.h>

#include <cmath>
#include <string>

namespace credence::detail {

/// `score(rows)`, and beside it what the same rows give once they are repaired.
auto score_with_suspects(const auto& rows, const auto& score) {
  auto scores = score(rows);
  scores.suspect_share = rows.suspects.share;
  try {
    scores.repaired_rmse = rows.suspects.repaired ? score(*rows.suspects.repaired).rmse : scores.rmse;
  } catch (const InputError&) {
    scores.repaired_rmse.assign(scores.rmse.size(), NAN);  // the repairs cut every episode too short
  }
  return scores;
}

/// A line of text, or none if there are no suspects.
std::string describe_suspects(const auto& scores) {
  if (scores.suspect_share == 0) return "";
  return fmt::format(
      "{:.3g}% of the rows are suspects, and are counted; repaired as for training, the RMSE is {:#.4g}\n",
      100 * scores.suspect_share, fmt::join(scores.repaired_rmse, ", "));
}

}  // namespace credence::detail
