#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

// The safetensors container of a model file. It knows nothing of what the tensors mean.
namespace credence::detail {

/// The format version that this release writes, and the newest that it reads.
inline constexpr int kFormatVersion = 3;

struct Tensor {
  std::vector<std::size_t> shape;
  std::variant<std::vector<float>, std::vector<double>> values;

  bool operator==(const Tensor&) const = default;
};

struct Archive {
  std::map<std::string, Tensor> tensors;
  /// Without the container's own keys: `format`, `format_version` and `checksum`.
  std::map<std::string, std::string> metadata;

  bool operator==(const Archive&) const = default;
};

/// The same archive always gives the same bytes. The checksum covers the header and the data.
std::string encode_archive(const Archive& archive);

/// Throws InputError for bytes that are cut short, altered, not a Credence model or of a newer format
/// version.
Archive decode_archive(std::string_view bytes);

}  // namespace credence::detail
