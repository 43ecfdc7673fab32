#include <zip.h>

#include <array>
#include <fstream>

#include "host/log/checks/text.hpp"
#include "host/log/read/arrays.hpp"
#include "host/log/read/npy.hpp"

namespace credence::io::detail {

namespace {

constexpr std::string_view kNpySuffix = ".npy";

/// One member of a zip archive, being unpacked.
class ZipMember {
 public:
  ZipMember(zip_t* zip, zip_uint64_t index) : file_(zip_fopen_index(zip, index, 0), zip_fclose), zip_(zip) {}

  void read(char* buffer, std::size_t bytes) const {
    require(read_some(buffer, bytes) == bytes, "it is cut short");
  }

  /// libzip compares the CRC once it is asked to read past the end.
  void finish() const {
    char extra = 0;
    require(read_some(&extra, 1) == 0, "it is longer than the archive says");
  }

  [[nodiscard]] ByteSource source() const {
    return [this](char* buffer, std::size_t bytes) { read(buffer, bytes); };
  }

 private:
  std::size_t read_some(char* buffer, std::size_t bytes) const {
    if (!file_) throw InputError(zip_strerror(zip_));
    const zip_int64_t count = zip_fread(file_.get(), buffer, bytes);
    if (count < 0) throw InputError(fmt::format("it is damaged ({})", zip_file_strerror(file_.get())));
    return count;
  }

  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_;
  zip_t* zip_;
};

class NpzFile final : public ArrayFile {
 public:
  explicit NpzFile(const std::filesystem::path& path)
      : zip_(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard) {
    require(zip_ != nullptr, "the npz or xlsx file is damaged or cut short");
    const std::size_t file_size = std::filesystem::file_size(path);
    for (zip_int64_t index = 0; index < zip_get_num_entries(zip_.get(), 0); ++index) {
      zip_stat_t member;
      require(zip_stat_index(zip_.get(), index, 0, &member) == 0, "the npz file is damaged");
      std::string name = member.name;
      if (!name.ends_with(kNpySuffix)) continue;
      name.resize(name.size() - kNpySuffix.size());
      add(name, describe(member, file_size));
      members_[name] = member;
    }
    require(!arrays().empty(), "this zip archive holds no NumPy arrays; save a spreadsheet as xlsx or CSV");
  }

  [[nodiscard]] std::string_view container() const override { return "npz"; }

 private:
  [[nodiscard]] ArrayInfo describe(const zip_stat_t& member, std::size_t file_size) const {
    const std::size_t ratio = member.comp_method == ZIP_CM_STORE ? 1 : kDeflateRatio;
    if (member.comp_size > file_size || member.size > member.comp_size * ratio) {
      return {.problem = fmt::format("the archive promises {} bytes, more than it can hold", member.size)};
    }
    const ZipMember bytes(zip_.get(), member.index);
    return NpyArray(bytes.source(), member.size).info();
  }

  [[nodiscard]] Values read_values(const std::string& name) const override try {
    const zip_stat_t& member = members_.at(name);
    const ZipMember bytes(zip_.get(), member.index);
    const NpyArray array(bytes.source(), member.size);
    require(array.info().problem.empty() && array.info().shape == info(name).shape,
            "it changed while it was read");
    Values values = array.read_values();
    bytes.finish();
    return values;
  } catch (const InputError& error) {
    throw InputError(fmt::format("array {} cannot be read: {}", excerpt(name), error.what()));
  }

  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_;
  std::map<std::string, zip_stat_t> members_;
};

}  // namespace

std::unique_ptr<ArrayFile> open_npz(const std::filesystem::path& path) {
  std::array<char, 4> start{};
  std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  const std::string_view magic(start.data(), start.size());
  require(magic != "\x93NUM", "this is a single NumPy array; save named arrays with numpy.savez");
  return magic == "PK\3\4" ? std::make_unique<NpzFile>(path) : nullptr;
}

}  // namespace credence::io::detail
