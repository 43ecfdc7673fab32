#pragma once

#include <credence/options.hpp>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/base/options/option.hpp"
#include "host/cli/flags.hpp"

namespace credence::cli {

/// The flags of one table of options. It remembers those that were given, so that they can be laid over the
/// library's defaults or compared with a saved model's settings.
template <typename Options>
class OptionFlags {
 public:
  /// Declares the rows for that audience.
  void declare(Flags& flags, detail::Audience audience = detail::Audience::everyone);
  /// `base`, with the flags that were given in place of its own values.
  [[nodiscard]] Options over(Options base) const;
  /// Whether a flag, such as "--temperature", was given as `auto`.
  [[nodiscard]] bool is_automatic(std::string_view flag) const;
  /// Throws InputError for a flag that differs from the settings of the file `source`.
  void require_same(Options saved, std::string_view source) const;

 private:
  struct Given {
    std::string flag;
    std::function<void(Options&)> set;  ///< empty for `auto`
  };

  std::vector<Given> given_;
};

/// Throws InputError unless `flag` says what the file `source` does.
inline void require_saved(bool same, std::string_view flag, std::string_view source) {
  require(same, "{} differs from what {} was fitted with; leave it out to use that", flag, source);
}

/// The same, for a flag that may not have been given.
template <typename Given, typename Saved>
void require_saved(std::string_view flag, const std::optional<Given>& given, const Saved& saved,
                   std::string_view source) {
  require_saved(!given || *given == saved, flag, source);
}

}  // namespace credence::cli
