#pragma once

#include <credence/io.hpp>

#include <optional>

#include "python/module/keywords.hpp"

namespace credence::python {

/// The data of a call.
struct GivenLog {
  Log log;
  std::optional<ReplayBuffer> transitions;  ///< if it was given as those, which the log then follows
  std::vector<Warning> warnings;            ///< that reading has issued
};

/// Every call that takes a log takes (obs, action) or (data), and then keywords. For a saved `model`, the
/// columns are its own, and the observations may end early.
GivenLog take_log(const nb::args& arguments, Keywords& keywords, const Model* model = nullptr,
                  io::Use use = io::Use::prediction);

/// The same, but a fit also takes data as `fit` does, and reads files as transitions.
GivenLog take_scored(const nb::args& arguments, Keywords& keywords, const Model& model);

}  // namespace credence::python
