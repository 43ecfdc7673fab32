#include "host/log/read/records.hpp"

#include <credence/limits.hpp>

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "host/log/checks/file_log.hpp"
#include "host/log/read/numbers.hpp"

namespace credence::io::detail {

namespace {

constexpr std::size_t kReadBytes = 1 << 16;
constexpr std::size_t kBlockBytes = 1 << 20;
constexpr std::size_t kNowhere = std::string_view::npos;

bool is_padding(char c, char separator) { return c == ' ' || (c == '\t' && separator != '\t'); }

/// The line's '\n' stops the search.
std::size_t past_padding(std::string_view text, std::size_t at, char separator) {
  while (is_padding(text[at], separator)) ++at;
  return at;
}

std::size_t closing_quote(std::string_view text, std::size_t opening) {
  std::size_t at = text.find('"', opening + 1);
  while (at != kNowhere && text.substr(at + 1).starts_with('"')) at = text.find('"', at + 2);
  return at;
}

/// The bytes up to the first record that is unfinished. Only quotes can hide a line end.
std::size_t finished_bytes(std::string_view text, char separator) {
  if (text.find('"') == kNowhere) return text.rfind('\n') + 1;
  Record record;
  std::size_t bytes = 0;
  for (record.split(text, separator); record.status == Record::Status::whole;
       record.split(text.substr(bytes), separator)) {
    bytes += record.bytes;
  }
  return record.status == Record::Status::unfinished ? bytes : text.size();
}

}  // namespace

void Record::split(std::string_view text, char separator, std::span<const char> is_numeric) {
  cells.clear();
  numbers.resize(is_numeric.size());
  lines = 1;
  status = Status::unfinished;
  std::size_t line_end = text.find('\n');
  if (line_end == kNowhere) return;
  std::size_t at = past_padding(text, 0, separator);
  while (cells.size() < limits::kTableColumns) {
    const std::size_t column = cells.size();
    const bool numeric = column < is_numeric.size() && is_numeric[column] != 0;
    const std::size_t digits = numeric ? read_leading_number(text.substr(at), numbers[column]) : 0;
    std::size_t end = at + digits;
    if (text[end] == separator || end == line_end) {
      cells.emplace_back(&text[at], digits);
    } else if (text[at] == '"') {
      const std::size_t quote = closing_quote(text, at);
      if (quote > line_end) line_end = text.find('\n', quote);
      if (line_end == kNowhere) return;
      cells.push_back(text.substr(at + 1, quote - at - 1));
      lines += std::ranges::count(cells.back(), '\n');
      end = separator == ' ' ? quote + 1 : past_padding(text, quote + 1, separator);
      if (end != line_end && text[end] != separator && !is_padding(text[end], separator)) {
        status = Status::text_after_quote;
        return;
      }
    } else {
      const std::string_view rest(&text[at], line_end - at);
      end = at + std::min(separator == ' ' ? rest.find_first_of(" \t") : rest.find(separator), rest.size());
      cells.emplace_back(rest.data(), end - at);
    }
    std::string_view& cell = cells.back();
    while (!cell.empty() && is_padding(cell.back(), separator)) cell.remove_suffix(1);
    while (!cell.empty() && is_padding(cell.front(), separator)) cell.remove_prefix(1);
    if (numeric && (digits == 0 || digits != cell.size())) numbers[column] = NAN;

    if (end != line_end) at = past_padding(text, end + 1, separator);
    if (end == line_end || (separator == ' ' && at == line_end)) {
      bytes = line_end + 1;
      status = Status::whole;
      return;
    }
  }
  status = Status::too_wide;
}

bool Record::is_blank() const {
  return std::ranges::all_of(cells,
                             [](std::string_view cell) { return cell.find_first_not_of('\t') == kNowhere; });
}

BlockStream::BlockStream(const std::filesystem::path& path) : file_(gzopen(path.c_str(), "rbe"), gzclose) {
  if (!file_) throw InputError(std::generic_category().message(errno));
  read_until(kBlockBytes);
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (ahead().starts_with(kByteOrderMark)) take(kByteOrderMark.size());
}

Block BlockStream::take(std::size_t bytes) {
  Block block = std::move(ahead_);
  ahead_ = {block.text.substr(bytes), block.first_line};
  block.text.resize(bytes);
  for (std::size_t at = block.text.find('\n'); at != kNowhere; at = block.text.find('\n', at + 1))
    ++ahead_.first_line;
  return block;
}

Block BlockStream::next(char separator) {
  for (std::size_t wanted = kBlockBytes; wanted <= limits::kTableRowBytes && !ended_; wanted *= 2) {
    read_until(wanted);
    if (const std::size_t bytes = finished_bytes(ahead(), separator); bytes > 0) return take(bytes);
  }
  return take(ahead().size());
}

void BlockStream::read_until(std::size_t bytes) {
  std::string& text = ahead_.text;
  text.reserve(bytes + kReadBytes);
  while (!ended_ && text.size() < bytes) {
    const std::size_t kept = text.size();
    text.resize(kept + kReadBytes);
    const int count = gzread(file_.get(), &text[kept], kReadBytes);
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO) throw InputError(std::generic_category().message(errno));
    require(status == Z_OK, "the gzip file is damaged or cut short");
    text.resize(kept + count);
    unify_line_ends(kept);
    ended_ = static_cast<std::size_t>(count) < kReadBytes;
    if (ended_ && !text.empty() && text.back() != '\n') text += '\n';
  }
}

/// A lone CR becomes LF, and the CR of a CRLF becomes padding.
void BlockStream::unify_line_ends(std::size_t from) {
  std::string& text = ahead_.text;
  if (ended_on_return_ && text[from] == '\n') text.erase(from, 1);
  ended_on_return_ = text.ends_with('\r');
  for (std::size_t at = text.find('\r', from); at != kNowhere; at = text.find('\r', at + 1)) {
    text[at] = text[at + 1] == '\n' ? ' ' : '\n';
  }
}

}  // namespace credence::io::detail
