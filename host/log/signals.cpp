#include "host/log/signals.hpp"

#include "host/log/columns.hpp"

namespace credence::detail {

void unwrap_counters(Log& log) {
  for (std::size_t j = 0; j < log.obs.size() && repairs(log.columns, "counter"); ++j) {
    const auto counter = log.columns.counters.find(log.columns.obs[j]);
    if (counter == log.columns.counters.end()) continue;
    for (const Log::Episode episode : log.episodes) {
      double last = NAN;
      for (std::size_t row = episode.begin; row < episode.end; ++row) {
        double& count = log.obs[j][row];
        if (is_present(count))
          last = count = is_present(last) ? nearest_count(count, last, counter->second) : count;
      }
    }
  }
}

}  // namespace credence::detail
