#include "host/cli/option_flags.hpp"

#include <credence/identify.hpp>

#include <fmt/ranges.h>

#include <algorithm>

#include "host/base/options/json.hpp"
#include "host/base/options/table.hpp"

namespace credence::cli {

namespace {

template <typename Options, typename Member>
void set_option(std::string_view flag, std::string_view text, Options& options, Member Options::*member) {
  parse_value(flag, text, options.*member);
}

void set_option(std::string_view flag, std::string_view text, ModelOptions& model,
                std::optional<Noise> ModelOptions::*noise) {
  if (to_number<double>(text)) {
    model.*noise = Noise::known;
    parse_value(flag, text, model.noise_scale);
    return;
  }
  require(text == detail::name_of(Noise::constant) || text == detail::name_of(Noise::per_input),
          "{} is '{}'; it must be constant, per-input or a number", flag, text);
  parse_value(flag, text, model.*noise);
}

template <typename Member>
std::string value_in_help(const detail::OptionDetails<Member>& row) {
  using Value = detail::ValueOf<Member>;
  if constexpr (std::is_enum_v<Value>) {
    if (row.value.empty()) return fmt::format("{}", fmt::join(detail::names_of(Value{}), "|"));
  }
  return std::string(row.value);
}

template <typename Member>
std::string help_with_default(const detail::OptionDetails<Member>& row) {
  if constexpr (detail::kIsOptional<Member>) {
    if (row.fallback) {
      if constexpr (std::is_enum_v<detail::ValueOf<Member>>) {
        return fmt::format("{} (default: {})", row.help, detail::name_of(*row.fallback));
      } else {
        return fmt::format("{} (default: {})", row.help, *row.fallback);
      }
    }
  }
  return std::string(row.help);
}

}  // namespace

template <typename Options>
void OptionFlags<Options>::declare(Flags& flags, detail::Audience audience) {
  const Options defaults;
  detail::for_each_option(defaults, [&]<typename Member>(const detail::Option<Options, Member>& row) {
    if (row.audience != audience) return;
    if constexpr (std::is_same_v<Member, bool>) {
      const bool value = !(defaults.*row.member);
      const Given given{detail::flag_of((value ? "" : "no_") + std::string(row.name)),
                        [=](Options& options) { options.*row.member = value; }};
      flags.toggle(
          given.flag, [this, given] { given_.push_back(given); }, std::string(row.help));
    } else {
      const auto store = [this, row, flag = detail::flag_of(row.name)](const std::string& text) {
        if (row.automatic && text == "auto") return given_.push_back({flag, {}});
        require(!row.none || !text.empty(), "{} is empty; it must be {}", flag, row.value);
        given_.push_back({flag, [=](Options& options) {
                            if (row.none && text == "none")
                              return void(options.*row.member = detail::ValueOf<Member>{});
                            set_option(flag, text, options, row.member);
                          }});
        (void)over({});  // a bad value is refused at once
      };
      flags.custom(detail::flag_of(row.name), value_in_help(row), store, help_with_default(row));
    }
  });
}

template <typename Options>
Options OptionFlags<Options>::over(Options base) const {
  for (const Given& given : given_) {
    if (given.set) given.set(base);
  }
  return base;
}

template <typename Options>
bool OptionFlags<Options>::is_automatic(std::string_view flag) const {
  return std::ranges::any_of(given_, [&](const Given& given) { return given.flag == flag && !given.set; });
}

template <typename Options>
void OptionFlags<Options>::require_same(Options saved, std::string_view source) const {
  for (const Given& given : given_) {
    Options changed = saved;
    if (given.set) given.set(changed);
    require_saved(detail::to_value(changed) == detail::to_value(saved), given.flag, source);
  }
}

template class OptionFlags<ModelOptions>;
template class OptionFlags<TrainingOptions>;
template class OptionFlags<IdentifyOptions>;

}  // namespace credence::cli
