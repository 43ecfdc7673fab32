#include "python/module/frames.hpp"

#include <fmt/format.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "host/log/read/frames.hpp"
#include "host/log/read/other_formats.hpp"
#include "python/module/arrays.hpp"
#include "python/module/interpreter.hpp"

namespace credence::python {

namespace {

bool is_path(nb::handle object) {
  return nb::isinstance<nb::str>(object) || nb::hasattr(object, "__fspath__");
}
bool is_list(nb::handle object) {
  return nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object);
}

/// From what the package's readers give: the JSON, and the arrays.
io::Frame to_frame(const nb::object& encoded) {
  const auto json = nb::cast<nb::bytes>(encoded[0]);
  return io::detail::decode_frame(
      {json.c_str(), json.size()}, [&, next = 0](std::span<double> values) mutable {
        const Array array("a column", encoded[1][next++], /*must_be_finite=*/false);
        std::ranges::copy(array.values(), values.begin());
      });
}

}  // namespace

bool is_readable(nb::handle source) {
  const auto is_one = [](nb::handle one) {
    return is_path(one) || nb::isinstance<nb::dict>(one) || nb::hasattr(one, "columns");
  };
  return is_list(source) ? nb::len(source) > 0 && std::all_of(source.begin(), source.end(), is_one)
                         : is_one(source);
}

Sources::Sources(nb::handle source) {
  if (!is_readable(source))
    nb::raise_type_error("data must be a path, a data frame or a dictionary of columns, or a list of those");
  const nb::object all = is_list(source) ? nb::borrow(source) : nb::make_tuple(source);
  for (const nb::handle one : all) {
    if (is_path(one)) {
      nb::module_::import_("os").attr("stat")(one);  // for the FileNotFoundError that callers expect
      paths_.push_back(nb::cast<std::filesystem::path>(one));
    } else {
      paths_.emplace_back(is_list(source) ? fmt::format("data frame {}", paths_.size()) : "data frame");
    }
    frames_.push_back(is_path(one) ? nb::object() : nb::borrow(one));
  }
}

io::FrameReader Sources::reader() const {
  return [this](const std::filesystem::path& path,
                const std::vector<std::string>& names) -> std::optional<io::Frame> {
    const nb::object& frame = frames_.at(std::ranges::find(paths_, path) - paths_.begin());
    const auto format = frame.is_valid() ? std::nullopt : io::detail::other_format_of(path);
    if (!frame.is_valid() && !format) return std::nullopt;
    const WithGil acquired;
    const nb::module_ formats = nb::module_::import_("credence._formats");
    return to_frame(format ? formats.attr("read_frame")(format->name, path, names)
                           : formats.attr("read_data_frame")(frame, names));
  };
}

}  // namespace credence::python
