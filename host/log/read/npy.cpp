#include "host/log/read/npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "host/log/checks/text.hpp"

namespace credence::io::detail {

namespace {

constexpr std::size_t kNpyHeaderLimit = 1 << 16;  // bytes
constexpr std::size_t kNpyAxes = 64;              // NumPy's own limit

template <typename Item>
double decode_item(const char* bytes) {
  Item item;
  std::memcpy(&item, bytes, sizeof item);
  return static_cast<double>(item);
}

/// IEEE 754 binary16: a sign, 5 bits of exponent with a bias of 15, and 10 bits of fraction.
double decode_half(const char* bytes) {
  const auto bits = static_cast<int>(decode_item<std::uint16_t>(bytes));
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  const double sign = bits >> 15 != 0 ? -1 : 1;
  if (exponent == 31) return fraction == 0 ? sign * INFINITY : NAN;
  return sign * (exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25));
}

struct ItemType {
  std::string_view code;  ///< the kind, and the size in bytes
  double (*decode)(const char*);
};

constexpr std::array<ItemType, 12> kItemTypes{{{"f2", decode_half},
                                               {"f4", decode_item<float>},
                                               {"f8", decode_item<double>},
                                               {"b1", decode_item<std::uint8_t>},
                                               {"i1", decode_item<std::int8_t>},
                                               {"i2", decode_item<std::int16_t>},
                                               {"i4", decode_item<std::int32_t>},
                                               {"i8", decode_item<std::int64_t>},
                                               {"u1", decode_item<std::uint8_t>},
                                               {"u2", decode_item<std::uint16_t>},
                                               {"u4", decode_item<std::uint32_t>},
                                               {"u8", decode_item<std::uint64_t>}}};

std::string_view past_any(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

/// The header is a Python dictionary with three fixed keys. Gives the text from the start of a key's value.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t place = header.find(key);
  require(place != std::string_view::npos, "its header has no {}", key);
  return past_any(header.substr(place + key.size()), "'\": ");
}

std::vector<std::size_t> parse_shape(std::string_view text) {
  require(text.starts_with('('), "its shape is not a tuple");
  std::vector<std::size_t> shape;
  for (text = past_any(text, "( "); !text.starts_with(')');
       text = past_any(text, "L, ")) {  // Python 2 wrote 3L
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    require(error == std::errc() && shape.size() <= kNpyAxes, "its shape is not a tuple of sizes");
    text.remove_prefix(end - text.data());
  }
  return shape;
}

}  // namespace

NpyArray::NpyArray(ByteSource source, std::size_t size) : source_(std::move(source)) {
  try {
    read_header(size);
  } catch (const InputError& error) {
    info_.problem = error.what();
  }
}

void NpyArray::read_header(std::size_t size) {
  std::array<char, 8> magic{};
  source_(magic.data(), magic.size());
  require(std::string_view(magic.data(), 6) == "\x93NUMPY", "it is not in NumPy's format");
  require(magic[6] >= 1 && magic[6] <= 3, "it has version {} of NumPy's format", static_cast<int>(magic[6]));
  const std::size_t length_bytes = magic[6] == 1 ? 2 : 4;
  std::uint32_t length = 0;
  source_(reinterpret_cast<char*>(&length), length_bytes);
  require(length <= kNpyHeaderLimit, "its header is past the limit of {} bytes", kNpyHeaderLimit);
  std::string header(length, ' ');
  source_(header.data(), length);

  const std::string_view descr = value_of(header, "descr");
  read_type(descr.substr(0, descr.find_first_of("'\"")));
  column_major_ = value_of(header, "fortran_order").starts_with("True");
  info_.shape = parse_shape(value_of(header, "shape"));
  info_.check_size();
  if (!info_.problem.empty()) return;
  const std::size_t promised =
      magic.size() + length_bytes + length + info_.rows() * info_.width() * item_bytes_;
  require(promised == size, "its header promises {} bytes, and it holds {}", promised, size);
}

void NpyArray::read_type(std::string_view descr) {
  require(!descr.starts_with("|O"), "it holds pickled objects, which are never loaded");
  require(!descr.starts_with('['), "it holds records, not numbers");
  const auto* type = std::ranges::find(kItemTypes, past_any(descr, "<>|="), &ItemType::code);
  require(type != kItemTypes.end(), "its type is {}, not a real number", excerpt(descr));
  decode_ = type->decode;
  item_bytes_ = type->code[1] - '0';
  big_endian_ = descr.starts_with('>');
  info_.whole_numbers = type->code[0] != 'f';
}

Values NpyArray::read_values() const {
  Values values;
  std::vector<char> block(1 << 16);
  for (std::size_t left = info_.rows() * info_.width() * item_bytes_; left > 0; left -= block.size()) {
    block.resize(std::min(block.size(), left));
    source_(block.data(), block.size());
    for (char* item = block.data(); item != block.data() + block.size(); item += item_bytes_) {
      if (big_endian_) std::reverse(item, item + item_bytes_);
      values.push_back(decode_(item));
    }
  }
  if (column_major_) return to_row_major(std::move(values), info_.shape);
  return values;
}

}  // namespace credence::io::detail
