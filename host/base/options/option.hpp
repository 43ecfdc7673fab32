#pragma once

#include <optional>
#include <string_view>
#include <type_traits>

namespace credence::detail {

/// The values that a number may take, with both ends.
struct Range {
  double least = 0;
  double most = 0;
};

/// Who may set an option, other than a C++ caller.
enum class Audience {
  everyone,
  columns,  ///< on the command line it is a column flag, which `inspect` takes too
  file,     ///< only the model file names it: users set it through another option
};

/// What the command line, Python, its stub and the model file need to know of an option.
template <typename Member>
struct OptionDetails {
  /// The keyword in Python and the key in the model file. The flag has dashes for its underscores, and that
  /// of a bool that is true by default begins with `--no-`.
  const char* name = "";
  std::string_view value;  ///< stands for the value in the help; an enum lists its names
  std::string_view help;
  Member fallback{};  ///< for an optional member whose default depends on nothing else
  std::optional<Range> range;
  bool positive = false;   ///< it must be above 0, and finite
  bool automatic = false;  ///< `auto` asks for it to be chosen on held-out rows
  bool carried = true;     ///< a fit that goes on from a saved model keeps that model's value
  Audience audience = Audience::everyone;
};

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
