#include "host/base/file/archive.hpp"

#include <cstdint>

#include "tests/support/errors.hpp"

namespace credence::detail {
namespace {

Archive small_archive() {
  return {.tensors = {{"a", {{3}, std::vector<float>{1, 2, 3}}}, {"b", {{1, 2}, std::vector<double>{4, 5}}}},
          .metadata = {{"note", "größe \"checksum\":\"1\""}}};
}

std::string with_header(const std::string& header, std::string_view data) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length).append(header).append(data);
}

std::string replaced(std::string bytes, std::string_view old, std::string_view with) {
  return bytes.replace(bytes.find(old), old.size(), with);
}

TEST(Archive, ReadsBackWhatWasWritten) {
  EXPECT_EQ(decode_archive(encode_archive(small_archive())), small_archive());
}

// Python's safetensors opens these bytes, and its zlib.crc32 gives this checksum.
TEST(Archive, WritesTheDocumentedBytes) {
  const Archive archive{.tensors = {{"w", {{1}, std::vector<float>{1}}}}};
  const std::string header =
      R"({"__metadata__":{"checksum":"da71192e","format":"credence","format_version":"3"},)"
      R"("w":{"data_offsets":[0,4],"dtype":"F32","shape":[1]}}  )";
  EXPECT_EQ(encode_archive(archive), with_header(header, {"\0\0\x80\x3f", 4}));
}

TEST(Archive, RefusesEveryTruncationAndEveryFlippedBit) {
  const std::string bytes = encode_archive(small_archive());
  for (std::size_t place = 0; place < bytes.size(); ++place) {
    EXPECT_REFUSED(decode_archive(bytes.substr(0, place)), place == 0 ? "empty" : "cut short");
    for (int bit = 0; bit < 8; ++bit) {
      std::string altered = bytes;
      altered[place] ^= static_cast<char>(1 << bit);
      EXPECT_THROW(decode_archive(altered), InputError) << "byte " << place << ", bit " << bit;
    }
  }
}

TEST(Archive, NamesWhatIsWrong) {
  const std::string bytes = encode_archive(small_archive());
  EXPECT_REFUSED(decode_archive(replaced(bytes, R"(_version":"3")", R"(_version":"7")")), "format version 7");
  EXPECT_REFUSED(decode_archive(replaced(bytes, "note", "nota")), "checksum");
  EXPECT_REFUSED(decode_archive(bytes + "x"), "altered");
  EXPECT_REFUSED(decode_archive("time,position\n0,1\n"), "not a Credence model");
  EXPECT_REFUSED(decode_archive(with_header("{}", "")), "not a Credence model");
  EXPECT_REFUSED(encode_archive({.metadata = {{"column", "\xB0"}}}), "UTF-8");
}

TEST(Archive, DoesNotTrustOffsets) {
  const auto with_offsets = [](const std::string& offsets) {
    return with_header(
        R"({"__metadata__":{"format":"credence","format_version":"1"},"a":{"data_offsets":[0,4]},)"
        R"("b":{"data_offsets":)" +
            offsets + "}}",
        "12345678");
  };
  EXPECT_REFUSED(decode_archive(with_offsets("[4,18446744073709551615]")), "cut short");
  EXPECT_REFUSED(decode_archive(with_offsets("[0,8]")), "bad offsets");
  EXPECT_REFUSED(decode_archive(with_offsets("[8,4]")), "bad offsets");
  EXPECT_REFUSED(decode_archive(with_offsets("[-4,8]")), "not a list of sizes");
}

TEST(Archive, DoesNotTrustShapes) {
  // 4 bytes times 2^62 + 1 wraps round to 4.
  for (const std::size_t length : {std::size_t{2}, (std::size_t{1} << 62) + 1}) {
    const std::string bytes = encode_archive({.tensors = {{"a", {{length}, std::vector<float>{1}}}}});
    EXPECT_REFUSED(decode_archive(bytes), "the shape of tensor 'a'");
  }
}

}  // namespace
}  // namespace credence::detail
