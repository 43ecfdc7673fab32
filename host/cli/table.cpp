#include "host/cli/table.hpp"

#include <array>
#include <charconv>

#include "host/base/file/whole_file.hpp"

namespace credence::cli {

namespace {

std::string header_cell(std::string name) {
  // A leading apostrophe is how spreadsheets mark a cell as text.
  if (name.find_first_of("=+-@\t\r") == 0) name.insert(0, "'");
  if (name.find_first_of(",;\t\"\r\n") == std::string::npos) return name;
  std::string quoted = "\"";
  for (const char letter : name) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

Json to_arrays(const Table& table) {
  Json arrays = Json::object();
  for (std::size_t column = 0; column < table.names.size(); ++column) {
    Json& array = arrays[table.names[column]] = Json::array();
    for (std::size_t i = column; i < table.values.size(); i += table.names.size()) {
      array.push_back(table.values[i]);
    }
  }
  return arrays;
}

}  // namespace

std::string to_csv(const Table& table) {
  const auto separator = [&](std::size_t i) { return (i + 1) % table.names.size() == 0 ? '\n' : ','; };
  std::string csv;
  for (std::size_t i = 0; i < table.names.size(); ++i) csv += header_cell(table.names[i]) + separator(i);
  std::array<char, 32> digits{};
  for (std::size_t i = 0; i < table.values.size(); ++i) {
    csv.append(digits.data(),
               std::to_chars(digits.data(), digits.data() + digits.size(), table.values[i]).ptr);
    csv += separator(i);
  }
  return csv;
}

Result deliver(const Table& table, const std::optional<std::filesystem::path>& output, bool json) {
  Result result{.json = {{"rows", table.values.size() / table.names.size()}}};
  if (output) {
    detail::write_file(*output, to_csv(table));
    result.json["output"] = output->string();
  } else if (json) {
    result.json["columns"] = to_arrays(table);
  } else {
    result.text = to_csv(table);
  }
  return result;
}

}  // namespace credence::cli
