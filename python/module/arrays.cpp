#include "python/module/arrays.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "kernels/common/require.hpp"

namespace credence::python {

using namespace nb::literals;

namespace {

nb::object as_doubles(const char* name, nb::handle given) {
  const nb::module_ numpy = nb::module_::import_("numpy");
  try {
    // "same_kind" refuses text and complex numbers, which a plain conversion would parse or cut.
    nb::object doubles =
        numpy.attr("asarray")(given).attr("astype")("float64", "casting"_a = "same_kind", "copy"_a = false);
    // What is under a mask is missing. NumPy imports `ma` on its first use, which plain arrays are spared.
    if (nb::hasattr(given, "mask") && nb::isinstance(given, numpy.attr("ma").attr("MaskedArray")))
      doubles = numpy.attr("where")(given.attr("mask"), NAN, doubles);
    return numpy.attr("require")(doubles, "requirements"_a = "CA");
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_TypeError) && !error.matches(PyExc_ValueError)) throw;
    nb::raise_from(error, PyExc_TypeError, "%s must be an array of real numbers", name);
  }
}

}  // namespace

Array::Array(const char* name, nb::handle given, bool must_be_finite) : name_(name) {
  if (given.is_none()) return;
  array_ = nb::cast<decltype(array_)>(as_doubles(name, given));
  values_ = {array_.data(), array_.size()};
  if (!must_be_finite) return;
  const auto bad =
      std::find_if_not(values_.begin(), values_.end(), [](double x) { return std::isfinite(x); });
  if (bad == values_.end()) return;
  const std::size_t row = axes() == 0 ? 0 : (bad - values_.begin()) / (values_.size() / length(0));
  throw InputError(fmt::format("{} has {} in row {}; it must be finite", name, *bad, row));
}

std::size_t Array::rows(std::size_t width) const {
  detail::require(given(), "{} is missing", name_);
  if (axes() == 2 && length(1) == width) return length(0);
  if (axes() < 2 && width == 1) return values_.size();
  if (axes() == 1 && length(0) == width) return 1;
  throw InputError(fmt::format("{} has shape ({}); expected (rows, {})", name_,
                               fmt::join(array_.shape_ptr(), array_.shape_ptr() + axes(), ", "), width));
}

void Array::require_shape(std::size_t rows, std::size_t width) const {
  if (width == 0) {
    detail::require(values_.empty(), "{} was given, but the model has none", name_);
    return;
  }
  const std::size_t found = this->rows(width);
  detail::require(found == rows, "{} has {} rows; expected {}", name_, found, rows);
}

nb::object to_numpy(std::vector<double> values, std::span<const std::size_t> shape) {
  auto owned = std::make_unique<std::vector<double>>(std::move(values));
  const nb::capsule owner(owned.get(),
                          [](void* held) noexcept { delete static_cast<std::vector<double>*>(held); });
  return nb::cast(nb::ndarray<nb::numpy, double>(owned.release()->data(), shape.size(), shape.data(), owner));
}

nb::object to_numpy(std::vector<double> values, std::initializer_list<std::size_t> shape) {
  return to_numpy(std::move(values), std::span(shape));
}

nb::object to_numpy(std::span<const double> vector) {
  return to_numpy({vector.begin(), vector.end()}, {vector.size()});
}

}  // namespace credence::python
