#include "host/log/checks/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <locale>

namespace credence::io::detail {

namespace {

/// The bytes that the first `characters` take up, or fewer if the text stops being UTF-8.
std::size_t utf8_length(std::string_view text, std::size_t characters) {
  const auto* begin = reinterpret_cast<const char8_t*>(text.data());
  std::mbstate_t state{};
  return std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic())
      .length(state, begin, begin + text.size(), characters);
}

}  // namespace

bool is_utf8(std::string_view text) { return utf8_length(text, text.size()) == text.size(); }

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

std::string plain_text(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    // U+FF01 to U+FF5E are ASCII's 0x21 to 0x7E.
    const bool is_wide = text.size() > 2 && (text.starts_with("\xEF\xBC") || text.starts_with("\xEF\xBD"));
    const int ascii = is_wide ? ((text[1] & 1) << 6 | (text[2] & 0x3F)) + 0x20 : 0;
    const std::size_t space = text.starts_with("\u00A0") ? 2 : text.starts_with("\u202F") ? 3 : 0;
    const bool has_ascii = ascii > ' ' && ascii <= '~';
    plain += space > 0 ? ' ' : has_ascii ? static_cast<char>(ascii) : text[0];
    text.remove_prefix(space > 0 ? space : has_ascii ? 3 : 1);
  }
  plain.erase(plain.find_last_not_of(' ') + 1);
  return plain.erase(0, plain.find_first_not_of(' '));
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t bytes = utf8_length(text, 1);
    const bool is_control = static_cast<unsigned char>(text[0]) < ' ';
    safe += bytes == 0 ? "\uFFFD" : is_control ? "?" : text.substr(0, bytes);
    text.remove_prefix(std::max<std::size_t>(bytes, 1));
  }
  return safe;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kCharacters = 60, kMostBytes = 4 * kCharacters;
  const std::string safe = printable(text.substr(0, kMostBytes + 1));
  const std::size_t bytes = utf8_length(safe, kCharacters);
  return fmt::format("'{}{}'", safe.substr(0, bytes), bytes < safe.size() ? "..." : "");
}

std::string listing(const std::vector<std::string>& items) {
  constexpr std::size_t kItems = 40;
  std::string text;
  for (std::size_t i = 0; i < std::min(items.size(), kItems); ++i) {
    text.append(i == 0 ? "" : ", ").append(items[i]);
  }
  return items.size() > kItems ? fmt::format("{} and {} more", text, items.size() - kItems) : text;
}

}  // namespace credence::io::detail
