#include "host/log/fingerprint.hpp"

#include <zlib.h>

#include <array>
#include <cmath>

#include "kernels/common/thread_pool.hpp"

namespace credence::detail {

Fingerprint& Fingerprint::add(std::span<const double> values) {
  std::vector<double> plain(values.begin(), values.end());
  for (double& value : plain) value = std::isnan(value) ? NAN : value;
  return add({reinterpret_cast<const char*>(plain.data()), plain.size() * sizeof(double)});
}

Fingerprint& Fingerprint::add(std::string_view text) {
  // A null pointer would make zlib start afresh.
  if (!text.empty()) sum_ = crc32_z(sum_, reinterpret_cast<const Bytef*>(text.data()), text.size());
  return *this;
}

std::uint32_t fingerprint_of(const ReplayBuffer& data) {
  constexpr std::size_t kValuesAtOnce = 1024;  // zlib is ten times slower on a row alone
  Fingerprint print;
  std::vector<double> values;
  for (std::size_t index = 0; index < data.size(); ++index) {
    const Row row = data[index];
    const std::array<double, 2> tail{row.dt, static_cast<double>(row.position)};
    for (const auto part : {row.obs, row.action, row.next_obs, row.targets, std::span<const double>(tail)})
      values.insert(values.end(), part.begin(), part.end());
    if (values.size() >= kValuesAtOnce) print.add(values), values.clear();
  }
  return print.add(values).value();
}

std::uint32_t fingerprint_of(const Log& log) {
  Fingerprint print;
  const auto add = [&](const Signal& signal) {
    stop_if_told();
    print.add(std::vector<double>(signal.begin(), signal.end()));
  };
  for (const Signal& signal : log.obs) add(signal);
  for (const Signal& signal : log.action) add(signal);
  add(log.time);
  for (const Log::Episode& episode : log.episodes) print.add(std::array{static_cast<double>(episode.end)});
  return print.value();
}

}  // namespace credence::detail
