#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace credence::detail {

/// The entries of a comma-separated list, without the spaces around them. A comma belongs to its entry if it
/// is within brackets, as in `Position (m, filtered)`, or within double quotes that open the entry, as in
/// CSV.
inline std::vector<std::string> split_list(std::string_view text) {
  constexpr std::string_view kOpening = "([{", kClosing = ")]}";
  std::vector<std::string> entries;
  for (std::size_t at = 0; !text.empty() && at <= text.size(); ++at) {
    std::string& entry = entries.emplace_back();
    at = std::min(text.find_first_not_of(' ', at), text.size());
    if (text.substr(at).starts_with('"') && text.find('"', at + 1) != std::string_view::npos) {
      for (++at; at < text.size(); ++at) {
        if (text[at] == '"') {
          ++at;
          if (!text.substr(at).starts_with('"')) break;
        }
        entry += text[at];
      }
    }
    const std::size_t last_closing = text.find_last_of(kClosing);
    for (int depth = 0; at < text.size() && (text[at] != ',' || (depth > 0 && at < last_closing)); ++at) {
      if (last_closing != std::string_view::npos && kOpening.find(text[at]) != std::string_view::npos)
        ++depth;
      if (depth > 0 && kClosing.find(text[at]) != std::string_view::npos) --depth;
      entry += text[at];
    }
    entry.erase(entry.find_last_not_of(' ') + 1);
  }
  return entries;
}

}  // namespace credence::detail
