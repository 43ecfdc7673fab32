#pragma once

#include <credence/warning.hpp>

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The parts that every page is made of. Arguments are HTML unless they are said to be plain.
namespace credence::report {

/// Where a page's model and data came from.
struct Sources {
  std::filesystem::path model;
  std::span<const std::filesystem::path> data;
  std::span<const Warning> warnings;  ///< plain: what reading the data found
};

/// Its first row is the heading.
using PlainTable = std::vector<std::vector<std::string>>;

std::string card(std::string_view content);
std::string table_card(const PlainTable& table, std::optional<std::size_t> chosen = std::nullopt);
/// The cards side by side, as far as the page is wide enough.
std::string grid(std::string_view cards);
std::string section(std::string_view title, std::string_view lead, std::string_view cards);
/// `cards_of(i)` for each i below `count`, or for as many as a page can bear.
std::string cards_of_each(std::size_t count, std::string_view what,
                          const std::function<std::string(std::size_t)>& cards_of);
/// The warnings are plain.
std::string warning_boxes(std::span<const Warning> warnings);

/// One HTML page that loads nothing and runs no script. Its name and lead are plain.
std::string document(std::string_view name, std::string_view lead, std::string_view body);
/// That of a model which was scored on so many rows. `kind` describes it in a few plain words.
std::string document(const Sources& sources, std::size_t rows, std::string_view body,
                     std::string_view kind = {});

}  // namespace credence::report
