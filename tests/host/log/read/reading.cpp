#include "tests/host/log/read/reading.hpp"

#include <fmt/format.h>
#include <hdf5.h>
#include <zip.h>

#include <cstdint>

namespace credence::test {

namespace {

template <typename Item>
std::string items_of(const std::vector<double>& values) {
  const std::vector<Item> items(values.begin(), values.end());
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(Item)};
}

}  // namespace

Rows rows_of(const io::Dataset& data) {
  Rows rows;
  for (std::size_t index = 0; index < data.buffer.size(); ++index) {
    const Row row = data.buffer[index];
    std::vector<double>& values = rows.emplace_back(1, static_cast<double>(row.position));
    for (const auto part : {row.obs, row.action, row.next_obs, row.targets})
      values.insert(values.end(), part.begin(), part.end());
    if (row.dt != 0) values.push_back(row.dt);
  }
  return rows;
}

std::size_t left_out(const io::Dataset& data, std::string_view text) {
  std::size_t rows = 0;
  for (const io::LeftOut& group : data.files[0].left_out) {
    if (group.reason.find(text) != std::string::npos) rows += group.rows;
  }
  return rows;
}

std::string npy_bytes(std::string_view descr, std::string_view shape, std::string_view data,
                      bool fortran_order) {
  const std::string header = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}", descr,
                                         fortran_order ? "True" : "False", shape);
  constexpr char kHeaderBytes = 118;
  return fmt::format("\x93NUMPY\1{0}{1}{0}{2:{3}}\n{4}", '\0', kHeaderBytes, header, kHeaderBytes - 1, data);
}

std::filesystem::path Reading::write_zip(const std::map<std::string, std::string>& members,
                                         bool deflate) const {
  std::filesystem::path path = scratch.path("buffer.npz");
  zip_t* zip = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  for (const auto& [name, bytes] : members) {
    const zip_int64_t index =
        zip_file_add(zip, name.c_str(), zip_source_buffer(zip, bytes.data(), bytes.size(), 0), 0);
    zip_set_file_compression(zip, index, deflate ? ZIP_CM_DEFLATE : ZIP_CM_STORE, 0);
  }
  EXPECT_EQ(zip_close(zip), 0);
  return path;
}

std::filesystem::path Reading::write_npz(const TestArrays& arrays) const {
  std::map<std::string, std::string> members;
  for (const auto& [name, array] : arrays) {
    std::string shape;
    for (const std::size_t length : array.shape) shape += fmt::format("{}, ", length);
    members[name + ".npy"] = array.whole_numbers
                                 ? npy_bytes("<i4", shape, items_of<std::int32_t>(array.values))
                                 : npy_bytes("<f8", shape, items_of<double>(array.values));
  }
  return write_zip(members);
}

std::filesystem::path Reading::write_hdf5(const TestArrays& arrays, bool deflate) const {
  std::filesystem::path path = scratch.path("main_data.hdf5");
  const hid_t file = H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  for (const auto& [name, array] : arrays) {
    const std::vector<hsize_t> shape(array.shape.begin(), array.shape.end());
    const int axes = static_cast<int>(shape.size());
    const hid_t links = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_create_intermediate_group(links, 1);
    const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    if (deflate) {
      H5Pset_chunk(creation, axes, std::vector<hsize_t>(axes, 1).data());
      H5Pset_deflate(creation, 1);
    }
    const hid_t space = H5Screate_simple(axes, shape.data(), nullptr);
    const hid_t type = array.whole_numbers ? H5T_STD_I32LE : H5T_IEEE_F64BE;
    const hid_t dataset = H5Dcreate2(file, name.c_str(), type, space, links, creation, H5P_DEFAULT);
    if (!array.values.empty()) {
      EXPECT_GE(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, array.values.data()), 0);
    }
    for (const hid_t id : {dataset, space, creation, links}) H5Idec_ref(id);
  }
  EXPECT_GE(H5Fclose(file), 0);
  return path;
}

}  // namespace credence::test
