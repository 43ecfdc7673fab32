#include "host/cli/console.hpp"

#include <credence/error.hpp>

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "host/cli/ranks.hpp"

namespace credence::cli {

namespace {

std::vector<Warning> printed_warnings;

bool on_terminal() { return isatty(STDERR_FILENO) != 0; }

/// A failure is ignored: it is no reason to give up a fit.
void write_error(std::string_view text) {
  if (is_first_rank()) std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace

void write_output(std::string_view text) {
  if (!is_first_rank()) return;
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Error(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
  }
}

void say(std::string_view line) {
  write_error(fmt::format("{}{}\n", on_terminal() ? console::kWipe : "", line));
}

void warn(const Warning& warning) {
  printed_warnings.push_back(warning);
  say("warning: " + warning.message);
}

void warn(std::span<const Warning> warnings) {
  for (const Warning& warning : warnings) warn(warning);
}

std::span<const Warning> warnings_so_far() { return printed_warnings; }

std::string align(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    text += fmt::format("  {:<{}}", row[0], widths[0]);
    for (std::size_t i = 1; i < row.size(); ++i) text += fmt::format("  {:>{}}", row[i], widths[i]);
    text += '\n';
  }
  return text;
}

console::ProgressLine make_progress_line() { return {on_terminal(), write_error}; }

}  // namespace credence::cli
