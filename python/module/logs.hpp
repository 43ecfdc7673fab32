#pragma once

#include <credence/identify.hpp>

#include "python/module/keywords.hpp"

namespace credence::python {

/// Every call that takes a log takes (obs, action) or (data), and then keywords. For a saved `model`, the
/// columns are its own, and the observations may end early. `warnings` gets those that reading has issued.
Log take_log(const nb::args& arguments, Keywords& keywords, const StateSpaceModel* model = nullptr,
             std::vector<Warning>* warnings = nullptr);

}  // namespace credence::python
