#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "host/base/console/progress_line.hpp"

// What every benchmark program needs: its flags, its data and a clock.
namespace credence::bench {

/// `--name value` flags, and `--name` switches. Without CLI11, which would double each benchmark's build
/// time.
class Flags {
 public:
  /// `defaults` lists every flag; a switch has the default "false".
  Flags(std::map<std::string, std::string> defaults, const std::vector<std::string>& arguments);

  [[nodiscard]] const std::string& text(const std::string& name) const { return values_.at(name); }
  [[nodiscard]] double number(const std::string& name) const { return std::stod(text(name)); }
  [[nodiscard]] int count(const std::string& name) const { return std::stoi(text(name)); }
  [[nodiscard]] bool is_set(const std::string& name) const { return text(name) != "false"; }
  /// A comma-separated value.
  [[nodiscard]] std::vector<std::string> list(const std::string& name) const;

 private:
  std::map<std::string, std::string> values_;
};

/// Runs `body` and gives its exit status: 2 after an InputError and 1 after any other exception, with the
/// message.
int run_program(int argc, char** argv, std::map<std::string, std::string> defaults,
                const std::function<int(const Flags&)>& body);

/// A file of the public data sets, which CREDENCE_DATA locates. Throws InputError if it is absent.
std::filesystem::path data_path(const std::filesystem::path& relative);

using console::Stopwatch;

}  // namespace credence::bench
