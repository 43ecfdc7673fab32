#pragma once

#include <nanobind/nanobind.h>

namespace credence::python {

void bind_files(nanobind::module_& module);

}  // namespace credence::python
