#pragma once

#include <credence/replay_buffer.hpp>

namespace credence::detail {

/// The keys of the columns in a model file: see host/base/options/json.hpp. The angles and quaternions
/// are stored with the options.
void fields(Columns& columns, const auto& field) {
  field("obs", columns.obs);
  field("action", columns.action);
  field("reward", columns.reward);
  field("action_choices", columns.action_choices);
  field("time", columns.time);
  field("next_obs", columns.next_obs);
  field("episode", columns.episode);
  field("done", columns.done);
  field("inputs", columns.inputs);
  field("targets", columns.targets);
  field("counters", columns.counters);
  field("clipped_below", columns.clipped_below);
  field("clipped_above", columns.clipped_above);
  field("keep", columns.keep);
}

}  // namespace credence::detail
