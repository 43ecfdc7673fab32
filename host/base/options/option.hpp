#pragma once

#include <algorithm>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace credence::detail {

/// The values that a number may take, with both ends.
struct Range {
  static constexpr double kUnbounded = std::numeric_limits<double>::max();

  double least = 0;
  double most = kUnbounded;
};

/// Where an option is offered, besides C++ and the model file.
enum class Audience {
  everyone,
  columns,    ///< on the command line it is a column flag, which `inspect` takes too
  computing,  ///< on the command line it is one of the flags that every command which computes has
  library,    ///< it has no flag and no keyword of its own
};

/// What the command line, Python, its stub and the model file need to know of an option.
template <typename Member>
struct OptionDetails {
  /// The keyword in Python and the key in the model file. The flag has dashes for its underscores, and that
  /// of a bool that is true by default begins with `--no-`.
  const char* name = "";
  const char* key = name;  ///< in the model file, where a released format has another
  std::string_view value;  ///< stands for the value in the help; an enum lists its names
  std::string_view help;
  Member fallback{};  ///< for an optional member whose default depends on nothing else
  std::optional<Range> range;
  bool positive = false;   ///< it must be above 0, and finite
  bool automatic = false;  ///< `auto` asks for it to be chosen on held-out rows
  bool none = false;       ///< on the command line, `none` stands for 0 or an empty list
  bool carried = true;     ///< a fit that goes on from a saved model keeps that model's value
  Audience audience = Audience::everyone;
};

inline std::string flag_of(std::string name) {
  std::ranges::replace(name, '_', '-');
  return "--" + name;
}

template <typename Options, typename Member>
struct Option : OptionDetails<Member> {
  using Type = Member;
  Member Options::*member;
};

template <typename Options, typename Member>
Option<Options, Member> option(Member Options::*member, std::type_identity_t<OptionDetails<Member>> details) {
  return {std::move(details), member};
}

template <typename Member>
inline constexpr bool kIsOptional = false;
template <typename Value>
inline constexpr bool kIsOptional<std::optional<Value>> = true;

/// The type of a member's value, whether or not the member is optional.
template <typename Member>
using ValueOf = typename std::conditional_t<kIsOptional<Member>, Member, std::optional<Member>>::value_type;

}  // namespace credence::detail
