#include "python/module/frames.hpp"

#include <fmt/format.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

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

io::Frame to_frame(nb::handle given) {
  io::Frame frame{.format = nb::cast<std::string>(given.attr("format")),
                  .clock = nb::cast<std::string>(given.attr("clock")),
                  .warnings = nb::cast<std::vector<std::string>>(given.attr("warnings"))};
  for (const nb::handle signal : given.attr("signals")) {
    frame.signals.push_back(
        {nb::cast<std::string>(signal.attr("name")), nb::cast<std::size_t>(signal.attr("samples")),
         nb::cast<std::size_t>(signal.attr("width")), nb::cast<double>(signal.attr("rate")),
         nb::cast<std::string>(signal.attr("problem"))});
  }
  for (const auto [name, values] : nb::cast<nb::dict>(given.attr("arrays"))) {
    const Array array("a column", values, /*must_be_finite=*/false);
    frame.arrays[nb::cast<std::string>(name)] = {
        nb::cast<std::vector<std::size_t>>(values.attr("shape")),
        {array.values().begin(), array.values().end()},
        static_cast<io::Frame::Array::Kind>(nb::cast<int>(given.attr("kind_of")(name)))};
  }
  return frame;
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
    try {
      return to_frame(format ? formats.attr("read_frame")(format->name, path, names)
                             : formats.attr("read_data_frame")(frame, names));
    } catch (const nb::python_error& error) {
      if (!error.matches(formats.attr("ReadError"))) throw;
      throw InputError(nb::str(error.value()).c_str());
    }
  };
}

}  // namespace credence::python
