#pragma once

#include <credence/log.hpp>

#include <cstdint>
#include <span>
#include <string_view>

namespace credence::detail {

/// Tells the data of a stopped run from any other. It is a CRC-32, and model files hold its value.
class Fingerprint {
 public:
  /// Every NaN counts alike.
  Fingerprint& add(std::span<const double> values);
  Fingerprint& add(std::string_view text);
  [[nodiscard]] std::uint32_t value() const { return sum_; }

 private:
  std::uint32_t sum_ = 0;
};

/// Of the values and the episodes, but not the names.
std::uint32_t fingerprint_of(const ReplayBuffer& data);
/// Of the observations, the actions, the clock and the episodes.
std::uint32_t fingerprint_of(const Log& log);

}  // namespace credence::detail
