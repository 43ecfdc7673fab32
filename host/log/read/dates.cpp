#include "host/log/read/dates.hpp"

// GCC 12 takes a variable in the library's parser of seconds, which is not used here, to be uninitialised.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <date/date.h>
#pragma GCC diagnostic pop

#include <algorithm>
#include <array>
#include <sstream>

#include "host/log/checks/file_log.hpp"
#include "host/log/checks/text.hpp"
#include "host/log/read/numbers.hpp"

namespace credence::io::detail {

namespace {

constexpr auto kDatePatterns =
    std::to_array<const char*>({"%4Y-%m-%d", "%4Y/%m/%d", "%4Y.%m.%d", "%d.%m.%4Y", "%m/%d/%4Y", "%d/%m/%4Y",
                                "%m-%d-%4Y", "%d-%m-%4Y", "%d-%b-%4Y", "%d %b %4Y", "%b %d, %4Y"});
constexpr double kSecondsInADay = 86400;

/// Days since 1970.
std::optional<int> parse_day(std::string_view text, const char* pattern) {
  std::istringstream stream{std::string(text)};
  date::year_month_day day{};
  date::from_stream(stream, pattern, day);
  // A year of two digits could be taken for a day.
  constexpr date::year kFirstYear{1000};
  if (stream.fail() || stream.peek() != EOF || !day.ok() || day.year() < kFirstYear) return std::nullopt;
  return date::sys_days(day).time_since_epoch().count();
}

/// The date, and the time that follows it after a space or a T. Either may be empty.
std::pair<std::string_view, std::string_view> split_stamp(std::string_view cell) {
  const std::size_t colon = cell.find(':');
  if (colon == std::string_view::npos) return {cell, {}};
  const std::size_t gap = cell.find_last_of(" T", colon);
  if (gap == std::string_view::npos) return {{}, cell};
  return {cell.substr(0, gap), cell.substr(gap + 1)};
}

/// Seconds from h:mm, h:mm:ss.fff, or the mm:ss.f to which spreadsheets shorten that.
std::optional<double> parse_duration(std::string_view text) {
  double seconds = 0;
  int fields = 0;
  for (std::size_t begin = 0; begin <= text.size(); ++fields) {
    const std::size_t end = std::min(text.find(':', begin), text.size());
    const std::optional<Number> field = parse_number(text.substr(begin, end - begin));
    if (!field || (fields > 0 && field->value >= 61)) return std::nullopt;
    seconds = 60 * seconds + field->value;
    begin = end + 1;
  }
  if (fields < 2 || fields > 3) return std::nullopt;
  return fields == 2 && text.find_first_of(".,") == std::string_view::npos ? 60 * seconds : seconds;
}

/// With AM or PM, or an offset from UTC, if it has one.
std::optional<double> parse_time(std::string_view text) {
  if (text.empty()) return 0;
  const std::size_t end = std::min(text.find_first_not_of("0123456789:.,"), text.size());
  const std::optional<double> seconds = parse_duration(text.substr(0, end));
  std::string_view rest = text.substr(end);
  if (rest.starts_with(' ')) rest.remove_prefix(1);
  if (!seconds || rest.empty() || rest == "Z" || rest == "UTC") return seconds;
  if (equal_ignoring_case(rest, "AM") || equal_ignoring_case(rest, "PM"))
    return std::fmod(*seconds, kSecondsInADay / 2) +
           (equal_ignoring_case(rest, "PM") ? kSecondsInADay / 2 : 0);
  if (rest[0] != '+' && rest[0] != '-') return std::nullopt;
  // +01, +0100 or +01:00
  const std::string_view hours = rest.substr(1, 2),
                         minutes = rest.size() > 4 ? rest.substr(rest.size() - 2) : "00";
  const std::optional<double> offset = parse_duration(fmt::format("{}:{}", hours, minutes));
  if (!offset || rest.size() > 6) return std::nullopt;
  return *seconds + (rest[0] == '+' ? -*offset : *offset);
}

}  // namespace

std::optional<DateReader> DateReader::learn(std::span<const std::string_view> cells) {
  if (cells.empty() || parse_number(cells[0])) return std::nullopt;
  const auto [first_date, first_time] = split_stamp(cells[0]);
  if (!parse_time(first_time)) return std::nullopt;
  DateReader reader;
  if (first_date.empty()) return reader;
  for (const char* pattern : kDatePatterns) {
    if (const std::optional<int> day = parse_day(first_date, pattern))
      reader.forms_.push_back({pattern, *day});
  }
  std::string_view last;
  for (std::size_t i = 1; i < cells.size() && reader.forms_.size() > 1; ++i) {
    const std::string_view date = split_stamp(cells[i]).first;
    if (date == std::exchange(last, date)) continue;
    const auto misfits = [&](const Form& form) { return !parse_day(date, form.pattern); };
    if (!std::ranges::all_of(reader.forms_, misfits)) std::erase_if(reader.forms_, misfits);
  }
  return reader.has_dates() ? std::optional(reader) : std::nullopt;
}

std::optional<double> DateReader::read(std::string_view cell) {
  const auto [date, time] = split_stamp(cell);
  const std::optional<double> seconds = parse_time(time);
  if (!seconds || cell.empty() || date.empty() == has_dates()) return std::nullopt;
  if (date != last_date_) {
    std::optional<int> agreed;
    for (const Form& form : forms_) {
      const std::optional<int> day = parse_day(date, form.pattern);
      if (!day) continue;
      require(agreed.value_or(*day - form.first_day) == *day - form.first_day,
              "{} may have its day or its month first; save the dates as 2024-12-31", excerpt(cell));
      agreed = *day - form.first_day;
    }
    if (!agreed) return std::nullopt;
    last_date_ = date;
    last_day_ = *agreed;
  }
  return kSecondsInADay * last_day_ + *seconds;
}

}  // namespace credence::io::detail
