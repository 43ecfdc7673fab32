#pragma once

#include <credence/replay_buffer.hpp>

#include <span>
#include <string>
#include <string_view>
#include <vector>

// A regression is a transition without observations: its inputs stand where the action does, and its targets
// where the reward does. These functions give both one shape.
namespace credence::detail {

inline const std::vector<std::string>& action_names(const Columns& columns) {
  return columns.is_regression() ? columns.inputs : columns.action;
}

inline std::size_t target_count(const Columns& columns) {
  return columns.is_regression() ? columns.targets.size() : columns.reward.empty() ? 0 : 1;
}

/// Throws InputError for columns that conflict, repeat, predict nothing or pass the limits.
void check_columns(const Columns& columns);

/// Throws InputError unless rows of `given` can stand where rows of `expected` do. Names may differ.
void require_same_shape(const Columns& expected, const Columns& given);

/// Throws InputError, naming `what` and the column, unless `values` is one finite value for each of `names`.
void check_values(std::string_view what, std::span<const double> values,
                  const std::vector<std::string>& names);

/// As check_values, and a discrete action must be one of the choices.
void check_action(const Columns& columns, std::span<const double> action);

/// A view of the caller's values, once they have been checked.
Row checked_row(const Columns& columns, const Transition& transition);
Row checked_row(const Columns& columns, std::span<const double> inputs, std::span<const double> targets);

}  // namespace credence::detail
