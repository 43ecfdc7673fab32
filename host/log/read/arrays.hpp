#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "host/log/checks/file_log.hpp"

namespace credence::io::detail {

/// Deflate's greatest compression: 258 bytes from a code of 2 bits.
inline constexpr std::size_t kDeflateRatio = 1032;

/// An array's values, row-major.
using Values = Signal;

/// What a file declares of an array.
struct ArrayInfo {
  std::vector<std::size_t> shape;
  bool whole_numbers = false;
  std::string problem;  ///< why it cannot be read; empty if it can

  /// A scalar is one row, and the axes after the first are flattened.
  [[nodiscard]] std::size_t rows() const { return shape.empty() ? 1 : shape[0]; }
  /// Saturates just past the limit on an array's values.
  [[nodiscard]] std::size_t width() const;
  /// One column, or one row, of several values.
  [[nodiscard]] bool is_vector() const { return (rows() > 1) != (width() > 1); }
  /// Records a problem if the shape is past that limit. Only then is rows() * width() safe.
  void check_size();
};

/// A container of named arrays. Opening it reads no values.
class ArrayFile {
 public:
  virtual ~ArrayFile() = default;

  [[nodiscard]] const std::map<std::string, ArrayInfo>& arrays() const { return arrays_; }
  [[nodiscard]] bool has(const std::string& name) const { return arrays_.contains(name); }
  /// Throws InputError if the array is not there or cannot be read.
  [[nodiscard]] const ArrayInfo& info(const std::string& name) const;
  /// Throws as `info` does. What is not finite is NaN.
  [[nodiscard]] Values read(const std::string& name) const;
  /// Every array with its shape, for a message.
  [[nodiscard]] std::string contents() const;
  [[nodiscard]] virtual std::string_view container() const = 0;
  /// What the file says of itself beside its arrays, as text; nothing if it does not say that.
  [[nodiscard]] virtual std::optional<std::string> attribute(const std::string& /*name*/) const {
    return std::nullopt;
  }

 protected:
  void add(const std::string& name, ArrayInfo info) { arrays_[name] = std::move(info); }

 private:
  [[nodiscard]] virtual Values read_values(const std::string& name) const = 0;

  std::map<std::string, ArrayInfo> arrays_;
};

/// Each gives null if the file is of another kind.
std::unique_ptr<ArrayFile> open_npz(const std::filesystem::path& path);
std::unique_ptr<ArrayFile> open_hdf5(const std::filesystem::path& path);
/// Versions 4 to 7. Version 7.3 is HDF5.
std::unique_ptr<ArrayFile> open_matlab(const std::filesystem::path& path);
/// Of a file's format: 4, 5 (up to MATLAB's 7) or 7 (from its 7.3); 0 if it is none. Throws InputError if the
/// header is cut short, or a variable of version 5 is not whole.
int matlab_version(const std::filesystem::path& path);

std::unique_ptr<ArrayFile> open_frame(Frame frame);

/// The values of an array of this shape whose first axis changes fastest.
Values to_row_major(Values column_major, const std::vector<std::size_t>& shape);

/// Throws InputError unless the array has that many rows.
void require_rows(const ArrayFile& file, const std::string& name, std::size_t rows);

/// An array with one value for each of `rows`, none of them missing.
Values read_column(const ArrayFile& file, const std::string& name, std::size_t rows);

/// Some neighbouring columns of an array.
struct Slice {
  std::string array;
  std::size_t first = 0;
  std::size_t count = 0;
};

/// Adds that many rows of the slices to `signals`, one for each column.
void read_slices(const ArrayFile& file, const std::vector<Slice>& slices, std::size_t rows,
                 std::vector<Signal>& signals);

/// All the columns of the arrays.
std::vector<Slice> whole_arrays(const ArrayFile& file, const std::vector<std::string>& names);
/// Saturates as an array's own width does.
std::size_t width_of(const std::vector<Slice>& slices);

}  // namespace credence::io::detail
