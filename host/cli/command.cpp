#include "host/cli/command.hpp"

#include "host/cli/console.hpp"

namespace credence::cli {

Result Command::execute() {
  const std::size_t earlier = warnings_so_far().size();
  Result result = run();
  Json& list = result.json["warnings"] = Json::array();
  for (const auto& [kind, column, message] : warnings_so_far().subspan(earlier)) {
    list.push_back(
        {{"kind", kind}, {"column", column.empty() ? Json() : Json(column)}, {"message", message}});
  }
  return result;
}

}  // namespace credence::cli
