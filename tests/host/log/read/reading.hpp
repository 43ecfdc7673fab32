#pragma once

#include <credence/io.hpp>

#include <map>
#include <string>
#include <vector>

#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace credence::test {

/// For each row: its position in its episode, obs, action, next_obs, targets, and dt if it has one.
using Rows = std::vector<std::vector<double>>;
Rows rows_of(const io::Dataset& data);

/// Rows that were left out for a reason that holds `text`.
std::size_t left_out(const io::Dataset& data, std::string_view text);

struct TestArray {
  std::vector<std::size_t> shape;
  std::vector<double> values;
  bool whole_numbers = false;
};
using TestArrays = std::map<std::string, TestArray>;

/// One array in NumPy's format.
std::string npy_bytes(std::string_view descr, std::string_view shape, std::string_view data,
                      bool fortran_order = false);

/// Writes files, and reads them.
class Reading : public testing::Test {
 protected:
  static io::Dataset read(const std::filesystem::path& path, const Columns& columns = {},
                          bool inputs_only = false) {
    return io::read({&path, 1}, {columns, inputs_only});
  }
  [[nodiscard]] io::Dataset read_text(std::string_view text, const Columns& columns,
                                      bool inputs_only = false) const {
    const std::filesystem::path path = scratch.write("log.csv", text);
    return io::read({&path, 1},
                    {.columns = columns, .inputs_only = inputs_only, .checks = {.experiment = false}});
  }

  [[nodiscard]] std::filesystem::path write_zip(const std::map<std::string, std::string>& members,
                                                bool deflate = false) const;
  [[nodiscard]] std::filesystem::path write_npz(const TestArrays& arrays) const;
  /// An array with no values is declared, and never written.
  [[nodiscard]] std::filesystem::path write_hdf5(const TestArrays& arrays, bool deflate = false) const;

  Scratch scratch;
};

}  // namespace credence::test
