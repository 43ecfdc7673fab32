#include "host/cli/flags.hpp"

#include <CLI/CLI.hpp>

namespace credence::cli {

CLI::Option& Flags::add(const std::string& name, const std::string& value, Store store,
                        const std::string& help) {
  CLI::callback_t store_each = [store = std::move(store)](const CLI::results_t& texts) {
    for (const std::string& text : texts) store(text);
    return true;
  };
  return *command_.add_option(name, std::move(store_each), help)->type_name(value)->group(group_);
}

void Flags::make_required(CLI::Option& option) { option.required(); }

void Flags::repeated(const std::string& name, const std::string& value, std::vector<std::string>& target,
                     const std::string& help) {
  const auto store = [name, &target](const std::string& text) {
    std::vector<std::string> entries;
    parse_value(name, text, entries);
    target.insert(target.end(), entries.begin(), entries.end());
  };
  add(name, value, store, help).take_all();
}

void Flags::toggle(const std::string& name, std::function<void()> on_given, const std::string& help) {
  command_.add_flag_callback(name, std::move(on_given), help)->group(group_);
}

void Flags::data(std::vector<std::filesystem::path>& target) {
  const auto store = [&target](const std::string& text) { parse_value("DATA", text, target.emplace_back()); };
  add("DATA", "", store, "Logs: tables, or MATLAB, npz, HDF5 and other files")
      .expected(1, -1)
      ->allow_extra_args()
      ->required();
}

void Flags::hide(const std::string& name) { command_.get_option(name)->group(""); }

void Flags::take_anything() { command_.allow_extras()->set_help_flag(); }

}  // namespace credence::cli
