#pragma once

#include <credence/io.hpp>
#include <credence/options.hpp>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/cli/flags.hpp"
#include "host/cli/option_flags.hpp"

namespace credence::cli {

/// How the rows of a file make up episodes, and which are to be taken as they are. This may differ between
/// the files that one model is used on.
struct LayoutFlags {
  void declare(Flags& flags);
  /// `columns` with the flags that were given in place of its own.
  [[nodiscard]] Columns over(Columns columns) const;
  /// To read data with these columns, under these checks.
  [[nodiscard]] io::ReadOptions read_options(const Columns& columns, const io::CheckOptions& checks) const;
  [[nodiscard]] io::ReadOptions read_options(const Model& model, io::Use use) const {
    return read_options(model.columns(), io::checks_for(model, use));
  }

  std::optional<std::vector<std::string>> next_obs;
  std::optional<std::string> episode;
  std::optional<std::string> done;
  std::map<std::string, double> counters;
  std::vector<std::string> keep;
};

/// The flags that say what the columns of a table hold.
struct ColumnFlags {
  void declare(Flags& flags);
  [[nodiscard]] Columns columns() const { return layout.over(named); }
  [[nodiscard]] io::ReadOptions read_options() const;

  Columns named;  ///< without the layout
  LayoutFlags layout;
  OptionFlags<ModelOptions> model;  ///< --angles, --degrees, --quaternion and --history
};

}  // namespace credence::cli
