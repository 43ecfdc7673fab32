#include <hdf5.h>

#include <algorithm>
#include <fstream>
#include <mutex>

#include "host/log/checks/text.hpp"
#include "host/log/read/arrays.hpp"
#include "host/log/read/python_json.hpp"

namespace credence::io::detail {

namespace {

/// Throws InputError with the library's innermost cause if a call failed.
template <typename Result>
Result checked(Result result) {
  if (result >= 0) return result;
  std::string cause = "no cause given";
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
  throw InputError(fmt::format("HDF5 reports: {}", cause));
}

/// Owns an identifier of any kind.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(const Handle&) = delete;
  ~Handle() { H5Idec_ref(id_); }

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

/// Sole use of the HDF5 library, which not every build makes thread-safe, with its printing of errors off.
class Hdf5Lock {
 public:
  Hdf5Lock() : lock_(mutex()) {
    H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  ~Hdf5Lock() { H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_); }

 private:
  static std::recursive_mutex& mutex() {
    static std::recursive_mutex instance;
    return instance;
  }

  std::scoped_lock<std::recursive_mutex> lock_;
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

std::vector<hsize_t> extent_of(hid_t space) {
  std::vector<hsize_t> shape(checked(H5Sget_simple_extent_ndims(space)));
  checked(H5Sget_simple_extent_dims(space, shape.data(), nullptr));
  return shape;
}

ArrayInfo describe_dataset(hid_t dataset, std::size_t file_size) {
  const Handle space(H5Dget_space(dataset));
  const Handle type(H5Dget_type(dataset));
  const H5T_class_t kind = H5Tget_class(type);  // h5py stores booleans as an enumeration
  if (kind != H5T_FLOAT && kind != H5T_INTEGER && kind != H5T_ENUM)
    return {.problem = "it does not hold numbers"};
  if (H5Sget_simple_extent_type(space) == H5S_NULL) return {.shape = {0}};

  const std::vector<hsize_t> shape = extent_of(space);
  ArrayInfo array{.shape = {shape.begin(), shape.end()}, .whole_numbers = kind != H5T_FLOAT};
  array.check_size();
  if (!array.problem.empty()) return array;
  const Handle creation(H5Dget_create_plist(dataset));
  if (H5Pall_filters_avail(creation) <= 0)
    array.problem = "it is compressed by a filter that HDF5 lacks here, such as lzf";
  if (H5Pget_external_count(creation) != 0 || H5Pget_layout(creation) == H5D_VIRTUAL)
    array.problem = "its values are in other files, which are never opened";
  // What was never written has the fill value, so a small file can declare any size.
  constexpr std::size_t kMostUnwritten = std::size_t{1} << 27;
  const std::size_t values = array.rows() * array.width(), stored = H5Dget_storage_size(dataset);
  if (stored > file_size || values > kDeflateRatio * stored + kMostUnwritten)
    array.problem = fmt::format("its header promises {} bytes, more than the file holds for it",
                                values * H5Tget_size(type));
  return array;
}

/// Rows to read at once: about 8 MB, in whole chunks, so that none is unpacked twice.
hsize_t rows_per_read(hid_t dataset, const ArrayInfo& array) {
  const Handle creation(H5Dget_create_plist(dataset));
  hsize_t chunk_rows = 1;
  if (H5Pget_layout(creation) == H5D_CHUNKED) checked(H5Pget_chunk(creation, 1, &chunk_rows));
  chunk_rows = std::max<hsize_t>(chunk_rows, 1);
  return ((hsize_t{1} << 20) / array.width() / chunk_rows + 1) * chunk_rows;
}

/// An attribute that is one string or one number, as text.
std::optional<std::string> read_attribute(hid_t object, const std::string& name) {
  if (H5Aexists(object, name.c_str()) <= 0) return std::nullopt;
  const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
  const Handle space(H5Aget_space(attribute));
  const Handle type(H5Aget_type(attribute));
  if (H5Sget_simple_extent_npoints(space) != 1) return std::nullopt;
  if (H5Tget_class(type) != H5T_STRING) {
    double number = 0;
    checked(H5Aread(attribute, H5T_NATIVE_DOUBLE, &number));
    return fmt::format("{:.17g}", number);
  }
  if (H5Tis_variable_str(type) > 0) {
    char* text = nullptr;
    checked(H5Aread(attribute, type, static_cast<void*>(&text)));
    const std::unique_ptr<char, herr_t (*)(void*)> owner(text, H5free_memory);
    return text == nullptr ? "" : text;
  }
  std::string text(H5Aget_storage_size(attribute), '\0');
  require(text.size() >= H5Tget_size(type), "attribute '{}' is damaged", name);
  checked(H5Aread(attribute, type, text.data()));
  return text.substr(0, text.find('\0'));
}

/// MATLAB keeps the axes in reverse order, and text and objects as numbers.
ArrayInfo as_matlab_shows(hid_t dataset, ArrayInfo array) {
  const std::string kind = read_attribute(dataset, "MATLAB_class").value_or("double");
  const bool is_number = kind == "double" || kind == "single" || kind == "logical" || kind.find("int") <= 1;
  if (kind == "cell") return {.problem = "it is a cell array, which is read only if it is saved with -v7"};
  if (!is_number || read_attribute(dataset, "MATLAB_empty"))
    return {.problem = "it is not a full array of real numbers; of a table or a timeseries, save the arrays"};
  std::ranges::reverse(array.shape);
  return array;
}

class Hdf5File final : public ArrayFile {
 public:
  Hdf5File(const std::filesystem::path& path, bool is_matlab)
      : path_(path),
        is_matlab_(is_matlab),
        file_(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT)),
        access_(H5Pcreate(H5P_DATASET_ACCESS)) {
    // A soft link is followed, but never through an external one, which leads out of the file.
    const auto refuse = [](const char*, const char*, const char*, const char*, unsigned*, hid_t, void*) {
      return -1;
    };
    checked(H5Pset_elink_cb(access_, refuse, nullptr));
    add_members("", true);
  }

  [[nodiscard]] std::string_view container() const override { return is_matlab_ ? "MATLAB 7.3" : "HDF5"; }

  /// Minari moved its attributes to a file of their own in version 0.5.
  [[nodiscard]] std::optional<std::string> attribute(const std::string& name) const override {
    if (std::optional<std::string> own = read_attribute(file_, name)) return own;
    if (path_.filename() != "main_data.hdf5") return std::nullopt;
    std::ifstream beside(path_.parent_path() / "metadata.json");
    if (!beside) return std::nullopt;
    const auto metadata =
        parse_python_json(std::string(std::istreambuf_iterator<char>(beside), {}), "metadata.json");
    if (!metadata.contains(name)) return std::nullopt;
    return metadata[name].is_string() ? metadata[name].get<std::string>() : metadata[name].dump();
  }

 private:
  /// An array that cannot be opened only matters if it is needed. Links to groups may form a loop, so those
  /// that a linked group holds are not followed.
  void add_members(const std::string& prefix, bool follows_groups) {
    using Links = std::vector<std::pair<std::string, H5L_type_t>>;
    const auto collect = [](hid_t, const char* name, const H5L_info_t* link, void* links) -> herr_t {
      static_cast<Links*>(links)->emplace_back(name, link->type);
      return 0;
    };
    Links links;
    checked(H5Lvisit_by_name(file_, (prefix + ".").c_str(), H5_INDEX_NAME, H5_ITER_NATIVE, collect, &links,
                             access_));
    const std::size_t file_size = std::filesystem::file_size(path_);
    for (const auto& [member, type] : links) {
      const std::string name = prefix + member;
      if (is_matlab_ && name.starts_with('#')) continue;  // what its cells and objects refer to
      try {
        require(type != H5L_TYPE_EXTERNAL, "it is a link to another file, which is never followed");
        const Handle object(H5Oopen(file_, name.c_str(), access_));
        if (H5Iget_type(object) == H5I_DATASET) add_dataset(name, object, file_size);
        if (H5Iget_type(object) == H5I_GROUP && type == H5L_TYPE_SOFT && follows_groups)
          add_members(name + '/', false);
      } catch (const InputError& error) {
        add(name, {.problem = error.what()});
      }
    }
  }

  /// A MATLAB structure is a group, and its fields are named as MATLAB writes them.
  void add_dataset(const std::string& link, hid_t dataset, std::size_t file_size) {
    std::string name = link;
    if (is_matlab_) std::ranges::replace(name, '/', '.');
    const ArrayInfo array = describe_dataset(dataset, file_size);
    add(name, is_matlab_ ? as_matlab_shows(dataset, array) : array);
  }

  [[nodiscard]] Values read_values(const std::string& name) const override {
    if (!is_matlab_) return read_dataset(name, info(name));
    std::string link = name;
    std::ranges::replace(link, '.', '/');
    const std::vector<std::size_t>& shape = info(name).shape;
    return to_row_major(read_dataset(link, {.shape = {shape.rbegin(), shape.rend()}}), shape);
  }

  [[nodiscard]] Values read_dataset(const std::string& name, const ArrayInfo& array) const try {
    Values values;
    if (array.rows() * array.width() == 0) return values;
    const Handle dataset(H5Dopen2(file_, name.c_str(), access_));
    const Handle space(H5Dget_space(dataset));
    std::vector<hsize_t> count = extent_of(space);
    std::vector<hsize_t> start(count.size());
    std::vector<double> block;
    const hsize_t step = rows_per_read(dataset, array);
    for (hsize_t row = 0; row < array.rows(); row += step) {
      block.assign(std::min<hsize_t>(step, array.rows() - row) * array.width(), 0);
      if (!count.empty()) {
        start[0] = row;
        count[0] = block.size() / array.width();
        checked(H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
      }
      const Handle memory(H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr));
      checked(H5Dread(dataset, H5T_NATIVE_DOUBLE, memory, space, H5P_DEFAULT, block.data()));
      values.insert(values.end(), block.begin(), block.end());
    }
    return values;
  } catch (const InputError& error) {
    throw InputError(fmt::format("array {} cannot be read: {}", excerpt(name), error.what()));
  }

  Hdf5Lock lock_;
  std::filesystem::path path_;
  bool is_matlab_;
  Handle file_, access_;
};

}  // namespace

std::unique_ptr<ArrayFile> open_hdf5(const std::filesystem::path& path) {
  const Hdf5Lock lock;
  const bool is_matlab = matlab_version(path) == 7;
  if (H5Fis_hdf5(path.c_str()) > 0) return std::make_unique<Hdf5File>(path, is_matlab);
  require(!is_matlab, "the MATLAB file is damaged or cut short");
  return nullptr;
}

}  // namespace credence::io::detail
