#pragma once

#include <credence/warning.hpp>

#include <optional>
#include <string>
#include <vector>

namespace credence::detail {

/// What a report says of how a model came about. All text is plain.
struct Description {
  struct Section {
    std::string title, lead;
    std::vector<std::vector<std::string>> table;  ///< its first row is the heading
    std::optional<std::size_t> chosen;            ///< a row to stand out
  };

  std::string name;  ///< in a few words, such as "2 states, 8 hidden units"
  std::vector<Section> sections;
  std::vector<Warning> warnings;
  bool finished = true;  ///< false: it is a checkpoint
};

}  // namespace credence::detail
