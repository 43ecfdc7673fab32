#pragma once

#include <credence/replay_buffer.hpp>

#include "python/module/arrays.hpp"
#include "python/module/data.hpp"
#include "python/module/keywords.hpp"

namespace credence::python {

/// The arrays of every call that takes data: transitions, or a regression's inputs and targets. In their
/// place may stand the result of `read`, or what that reads, with keywords that name its columns.
class Rows {
 public:
  Rows(nb::handle obs, nb::handle action, nb::handle next_obs, nb::handle reward, Keywords& keywords);

  /// The columns of a new model: numbered, unless the keyword `columns` names them.
  [[nodiscard]] Columns columns();
  /// A saved model's columns, by which a file or a data frame is then read.
  [[nodiscard]] Columns columns(const Posterior& model, io::Use use = io::Use::more_training);

  /// Throws InputError, naming the array, unless the shapes are those of `columns`. Without `episode`, one
  /// goes on for as long as each observation is the last one's successor.
  [[nodiscard]] ReplayBuffer buffer(const Columns& columns, std::size_t capacity = 0);

  /// Those that reading has issued.
  [[nodiscard]] std::vector<Warning> warnings() const {
    return data_ ? data_->dataset.findings : std::vector<Warning>{};
  }

 private:
  [[nodiscard]] std::size_t checked_size(const Columns& columns) const;

  /// An argument, or None where there is a source, for which it is a keyword.
  nb::object array_or_names(const char* key, nb::handle given);

  nb::handle source_;
  Keywords& keywords_;
  std::shared_ptr<const Data> data_;
  Array obs_, action_, next_obs_, reward_, dt_, episode_, inputs_, targets_;
};

/// The inverse of the keyword `columns`.
nb::dict to_dict(Columns columns);

/// Binds a function or method whose arguments are those of Rows, and then keywords.
template <typename Scope, typename Function>
void def_on_rows(Scope&& scope, const char* name, Function function, const char* doc) {
  using namespace nb::literals;
  scope.def(name, function, "obs"_a = nb::none(), "action"_a = nb::none(), "next_obs"_a = nb::none(),
            "reward"_a = nb::none(), "options"_a, doc);
}

}  // namespace credence::python
