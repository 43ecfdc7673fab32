#include "host/log/read/header.hpp"

#include <credence/limits.hpp>

#include <algorithm>
#include <cctype>
#include <tuple>

#include "host/log/checks/file_log.hpp"
#include "host/log/checks/text.hpp"
#include "host/log/read/dates.hpp"
#include "host/log/read/numbers.hpp"
#include "host/log/read/records.hpp"

namespace credence::io::detail {

namespace {

constexpr std::size_t kHeaderLines = 200;

std::string undoubled(std::string_view cell) {
  std::string name;
  for (std::size_t i = 0; i < cell.size(); ++i) {
    name += cell[i];
    if (cell.substr(i).starts_with("\"\"")) ++i;
  }
  return name;
}

/// A line of the text, which may be read with any separator.
struct Line {
  std::string_view text;  ///< from the line's start to the end of all the text
  std::size_t offset = 0;
  std::size_t number = 0;

  /// A broken record has no cells.
  [[nodiscard]] Record split(char separator, std::size_t from = 0) const {
    Record record;
    record.split(text.substr(from), separator);
    if (record.status != Record::Status::whole) record.cells.clear();
    return record;
  }

  [[nodiscard]] Header as_header(char separator) const {
    const std::size_t comment_mark = text.starts_with("# ") ? 2 : 0;  // as numpy.savetxt writes it
    const Record record = split(separator, comment_mark);
    Header header{.separator = separator, .line = number, .end = offset + comment_mark + record.bytes};
    for (const std::string_view cell : record.cells) header.names.push_back(undoubled(cell));
    return header;
  }
};

std::vector<Line> opening_lines(std::string_view text) {
  std::vector<Line> lines;
  for (std::size_t offset = 0; offset < text.size() && lines.size() < kHeaderLines;) {
    lines.push_back({text.substr(offset), offset, lines.size() + 1});
    offset = std::min(text.find('\n', offset), text.size()) + 1;
  }
  return lines;
}

/// With spaces for underscores and no-break spaces, and none around it.
std::string as_words(std::string_view name) {
  std::string words;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const bool is_no_break = name.substr(at).starts_with("\u00A0");
    words += is_no_break || name[at] == '_' ? ' ' : name[at];
    at += is_no_break ? 1 : 0;
  }
  words.erase(words.find_last_not_of(' ') + 1);
  return words.erase(0, words.find_first_not_of(' '));
}

/// A header may be written in words, as Motor Speed for motor_speed, or as a comment with no space after the
/// mark.
bool answers_to(std::string_view own, std::string_view name) {
  const bool is_marked = own.starts_with('#') || own.starts_with('%');
  const bool may_be_reworded = own.find_first_of(" _\xC2") != std::string_view::npos;
  return equal_ignoring_case(own, name) || (is_marked && equal_ignoring_case(own.substr(1), name)) ||
         (may_be_reworded && equal_ignoring_case(as_words(own), as_words(name)));
}

bool has_name(const Header& header, std::string_view name) {
  return std::ranges::any_of(header.names, [&](const std::string& own) { return answers_to(own, name); });
}

bool is_number(std::string_view cell) { return parse_number(cell).has_value(); }

bool is_data_under(const Header& header, const Line& line, const std::vector<std::string>& wanted) {
  const Record record = line.split(header.separator);
  return record.cells.size() >= header.names.size() &&
         std::ranges::any_of(
             wanted, [&](const std::string& name) { return is_number(record.cells[*header.find(name)]); });
}

/// For a message: the line that looks most like a header, whether or not it has the names.
Header likeliest_header(const std::vector<Line>& lines, const std::vector<std::string>& wanted) {
  Header best;
  std::tuple<long, bool, std::size_t> best_score{0, false, 0};
  for (const Line& line : lines) {
    bool has_numbers = false;
    for (const char separator : kSeparators) {
      Header header = line.as_header(separator);
      if (header.names.size() == 1 && header.names[0].empty()) continue;
      const long numbers = std::ranges::count_if(header.names, is_number);
      has_numbers |= 2 * numbers > std::ssize(header.names);
      const std::tuple score(
          std::ranges::count_if(wanted, [&](auto& name) { return has_name(header, name); }),
          separator != ' ' && header.names.size() > 1, header.names.size());
      if (score > best_score && (!has_numbers || best.line == 0 || best.line == line.number)) {
        best = std::move(header);
        best_score = score;
      }
    }
    if (has_numbers) break;
  }
  return best;
}

/// Whether a cell is a word, such as a name or a unit. Of what starts with a digit, only the likes of 1/s
/// are.
bool is_word(std::string_view cell) {
  if (cell.starts_with("1/")) return cell.find_first_of("0123456789", 2) != 2;
  return !is_missing_value(cell) && !is_meant_as_number(cell) &&
         std::isdigit(static_cast<unsigned char>(cell[0])) == 0 && !DateReader::learn({&cell, 1});
}

/// How many words a row has; 0 if it has a value too. A 1 is the unit of a ratio.
std::size_t count_words(std::span<const std::string_view> cells) {
  const auto is_value = [](std::string_view cell) {
    return cell != "1" && !is_missing_value(cell) && !is_word(cell);
  };
  return std::ranges::any_of(cells, is_value) ? 0 : std::ranges::count_if(cells, is_word);
}

/// The last lines of words that values follow; of those, the first with the most words, since units and
/// titles have no more than the names do.
std::optional<Header> header_over_values(const std::vector<Line>& lines, char separator) {
  std::optional<Header> found, pending;
  std::size_t most_words = 0;
  for (const Line& line : lines) {
    const Header header = line.as_header(separator);
    const std::vector<std::string_view> cells(header.names.begin(), header.names.end());
    const std::size_t words = std::ranges::any_of(cells, is_number) && !pending ? 0 : count_words(cells);
    if (words > most_words) {
      pending = header;
      most_words = words;
    } else if (words == 0 && !std::ranges::all_of(cells, is_missing_value)) {
      const bool fits = pending && most_words > 1 && cells.size() + 1 >= pending->named_width() &&
                        Header{.names = header.names}.named_width() <= pending->names.size();
      if (fits && (!found || found->names != pending->names)) found = pending;
      pending.reset();
      most_words = 0;
    }
  }
  return found;
}

Header readable_header(std::string_view text, const std::vector<std::string>& wanted) {
  require(text.find_first_not_of(" \t\n") != std::string_view::npos, "the file is empty");
  require(
      text.substr(0, 1024).find('\0') == std::string_view::npos,
      "this is not a table of UTF-8 text, nor an npz, HDF5, MATLAB or xlsx file; save it as one of those");
  const std::vector<Line> lines = opening_lines(text);
  Header header = likeliest_header(lines, wanted);
  const auto is_wanted = [&](const std::string& name) { return has_name(header, name); };
  for (const char separator : kSeparators) {
    if (std::ranges::any_of(wanted, is_wanted)) break;
    if (const std::optional<Header> found = header_over_values(lines, separator)) return *found;
  }
  require(header.line != 0, "no header can be read: look for a stray quote, or more than {} columns",
          limits::kTableColumns);
  require(!std::ranges::all_of(header.names, is_number),
          "line {} holds numbers: a table needs a header that names its columns", header.line);
  return header;
}

[[noreturn]] void explain_missing_header(std::string_view text, const std::vector<std::string>& wanted) {
  const Header header = readable_header(text, wanted);
  std::vector<std::string> names;
  for (const std::string& name : header.names) {
    if (!name.empty()) names.push_back(excerpt(name));
  }
  const auto missing = std::ranges::find_if(wanted, [&](auto& name) { return !has_name(header, name); });
  require(missing == wanted.end(), "line {}: there is no column '{}'; the columns are {}{}", header.line,
          missing == wanted.end() ? "" : *missing, listing(names),
          std::ranges::all_of(header.names, is_utf8)
              ? ""
              : ". A name there is not UTF-8; save the table as UTF-8");
  throw InputError(fmt::format(
      "name the columns to use (--obs and --action, or --target); the columns are {}", listing(names)));
}

}  // namespace

std::optional<std::size_t> Header::find(std::string_view name) const {
  for (const bool exact : {true, false}) {
    const auto matches = [&](const std::string& own) { return exact ? own == name : answers_to(own, name); };
    const auto first = std::ranges::find_if(names, matches);
    if (first == names.end()) continue;
    const auto second = std::find_if(first + 1, names.end(), matches);
    require(second == names.end(), "line {}: columns {} and {} are both named {}; rename one", line,
            first - names.begin() + 1, second - names.begin() + 1, excerpt(name));
    return first - names.begin();
  }
  return std::nullopt;
}

std::size_t Header::named_width() const {
  std::size_t width = names.size();
  while (width > 1 && names[width - 1].empty()) --width;
  return width;
}

Header guess_header(std::string_view text) { return readable_header(text, {}); }

std::pair<std::size_t, std::size_t> past_units(std::string_view text, const Header& header) {
  constexpr std::size_t kMostRows = 3;
  std::size_t end = header.end, rows = 0;
  for (Record record; rows < kMostRows; ++rows, end += record.bytes) {
    record.split(text.substr(end), header.separator);
    if (record.status != Record::Status::whole) break;
    // A dash is the unit of a pure number.
    const auto dashes = std::ranges::count(record.cells, "-");
    const bool has_dashes_only =
        dashes > 0 && dashes + std::ranges::count(record.cells, "") == std::ssize(record.cells);
    if (count_words(record.cells) == 0 && !has_dashes_only) break;
    // Where a column has words in the next row too, they are labels, and a 1 beside them is data.
    if (std::ranges::count(record.cells, "1") == 0) continue;
    Record next;
    next.split(text.substr(end + record.bytes), header.separator);
    if (std::ranges::any_of(next.cells, is_word) || count_words(record.cells) < 2) break;
  }
  return {end, rows};
}

Header find_header(std::string_view text, const std::vector<std::string>& wanted) {
  if (wanted.empty()) explain_missing_header(text, wanted);
  // A title may happen to hold the names too, so the last such line above the data wins.
  std::optional<Header> found;
  for (const Line& line : opening_lines(text)) {
    if (found && is_data_under(*found, line, wanted)) break;
    for (const char separator : kSeparators) {
      Header header = line.as_header(separator);
      if (std::ranges::all_of(wanted, [&](const std::string& name) { return has_name(header, name); })) {
        found = std::move(header);
        break;
      }
    }
  }
  if (!found) explain_missing_header(text, wanted);
  return *std::move(found);
}

}  // namespace credence::io::detail
