#pragma once

#include <credence/identify.hpp>
#include <credence/posterior.hpp>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "host/cli/column_flags.hpp"
#include "host/cli/command.hpp"
#include "host/cli/compute_flags.hpp"
#include "host/use/score/suspects.hpp"

namespace credence::cli {

/// A saved model, the data to try it on, and how to run it.
struct Query {
  Model model;
  std::optional<Posterior> one_step;        ///< the same model, if it has a density of the next row
  std::optional<ReplayBuffer> transitions;  ///< for such a model, which is then run on these alone
  Log log;
  RunOptions options;
  std::vector<Warning> warnings;  ///< about the data, which have been printed
};

/// One value for each output, as a JSON object.
Json by_output(const std::vector<std::string>& outputs, const std::vector<double>& values);

/// Adds what a score says of its suspects to its JSON, and gives that as text.
std::string add_suspects(const auto& scores, const std::vector<std::string>& outputs, Json& json) {
  json.update(
      {{"suspect_share", scores.suspect_share}, {"repaired_rmse", by_output(outputs, scores.repaired_rmse)}});
  return detail::describe_suspects(scores);
}

/// The arguments of every command that takes MODEL DATA....
struct QueryFlags {
  void declare(Flags& flags);
  void declare_dt(Flags& flags);
  void declare_warm_up(Flags& flags);

  /// Throws InputError unless `output` can be written without harm to the model or the data.
  void check_output(const std::filesystem::path& output) const;
  [[nodiscard]] Query load(io::Use use, bool inputs_only = false) const;

  std::filesystem::path model;
  std::vector<std::filesystem::path> data;
  int draws = DrawOptions{}.count;
  std::optional<double> dt;
  std::optional<int> warm_up;
  std::optional<std::filesystem::path> simulator;
  LayoutFlags layout;
  ComputeFlags computing;
};

}  // namespace credence::cli
