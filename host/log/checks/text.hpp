#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// Text from a file, on its way into a model or a message.
namespace credence::io::detail {

bool is_utf8(std::string_view text);

/// Only ASCII letters have a case here.
bool equal_ignoring_case(std::string_view a, std::string_view b);

/// With ASCII in place of no-break spaces and of full-width characters.
std::string plain_text(std::string_view text);

/// "1 row", "2 rows".
std::string counted(std::size_t count, std::string_view noun);

/// With a mark in place of each control character, and of each byte that is not UTF-8.
std::string printable(std::string_view text);

/// The start of `text` in quotes, safe to print.
std::string excerpt(std::string_view text);

/// The first few dozen items, with commas between them.
std::string listing(const std::vector<std::string>& items);

}  // namespace credence::io::detail
