#include <matio.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <mutex>
#include <set>

#include "host/log/checks/text.hpp"
#include "host/log/read/arrays.hpp"

namespace credence::io::detail {

namespace {

constexpr std::size_t kMatHeaderBytes = 128;
/// Structures and cells within one another. Simulink's logs go four deep.
constexpr int kMatDepth = 8;
/// The elements of a structure array or a cell array that get a name each.
constexpr std::size_t kMatElements = 1000;

using Variable = std::unique_ptr<matvar_t, void (*)(matvar_t*)>;

/// matio reports a fault through one callback for the process, and then goes on. So one file is open at a
/// time.
std::mutex& matio_mutex() {
  static std::mutex mutex;
  return mutex;
}

std::string& matio_fault() {
  static std::string fault;
  return fault;
}

void require_no_matio_fault() {
  const std::string fault = std::exchange(matio_fault(), "");
  require(fault.empty(), "the MATLAB file is damaged or cut short; matio reports: {}",
          printable(fault.substr(0, fault.find('\n'))));
}

/// Reads a zlib stream to its end, which compares its checksum.
bool inflates_whole(std::istream& file, std::size_t bytes) {
  z_stream stream{};
  inflateInit(&stream);
  std::vector<char> packed(1 << 16), unpacked(1 << 16);
  int status = Z_OK;
  while (status == Z_OK) {
    if (stream.avail_in == 0) {
      stream.avail_in = file.read(packed.data(), std::min(packed.size(), bytes)).gcount();
      stream.next_in = reinterpret_cast<Bytef*>(packed.data());
      bytes -= stream.avail_in;
    }
    stream.next_out = reinterpret_cast<Bytef*>(unpacked.data());
    stream.avail_out = unpacked.size();
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  return status == Z_STREAM_END;
}

/// matio gives zeros for what a version 5 file lacks, and does not compare checksums.
void require_whole_elements(const std::filesystem::path& path, bool is_big_endian) {
  const std::size_t size = std::filesystem::file_size(path);
  std::ifstream file(path, std::ios::binary);
  for (std::size_t at = kMatHeaderBytes; at < size;) {
    std::array<std::uint32_t, 2> tag{};  // the type, and the bytes that follow
    file.seekg(static_cast<std::streamoff>(at)).read(reinterpret_cast<char*>(tag.data()), sizeof tag);
    for (std::uint32_t& word : tag) word = is_big_endian ? __builtin_bswap32(word) : word;
    require(at + sizeof tag + tag[1] <= size, "the MATLAB file is cut short, in the variable at byte {}", at);
    require(tag[0] == MAT_T_MATRIX || (tag[0] == MAT_T_COMPRESSED && inflates_whole(file, tag[1])),
            "the MATLAB file is damaged, in the variable at byte {}", at);
    at += sizeof tag + tag[1];
  }
}

template <typename Item>
Values items_of(const matvar_t& variable) {
  const auto* items = static_cast<const Item*>(variable.data);
  const std::size_t count = variable.nbytes / sizeof(Item);
  return {items, items + count};
}

/// In MATLAB's own order.
Values values_of(const matvar_t& variable) {
  if (variable.data == nullptr) return {};
  switch (variable.class_type) {
    case MAT_C_DOUBLE:
      return items_of<double>(variable);
    case MAT_C_SINGLE:
      return items_of<float>(variable);
    case MAT_C_INT8:
      return items_of<std::int8_t>(variable);
    case MAT_C_UINT8:
      return items_of<std::uint8_t>(variable);
    case MAT_C_INT16:
      return items_of<std::int16_t>(variable);
    case MAT_C_UINT16:
      return items_of<std::uint16_t>(variable);
    case MAT_C_INT32:
      return items_of<std::int32_t>(variable);
    case MAT_C_UINT32:
      return items_of<std::uint32_t>(variable);
    case MAT_C_INT64:
      return items_of<std::int64_t>(variable);
    case MAT_C_UINT64:
      return items_of<std::uint64_t>(variable);
    default:
      return {};
  }
}

class MatlabFile final : public ArrayFile {
 public:
  explicit MatlabFile(const std::filesystem::path& path)
      : file_(nullptr, Mat_Close), bytes_(file_size(path)) {
    matio_fault().clear();
    Mat_LogInitFunc("credence", [](int level, char* message) {
      if (level <= MATIO_LOG_LEVEL_CRITICAL && matio_fault().empty()) matio_fault() = message;
    });
    file_.reset(Mat_Open(path.c_str(), MAT_ACC_RDONLY));
    require(file_ != nullptr, "the MATLAB file is damaged or cut short");
    while (Variable variable{Mat_VarReadNextInfo(file_.get()), Mat_VarFree}) {
      if (variable->name != nullptr && variable->name[0] != '\0') add_variable(variable->name, *variable, 0);
    }
    // matio cannot read MATLAB's objects, and says so; but the variables beside them are whole.
    if (arrays().empty()) require_no_matio_fault();
    matio_fault().clear();
  }

  [[nodiscard]] std::string_view container() const override { return "MATLAB"; }

 private:
  /// The way from a variable to an array within it: an index into each structure's or cell's members.
  struct Route {
    std::string variable;
    std::vector<std::size_t> members;
  };

  static std::span<matvar_t* const> members_of(const matvar_t& variable) {
    const bool holds_members = variable.class_type == MAT_C_STRUCT || variable.class_type == MAT_C_CELL;
    if (!holds_members || variable.data == nullptr) return {};
    return {static_cast<matvar_t* const*>(variable.data), variable.nbytes / sizeof(matvar_t*)};
  }

  /// Members are named as MATLAB writes them: `log.speed`, `runs(2).speed`, `runs{2}`.
  void add_variable(const std::string& name, matvar_t& variable, int depth) {
    if (depth == 0) route_ = {name};
    const std::span<matvar_t* const> members = members_of(variable);
    const std::size_t fields = variable.class_type == MAT_C_STRUCT ? Mat_VarGetNumberOfFields(&variable) : 1;
    if (members.empty() || fields == 0 || depth == kMatDepth || members.size() / fields > kMatElements) {
      add(name, describe(variable));
      routes_[name] = route_;
      return;
    }
    for (std::size_t i = 0; i < members.size(); ++i) {
      if (members[i] == nullptr) continue;
      std::string member = fmt::format("{}{{{}}}", name, i + 1);
      if (variable.class_type == MAT_C_STRUCT) {
        const char* field = Mat_VarGetStructFieldnames(&variable)[i % fields];
        const std::string element = members.size() == fields ? "" : fmt::format("({})", i / fields + 1);
        member = fmt::format("{}{}.{}", name, element, field == nullptr ? "" : field);
      }
      route_.members.push_back(i);
      add_variable(member, *members[i], depth + 1);
      route_.members.pop_back();
    }
  }

  ArrayInfo describe(const matvar_t& variable) {
    const matio_classes kind = variable.class_type;
    if (kind == MAT_C_OBJECT || kind == MAT_C_OPAQUE || kind == MAT_C_EMPTY)
      return {.problem = "it is empty or an object, such as a table or a timeseries; save its arrays"};
    if (kind < MAT_C_DOUBLE || kind > MAT_C_UINT64 || variable.isComplex != 0 || variable.dims == nullptr)
      return {.problem = "it is not a full array of real numbers"};
    ArrayInfo array{.shape = {variable.dims, variable.dims + std::max(variable.rank, 0)},
                    .whole_numbers = kind >= MAT_C_INT8};
    array.check_size();
    // A value takes a byte or more, before it is deflated.
    if (array.problem.empty() && array.rows() * array.width() > kDeflateRatio * bytes_)
      array.problem = "its header promises more values than the file can hold";
    if (!array.problem.empty()) oversized_.insert(route_.variable);
    return array;
  }

  [[nodiscard]] Values read_values(const std::string& name) const override {
    const Route& route = routes_.at(name);
    if (!loaded_ || loaded_->name != route.variable) {
      // matio reads a structure whole.
      require(!oversized_.contains(route.variable), "{} holds an array that is past the limit, or damaged",
              excerpt(route.variable));
      loaded_.reset(Mat_VarRead(file_.get(), route.variable.c_str()));
    }
    const matvar_t* array = loaded_.get();
    for (const std::size_t member : route.members)
      array = array != nullptr && member < members_of(*array).size() ? members_of(*array)[member] : nullptr;
    Values values = array == nullptr ? Values() : values_of(*array);
    if (route.members.empty()) loaded_.reset();
    const bool is_whole = values.size() == info(name).rows() * info(name).width();
    if (route.members.empty() || !is_whole) require_no_matio_fault();
    require(is_whole, "array {} is damaged", excerpt(name));
    return to_row_major(std::move(values), info(name).shape);
  }

  std::scoped_lock<std::mutex> lock_{matio_mutex()};
  std::unique_ptr<mat_t, int (*)(mat_t*)> file_;
  std::size_t bytes_;
  std::set<std::string> oversized_;
  Route route_;
  std::map<std::string, Route> routes_;
  mutable Variable loaded_{nullptr,
                           Mat_VarFree};  // the last structure, whose other members may be wanted next
};

}  // namespace

int matlab_version(const std::filesystem::path& path) {
  std::array<char, kMatHeaderBytes> bytes{};
  std::ifstream(path, std::ios::binary).read(bytes.data(), bytes.size());
  const std::string_view header(bytes.data(), bytes.size());
  // The header's text is free. It ends in the version and the mark of the byte order.
  using namespace std::string_view_literals;
  if (header.ends_with("\0\2IM"sv) || header.ends_with("\2\0MI"sv)) return 7;
  if (header.ends_with("\0\1IM"sv) || header.ends_with("\1\0MI"sv)) {
    require_whole_elements(path, header.ends_with("MI"));
    return 5;
  }
  require(!header.starts_with("MATLAB 5.0 MAT-file") && !header.starts_with("MATLAB 7.3 MAT-file"),
          "the MATLAB file is cut short, in its header");
  // Version 4, which dSPACE and Dymola still write, has no header but its name.
  return path.extension() == ".mat" && header.substr(0, 4).find('\0') != std::string_view::npos ? 4 : 0;
}

std::unique_ptr<ArrayFile> open_matlab(const std::filesystem::path& path) {
  const int version = matlab_version(path);
  return version == 4 || version == 5 ? std::make_unique<MatlabFile>(path) : nullptr;
}

}  // namespace credence::io::detail
