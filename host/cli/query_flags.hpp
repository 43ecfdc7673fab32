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

namespace credence::cli {

/// A saved model, the data to try it on, and the draws to do that with.
struct Query {
  Posterior model;
  ReplayBuffer data;
  DrawOptions draws;
  std::vector<Warning> warnings;  ///< about the data, which have been printed
};

/// The same for a model from `identify`.
struct LogQuery {
  StateSpaceModel model;
  Log log;
  Compute compute;
  std::vector<Warning> warnings;
};

/// One value for each output, as a JSON object.
Json by_output(const std::vector<std::string>& outputs, const std::vector<double>& values);

/// To read a log for a state-space model.
io::ReadOptions read_options_for(const StateSpaceModel& model, const LayoutFlags& layout);

/// The arguments of every command that takes MODEL DATA....
struct QueryFlags {
  void declare(Flags& flags);
  void declare_dt(Flags& flags);

  /// Throws InputError unless `output` can be written without harm to the model or the data.
  void check_output(const std::filesystem::path& output) const;
  [[nodiscard]] bool is_identified() const { return StateSpaceModel::is_in(model); }
  [[nodiscard]] Query load(bool inputs_only = false) const;
  [[nodiscard]] LogQuery load_identified() const;

  std::filesystem::path model;
  std::vector<std::filesystem::path> data;
  int draws = DrawOptions{}.count;
  std::optional<double> dt;
  LayoutFlags layout;
  ComputeFlags computing;
};

}  // namespace credence::cli
