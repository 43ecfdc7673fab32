#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace credence::io::detail {

/// In order of trust: a header that reads under one of them is not tried with the later ones.
inline constexpr std::string_view kSeparators = ",;\t| ";

/// The row of a table that names its columns.
struct Header {
  char separator = ',';
  std::vector<std::string> names;
  std::size_t line = 0;  ///< from 1
  std::size_t end = 0;   ///< bytes from the start of the text to the end of the header

  /// The column of that name, or else of that name in another letter case. Throws InputError if there are
  /// two.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;
  /// The cells up to the last that has a name.
  [[nodiscard]] std::size_t named_width() const;
};

/// The header is the line that has all the `wanted` names, under one of the separators; what stands above it
/// is a title. Throws InputError, listing the columns that there are, if no line has them or none is wanted.
Header find_header(std::string_view text, const std::vector<std::string>& wanted);

/// Without names to look for: the line of words that the rows of numbers follow. Throws InputError if there
/// is none.
Header guess_header(std::string_view text);

/// Where the data begins, past any rows of units or rules under the header, and how many of those there are.
std::pair<std::size_t, std::size_t> past_units(std::string_view text, const Header& header);

}  // namespace credence::io::detail
