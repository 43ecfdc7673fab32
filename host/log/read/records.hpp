#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

struct gzFile_s;

// Delimited text, cut into cells: RFC 4180, with padding around cells and any line end.
namespace credence::io::detail {

/// One row of a table. It takes more than one line if a quoted cell holds a line break.
struct Record {
  enum class Status { whole, unfinished, text_after_quote, too_wide };

  Status status = Status::unfinished;
  std::vector<std::string_view> cells;  ///< without padding or outer quotes; inner quotes stay doubled
  std::vector<double> numbers;  ///< by cell, where `split` was told to expect one: NaN unless it is plain
  std::size_t bytes = 0;
  std::size_t lines = 0;

  /// Reads the record at the start of `text`, whose lines end in '\n'. A `separator` of ' ' stands for any
  /// run of spaces and tabs. A cell that `is_numeric` marks is parsed on the way, which also finds its end.
  void split(std::string_view text, char separator, std::span<const char> is_numeric = {});
  [[nodiscard]] bool is_blank() const;
};

/// Whole records, which can be read apart from the rest of the file.
struct Block {
  std::string text;
  std::size_t first_line = 1;
};

/// Reads a text file, gzipped or not, a block at a time. Works on a pipe.
class BlockStream {
 public:
  explicit BlockStream(const std::filesystem::path& path);
  /// Of whole lines in memory, which end in '\n' alone.
  explicit BlockStream(Block all) : ahead_(std::move(all)), ended_(true) {}

  /// The text that is read but not yet passed: at first, the opening megabyte.
  [[nodiscard]] std::string_view ahead() const { return ahead_.text; }
  [[nodiscard]] bool is_all_read() const { return ended_; }
  [[nodiscard]] bool at_end() const { return ended_ && ahead_.text.empty(); }
  /// Passes over whole lines, and gives them.
  Block take(std::size_t bytes);
  /// A broken record is passed on as it is, for its reader to refuse.
  Block next(char separator);

 private:
  void read_until(std::size_t bytes);
  void unify_line_ends(std::size_t from);

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_{nullptr, nullptr};
  Block ahead_;
  bool ended_ = false;
  bool ended_on_return_ = false;  // the last read did, so its line feed may open this one
};

}  // namespace credence::io::detail
