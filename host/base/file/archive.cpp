#include "host/base/file/archive.hpp"

#include <zlib.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>
#include <cassert>
#include <charconv>
#include <cstdint>
#include <cstring>

#include "kernels/common/require.hpp"

namespace credence::detail {

namespace {

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

using Json = nlohmann::json;

constexpr std::string_view kFormatName = "credence";
constexpr std::string_view kMetadataKey = "__metadata__";
constexpr std::string_view kChecksumKey = R"("checksum":")";
constexpr std::size_t kChecksumDigits = 8;
constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
constexpr std::size_t kHeaderLimit = 100'000'000;  // bytes; safetensors' own

std::size_t checksum_place(std::string_view bytes) {
  const std::size_t key = bytes.find(kChecksumKey);
  require(key != std::string_view::npos && key + kChecksumKey.size() + kChecksumDigits <= bytes.size(),
          "the model has been altered: its checksum is missing");
  return key + kChecksumKey.size();
}

/// CRC-32 of every byte but the checksum's own digits.
std::string checksum_of(std::string_view bytes) {
  const std::size_t place = checksum_place(bytes);
  uLong crc = 0;
  for (const std::string_view part : {bytes.substr(0, place), bytes.substr(place + kChecksumDigits)}) {
    crc = crc32_z(crc, reinterpret_cast<const Bytef*>(part.data()), part.size());
  }
  return fmt::format("{:08x}", crc);
}

/// Appends the tensors of one type to `data`, and describes them in `header`.
template <typename Value>
void encode_tensors(const Archive& archive, std::string_view dtype, Json& header, std::string& data) {
  for (const auto& [name, tensor] : archive.tensors) {
    const auto* values = std::get_if<std::vector<Value>>(&tensor.values);
    if (values == nullptr) continue;
    assert(!header.contains(name));
    const std::size_t begin = data.size();
    data.append(reinterpret_cast<const char*>(values->data()), values->size() * sizeof(Value));
    header[name] = {{"dtype", dtype}, {"shape", tensor.shape}, {"data_offsets", {begin, data.size()}}};
  }
}

std::string_view header_text(std::string_view bytes) {
  require(!bytes.empty(), "the model file is empty");
  require(bytes.size() > kLengthBytes, "the model file is cut short, or is not a Credence model");
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), kLengthBytes);
  require(length <= kHeaderLimit && bytes[kLengthBytes] == '{',
          "this is not a Credence model: it is not a safetensors file");
  require(length <= bytes.size() - kLengthBytes, "the model file is cut short: it ends within its header");
  return bytes.substr(kLengthBytes, length);
}

std::string take_key(std::map<std::string, std::string>& metadata, const std::string& key) {
  const auto entry = metadata.extract(key);
  return entry.empty() ? "" : entry.mapped();
}

void check_version(const std::string& text) {
  int version = 0;
  const char* end = text.data() + text.size();
  require(std::from_chars(text.data(), end, version).ptr == end && version >= 1,
          "the model has been altered: its format version is '{}'", text);
  require(version <= kFormatVersion,
          "the model has format version {}, and this release reads up to version {}: use a newer Credence",
          version, kFormatVersion);
}

std::vector<std::size_t> sizes_of(const Json& list) {
  require(list.is_array() && std::ranges::all_of(list, &Json::is_number_unsigned),
          "the model has been altered: a shape or an offset is not a list of sizes");
  return list.get<std::vector<std::size_t>>();
}

/// Where a tensor lies in the data, in bytes.
struct Extent {
  std::size_t begin;
  std::size_t end;
  std::string name;
};

/// Tensors must fill the data with no gap or overlap, so a file cannot ask for more memory than its size.
std::vector<Extent> checked_extents(const Json& header, std::size_t data_size) {
  std::vector<Extent> extents;
  for (const auto& [name, entry] : header.items()) {
    if (name == kMetadataKey) continue;
    const std::vector<std::size_t> offsets = sizes_of(entry.at("data_offsets"));
    require(offsets.size() == 2 && offsets[0] <= offsets[1],
            "the model has been altered: tensor '{}' has bad offsets", name);
    extents.push_back({offsets[0], offsets[1], name});
  }
  std::ranges::sort(extents, {}, [](const Extent& extent) { return std::pair(extent.begin, extent.end); });
  std::size_t end = 0;
  for (const Extent& extent : extents) {
    require(extent.begin == end, "the model has been altered: tensor '{}' has bad offsets", extent.name);
    end = extent.end;
  }
  require(end == data_size, "the model file is {}: its header promises {} bytes of data, and it holds {}",
          end > data_size ? "cut short" : "altered", end, data_size);
  return extents;
}

template <typename Value>
Tensor decode_tensor(const std::string& name, const Json& entry, std::string_view data) {
  std::vector<std::size_t> shape = sizes_of(entry.at("shape"));
  std::size_t size = sizeof(Value);
  bool overflowed = false;
  for (const std::size_t length : shape) overflowed |= __builtin_mul_overflow(size, length, &size);
  require(!overflowed && size == data.size(),
          "the model has been altered: the shape of tensor '{}' does not match its {} bytes", name,
          data.size());
  std::vector<Value> values(size / sizeof(Value));
  std::ranges::copy(data, reinterpret_cast<char*>(values.data()));
  return {std::move(shape), std::move(values)};
}

}  // namespace

std::string encode_archive(const Archive& archive) try {
  Json header;
  Json& metadata = header[kMetadataKey] = archive.metadata;
  metadata["format"] = kFormatName;
  metadata["format_version"] = std::to_string(kFormatVersion);
  metadata["checksum"] = std::string(kChecksumDigits, '0');

  // The wider type first, after a padded header, leaves every tensor aligned for readers that map the file.
  std::string data;
  encode_tensors<double>(archive, "F64", header, data);
  encode_tensors<float>(archive, "F32", header, data);
  std::string text = header.dump();
  while (text.size() % sizeof(double) != 0) text += ' ';

  const std::uint64_t length = text.size();
  std::string bytes = std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + text + data;
  bytes.replace(checksum_place(bytes), kChecksumDigits, checksum_of(bytes));
  return bytes;
} catch (const Json::type_error& error) {
  throw InputError(fmt::format("a name in the model is not UTF-8 text: {}", error.what()));
}

Archive decode_archive(std::string_view bytes) try {
  const std::string_view text = header_text(bytes);
  const std::string_view data = bytes.substr(kLengthBytes + text.size());
  const Json header = Json::parse(text);

  Archive archive;
  if (header.contains(kMetadataKey)) header.at(kMetadataKey).get_to(archive.metadata);
  require(take_key(archive.metadata, "format") == kFormatName,
          "this is a safetensors file, but not a Credence model");
  // Before the checksum, which a newer version may compute in another way.
  check_version(take_key(archive.metadata, "format_version"));
  const std::vector<Extent> extents = checked_extents(header, data.size());
  require(take_key(archive.metadata, "checksum") == checksum_of(bytes),
          "the model has been altered: its checksum does not match its contents");

  for (const auto& [begin, end, name] : extents) {
    const Json& entry = header.at(name);
    const auto dtype = entry.at("dtype").get<std::string>();
    require(dtype == "F32" || dtype == "F64", "tensor '{}' is {}; it must be F32 or F64", name, dtype);
    const auto decode = dtype == "F32" ? decode_tensor<float> : decode_tensor<double>;
    archive.tensors[name] = decode(name, entry, data.substr(begin, end - begin));
  }
  return archive;
} catch (const Json::exception& error) {
  throw InputError(fmt::format("the model has been altered: its header cannot be read ({})", error.what()));
}

}  // namespace credence::detail
