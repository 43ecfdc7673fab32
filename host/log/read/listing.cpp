#include "host/log/read/listing.hpp"

#include <algorithm>
#include <array>

#include "host/log/checks/text.hpp"
#include "host/log/read/layouts.hpp"

namespace credence::io::detail {

void SampleCounter::add(double time) {
  ++samples_;
  if (!is_present(time)) return;
  // A clock that runs backwards has started another run.
  if (time >= last_) {
    ++steps_;
    duration_ += time - last_;
  }
  last_ = time;
}

SignalSummary SampleCounter::summary(std::string name) const {
  return {.name = std::move(name),
          .samples = samples_,
          .rate = duration_ > 0 ? steps_ / duration_ : 0,
          .problem = samples_ == 0 ? "it has no numbers" : ""};
}

std::optional<std::size_t> guess_clock(const std::vector<std::string>& names) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"t", "time", "timestamp", "stamp", "datetime", "date", "tout", "secs", "seconds", "zeit"});
  constexpr std::string_view kPunctuation = "_%#([ ";
  for (std::size_t i = 0; i < names.size(); ++i) {
    std::string_view word = names[i];
    if (equal_ignoring_case(word, "X_Value")) return i;  // LabVIEW's
    if (word.find_first_of("([") == std::string_view::npos) word.remove_prefix(word.find_last_of("/.") + 1);
    word.remove_prefix(std::min(word.find_first_not_of(kPunctuation), word.size()));
    word = word.substr(0, word.find_first_of(kPunctuation));
    if (std::ranges::any_of(kWords, [&](std::string_view known) { return equal_ignoring_case(word, known); }))
      return i;
  }
  return std::nullopt;
}

Listing list_arrays(const ArrayFile& file, const std::string& time) {
  Listing listing{.format = std::string(file.container()),
                  .replay_buffer = !recognise_layout(file).library.empty()};
  std::vector<std::string> vectors;
  for (const auto& [name, array] : file.arrays()) {
    if (array.problem.empty() && array.is_vector()) vectors.push_back(name);
  }
  const std::optional<std::size_t> guess = guess_clock(vectors);
  listing.clock = !time.empty() ? time : guess ? vectors[*guess] : "";
  SampleCounter clock;
  for (const double now : listing.clock.empty() ? Values() : file.read(listing.clock)) clock.add(now);
  for (const auto& [name, array] : file.arrays()) {
    const std::size_t samples = array.is_vector() ? array.rows() * array.width() : array.rows();
    listing.signals.push_back({.name = printable(name),
                               .samples = array.problem.empty() ? samples : 0,
                               .width = array.is_vector() ? 1 : array.width(),
                               .rate = samples == clock.samples() ? clock.summary("").rate : 0,
                               .problem = array.problem});
  }
  return listing;
}

}  // namespace credence::io::detail
