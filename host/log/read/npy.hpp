#pragma once

#include <cstddef>
#include <functional>

#include "host/log/read/arrays.hpp"

// NumPy's format for one array, versions 1.0 to 3.0 (numpy.lib.format).
namespace credence::io::detail {

/// Fills the buffer with the next bytes, or throws.
using ByteSource = std::function<void(char* buffer, std::size_t bytes)>;

class NpyArray {
 public:
  /// Reads the header of an array that takes `size` bytes in all. A fault becomes the array's `problem`,
  /// since the array may never be needed.
  NpyArray(ByteSource source, std::size_t size);

  [[nodiscard]] const ArrayInfo& info() const { return info_; }
  /// Once, and only if there is no problem. The values come in row-major order.
  [[nodiscard]] Values read_values() const;

 private:
  void read_header(std::size_t size);
  void read_type(std::string_view descr);

  ByteSource source_;
  ArrayInfo info_;
  double (*decode_)(const char*) = nullptr;
  std::size_t item_bytes_ = 0;
  bool big_endian_ = false;
  bool column_major_ = false;
};

}  // namespace credence::io::detail
