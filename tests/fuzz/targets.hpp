#pragma once

#include <cstddef>
#include <string_view>

namespace credence::test {

/// The sets of columns with which a file of data may be read.
inline constexpr std::size_t kReadings = 8;

/// Gives any bytes to a parser: `table`, `labview`, `npz`, `archive` or `small`. True if it accepts them, and
/// false if it refuses them with an InputError. Any other exception is a fault.
bool fuzz(std::string_view target, std::string_view bytes, std::size_t reading);

}  // namespace credence::test
