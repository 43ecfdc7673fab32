#include <matio.h>

#include <array>

#include "host/base/file/whole_file.hpp"
#include "tests/host/log/read/reading.hpp"

namespace credence::test {
namespace {

using testing::ElementsAre;

class Matlab : public Reading {
 protected:
  /// x = [1 10; 2 20; 3 30], u = int16([7 8 9]), log.speed = x', and a text.
  [[nodiscard]] std::filesystem::path write_mat(mat_ft version, matio_compression compression) const {
    std::filesystem::path path = scratch.path("log.mat");
    std::array<double, 6> by_column{1, 2, 3, 10, 20, 30}, by_row{1, 10, 2, 20, 3, 30};
    std::array<std::int16_t, 3> whole{7, 8, 9};
    std::string text = "abc";
    const auto create = [](const char* name, matio_classes kind, matio_types type,
                           std::array<std::size_t, 2> shape,
                           void* data) { return Mat_VarCreate(name, kind, type, 2, shape.data(), data, 0); };
    std::array<matvar_t*, 2> fields{create("speed", MAT_C_DOUBLE, MAT_T_DOUBLE, {2, 3}, by_row.data()),
                                    nullptr};
    mat_t* file = Mat_CreateVer(path.c_str(), nullptr, version);
    for (matvar_t* variable :
         {create("note", MAT_C_CHAR, MAT_T_UINT8, {1, 3}, text.data()),
          create("x", MAT_C_DOUBLE, MAT_T_DOUBLE, {3, 2}, by_column.data()),
          create("u", MAT_C_INT16, MAT_T_INT16, {1, 3}, whole.data()),
          create("log", MAT_C_STRUCT, MAT_T_STRUCT, {1, 1}, static_cast<void*>(fields.data()))}) {
      EXPECT_EQ(Mat_VarWrite(file, variable, compression), 0);
      Mat_VarFree(variable);
    }
    Mat_Close(file);
    return path;
  }

  const Columns columns{.obs = {"x"}, .action = {"u"}};
};

TEST_F(Matlab, ArraysAreAsMatlabShowsThem) {
  const Rows rows{{0, 1, 10, 7, 2, 20}, {1, 2, 20, 8, 3, 30}};
  for (const mat_ft version : {MAT_FT_MAT5, MAT_FT_MAT73}) {
    for (const matio_compression compression : {MAT_COMPRESSION_NONE, MAT_COMPRESSION_ZLIB}) {
      const std::filesystem::path path = write_mat(version, compression);
      const io::Dataset data = read(path, columns);
      EXPECT_EQ(rows_of(data), rows);
      EXPECT_THAT(data.buffer.columns().obs, ElementsAre("x[0]", "x[1]"));
      EXPECT_EQ(rows_of(read(path, {.obs = {"log.speed"}, .action = {"u"}})), rows);
      EXPECT_REFUSED(read(path, {.obs = {"note"}}), "real numbers");
      const io::Listing listing = io::list(path);
      EXPECT_THAT(listing.signals.at(2), testing::FieldsAre("u", 3, 1, 0, ""));
      EXPECT_THAT(listing.signals.at(3), testing::FieldsAre("x", 3, 2, 0, ""));
    }
  }
}

TEST_F(Matlab, TheHeadersTextIsFree) {
  for (const mat_ft version : {MAT_FT_MAT5, MAT_FT_MAT73}) {
    std::string bytes = detail::read_file(write_mat(version, MAT_COMPRESSION_NONE));
    bytes.replace(0, 24, "Written by the test rig ");
    EXPECT_EQ(rows_of(read(scratch.write("run.dat", bytes), columns)),
              (Rows{{0, 1, 10, 7, 2, 20}, {1, 2, 20, 8, 3, 30}}));
  }
}

TEST_F(Matlab, ADamagedFileIsRefused) {
  for (const mat_ft version : {MAT_FT_MAT5, MAT_FT_MAT73}) {
    const std::filesystem::path path = write_mat(version, MAT_COMPRESSION_NONE);
    for (const std::size_t size : {file_size(path) - 9, std::size_t{100}}) {
      resize_file(path, size);
      EXPECT_REFUSED(read(path, columns), version == MAT_FT_MAT73 && size > 100 ? "truncated" : "cut short");
    }
  }
  std::string bytes = detail::read_file(write_mat(MAT_FT_MAT5, MAT_COMPRESSION_ZLIB));
  bytes.back() ^= 1;
  EXPECT_REFUSED(read(scratch.write("log.mat", bytes), columns), "damaged");
}

TEST_F(Matlab, AShapeThatTheFileCannotHoldIsRefused) {
  std::string bytes = detail::read_file(write_mat(MAT_FT_MAT5, MAT_COMPRESSION_NONE));
  const std::size_t shape = bytes.find(std::string("\3\0\0\0\2\0\0\0\1\0\1\0x", 13));
  ASSERT_NE(shape, std::string::npos);
  bytes[shape + 3] = 1;
  EXPECT_REFUSED(read(scratch.write("log.mat", bytes), columns), "promises more values");
}

}  // namespace
}  // namespace credence::test
