#pragma once

#include <credence/progress.hpp>

#include <exception>
#include <optional>

#include "python/module/interpreter.hpp"
#include "python/module/keywords.hpp"

namespace credence::python {

/// Runs long work without the GIL, and meanwhile shows progress, answers Ctrl-C and calls the user's
/// callback.
class Watch {
 public:
  /// Takes the keywords `progress` and `callback`.
  explicit Watch(Keywords& keywords);

  /// An exception in a callback stops `train` as a callback may, so that a Learner stays whole, and is then
  /// raised. Progress without a model is only shown, and Ctrl-C is then thrown through `train`.
  void run(const std::function<void(const ProgressCallback&)>& train);

 private:
  bool consult_python(const Progress& progress);

  bool shown_ = true;
  nb::callable callback_;
  console::Stopwatch since_python_;
  std::exception_ptr raised_;
};

/// Takes the last keywords, runs `job(callback)` under a Watch, and issues the warnings of its model.
auto watch_training(Keywords& keywords, const auto& job) {
  Watch watch(keywords);
  keywords.finish();
  std::optional<decltype(job(ProgressCallback()))> model;
  watch.run([&](const ProgressCallback& callback) { model = job(callback); });
  issue_warnings(model->summary().warnings);
  return *model;
}

void bind_progress(nb::module_& module);

}  // namespace credence::python
