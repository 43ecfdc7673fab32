#pragma once

#include <fmt/ranges.h>

#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "host/cli/values.hpp"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace credence::cli {

/// Declares the arguments of one command. Parsing stores into the targets, so they must outlive it.
/// CLI11 compiles slowly, and stays behind this class.
class Flags {
 public:
  using Store = std::function<void(const std::string&)>;

  explicit Flags(CLI::App& command) : command_(command) {}

  /// The heading in the help of the options that follow.
  void group(std::string title) { group_ = std::move(title); }

  /// `name` is "--long", or "-s,--long". `value` stands for its value in the help.
  template <typename Value>
  void option(const std::string& name, const std::string& value, Value& target, const std::string& help) {
    add(name, value, storing(name, target), help);
  }

  /// An option, or with a name such as "MODEL" a positional argument, that must be given.
  template <typename Value>
  void required(const std::string& name, const std::string& value, Value& target, const std::string& help) {
    make_required(add(name, value, storing(name, target), help));
  }

  /// An option whose values are those of an enum.
  template <typename Enum>
  void choice(const std::string& name, std::optional<Enum>& target, const std::string& help) {
    option(name, fmt::format("{}", fmt::join(detail::names_of(Enum{}), "|")), target, help);
  }

  /// An option with a syntax of its own.
  void custom(const std::string& name, const std::string& value, Store store, const std::string& help) {
    add(name, value, std::move(store), help);
  }

  /// A list, which grows each time that the option is given.
  void repeated(const std::string& name, const std::string& value, std::vector<std::string>& target,
                const std::string& help);

  /// A flag without a value.
  void toggle(const std::string& name, std::function<void()> on_given, const std::string& help);
  void toggle(const std::string& name, bool& target, const std::string& help) {
    toggle(
        name, [&target] { target = true; }, help);
  }

  /// The positional DATA: one file or more.
  void data(std::vector<std::filesystem::path>& target);

  /// Leaves an option out of the help. It is still parsed, so that a command can say why it is refused.
  void hide(const std::string& name);

  /// Accepts every other argument, --help too, and stores none.
  void take_anything();

 private:
  template <typename Value>
  static Store storing(const std::string& name, Value& target) {
    return [flag = name.substr(name.find(',') + 1), &target](const std::string& text) {
      parse_value(flag, text, target);
    };
  }

  CLI::Option& add(const std::string& name, const std::string& value, Store store, const std::string& help);
  static void make_required(CLI::Option& option);

  CLI::App& command_;
  std::string group_ = "Options";
};

}  // namespace credence::cli
