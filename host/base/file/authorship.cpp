#include "host/base/file/authorship.hpp"

#include <sys/xattr.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cassert>

#include "host/base/file/archive.hpp"
#include "host/base/file/whole_file.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

namespace {

constexpr std::size_t kSealDigits = 8;
constexpr std::string_view kSealWords = kBlankSeal.substr(0, kBlankSeal.size() - kSealDigits);
constexpr const char* kStampAttribute = "user.credence.checksums";
/// An attribute outlives a copy over its file, so earlier outputs are remembered, in case one is put back.
constexpr std::size_t kStampsKept = 8;

std::string stamps_of(const std::filesystem::path& path) {
  std::array<char, kStampsKept * kSealDigits> text{};
  const ssize_t size = getxattr(path.c_str(), kStampAttribute, text.data(), text.size());
  return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

bool has_archive_header(std::string_view bytes) {
  return bytes.size() > sizeof(std::uint64_t) && bytes.substr(sizeof(std::uint64_t)).starts_with("{\"") &&
         bytes.find(R"("format":"credence")") != std::string_view::npos;
}

bool is_sound_archive(std::string_view bytes) try {
  decode_archive(bytes);
  return true;
} catch (const InputError&) {
  return false;
}

/// What `predict` or `rollout` writes: its own header, and nothing else but numbers.
bool is_own_table(std::string_view bytes) {
  const std::string_view header = bytes.substr(0, bytes.find_first_of("\r\n"));
  std::size_t cells = 1, predicted = 0, fans = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < header.size(); ++at) {
    quoted = quoted != (header[at] == '"');
    cells += header[at] == ',' && !quoted ? 1 : 0;
    predicted += header.substr(at).starts_with("_noise_sd") ? 1 : 0;
    fans += header.substr(at).starts_with("_q95") ? 1 : 0;
  }
  // Each output has three columns in the one, and seven in the other.
  return (cells == 3 * predicted ||
          (header.starts_with("start,step,") && fans > 0 && cells == 2 + 7 * fans)) &&
         bytes.find_first_not_of("0123456789.,e+-naif\r\n", header.size()) == std::string_view::npos;
}

/// C, a page or ONNX that names Credence as its maker, without a seal.
bool is_signed(std::string_view bytes) {
  return bytes.starts_with("/* Written by Credence ") ||
         bytes.starts_with(
             "\x08\x07\x12\x08"
             "credence") ||
         (bytes.starts_with("<!DOCTYPE html>") &&
          bytes.find(" · Credence report</title>") != std::string_view::npos);
}

bool is_unchanged_output(const std::filesystem::path& path, std::string bytes) {
  if (const std::size_t seal = bytes.find(kSealWords); seal != std::string::npos) {
    const std::string stated = bytes.substr(seal + kSealWords.size(), kSealDigits);
    return checksum_of_text(bytes.replace(seal, kBlankSeal.size(), kBlankSeal)) == stated;
  }
  const std::string stamps = stamps_of(path);
  if (!stamps.empty()) return stamps.find(checksum_of_text(bytes)) != std::string::npos;
  return is_own_table(bytes) || is_signed(bytes);
}

}  // namespace

std::string checksum_of_text(std::string_view bytes) {
  uLong crc = 0;
  while (!bytes.empty()) {
    const std::size_t length = std::min(bytes.find('\r'), bytes.size());
    crc = crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), length);
    bytes.remove_prefix(std::min(length + 1, bytes.size()));
  }
  return fmt::format("{:08x}", crc);
}

std::string sealed(std::string bytes) {
  const std::size_t seal = bytes.find(kBlankSeal);
  assert(seal != std::string::npos);
  bytes.replace(seal + kSealWords.size(), kSealDigits, checksum_of_text(bytes));
  return bytes;
}

void require_replaceable(const std::filesystem::path& old, std::string_view bytes, std::string_view listed) {
  const std::string held = read_file(old);
  if (held.empty() || held == bytes || (!listed.empty() && checksum_of_text(held) == listed)) return;
  const bool is_model = has_archive_header(held);
  require(is_model ? is_sound_archive(held) : is_unchanged_output(old, held),
          "{} would be replaced, and Credence did not write it, or it has been changed since: move it, or "
          "choose another name",
          old.string());
  require(!is_model || bytes.empty() || has_archive_header(bytes),
          "{} is a model, which only a model may replace: choose another name", old.string());
}

// Where the file system has no such attributes, a table is known by its form alone.
void stamp(int descriptor, const std::filesystem::path& old, std::string_view bytes) {
  if (has_archive_header(bytes)) return;
  const std::string stamps = (checksum_of_text(bytes) + stamps_of(old)).substr(0, kStampsKept * kSealDigits);
  fsetxattr(descriptor, kStampAttribute, stamps.data(), stamps.size(), 0);
}

}  // namespace credence::detail
