#include <credence/learner.hpp>

#include <algorithm>
#include <utility>

#include "python/module/module.hpp"
#include "python/module/rows.hpp"
#include "python/module/watch.hpp"

namespace credence::python {

using namespace nb::literals;

namespace {

/// What `fit` and a Learner both take.
struct Setup {
  Setup(Rows& rows, Keywords& keywords) {
    std::optional<Posterior> from = take_posterior(keywords, "start");
    bool as_prior = false;
    keywords.take("as_prior", as_prior);
    detail::require(from || !as_prior, "as_prior needs a start");
    if (from) {
      start = {*from, as_prior, keywords.is_automatic("temperature")};
      columns = rows.columns(*from);
    } else {
      columns = rows.columns();
      keywords.take_table(options.model);
    }
    keywords.take_table(options.training);
    keywords.take("seed", options.seed);
    keywords.take(options.compute);
  }

  static std::optional<Posterior> take_posterior(Keywords& keywords, const char* name) {
    const Posterior* posterior = nullptr;
    keywords.take(name, posterior);
    return posterior != nullptr ? std::optional(*posterior) : std::nullopt;
  }

  std::optional<Start> start;
  Columns columns;
  FitOptions options;
};

Posterior fit_arrays(nb::handle obs, nb::handle action, nb::handle next_obs, nb::handle reward,
                     const nb::kwargs& given) {
  Keywords keywords(given);
  Rows rows(obs, action, next_obs, reward, keywords);
  const Setup setup(rows, keywords);
  const ReplayBuffer data = rows.buffer(setup.columns);
  const FitOptions& options = setup.options;
  return watch_training(keywords, [&](const ProgressCallback& callback) {
    return setup.start ? fit(*setup.start, data, options.training, options.seed, options.compute, callback)
                       : fit(data, options, callback);
  });
}

Posterior resume_arrays(const Posterior& stopped, nb::handle obs, nb::handle action, nb::handle next_obs,
                        nb::handle reward, const nb::kwargs& given) {
  Keywords keywords(given);
  Rows rows(obs, action, next_obs, reward, keywords);
  const ReplayBuffer data = rows.buffer(rows.columns(stopped));
  Compute compute;
  keywords.take(compute);
  return watch_training(
      keywords, [&](const ProgressCallback& callback) { return resume(stopped, data, compute, callback); });
}

/// A Learner, with arrays in.
class ArrayLearner {
 public:
  ArrayLearner(nb::handle obs, nb::handle action, nb::handle next_obs, nb::handle reward,
               const nb::kwargs& given) {
    Keywords keywords(given);
    Rows rows(obs, action, next_obs, reward, keywords);
    const Setup setup(rows, keywords);
    std::size_t capacity = 0;
    keywords.take("capacity", capacity);
    keywords.finish();
    columns_ = setup.columns;
    ReplayBuffer data = rows.buffer(columns_, capacity);
    if (!data.empty()) remember(data[data.size() - 1]);
    const FitOptions& options = setup.options;
    learner_ = without_gil([&] {
      return setup.start
                 ? Learner(*setup.start, std::move(data), options.training, options.seed, options.compute)
                 : Learner(std::move(data), options);
    });
  }

  /// The GIL is kept, so that the rows of two threads do not interleave. Appending never waits for a step.
  void append(nb::handle obs, nb::handle action, nb::handle next_obs, nb::handle reward,
              const nb::kwargs& given) {
    Keywords keywords(given);
    const ReplayBuffer data = Rows(obs, action, next_obs, reward, keywords).buffer(columns_);
    keywords.finish();
    for (std::size_t i = 0; i < data.size(); ++i) {
      const Row row = data[i];
      const bool goes_on =
          i > 0 ? row.position > 0 : std::equal(last_obs_.begin(), last_obs_.end(), row.obs.begin());
      if (!goes_on) learner_->end_episode();
      if (columns_.is_regression()) {
        learner_->append(row.action, row.targets);
      } else {
        learner_->append(
            {row.obs, row.action, row.next_obs, row.targets.empty() ? 0 : row.targets[0], row.dt, row.span});
      }
      remember(row);
    }
  }

  void train(std::size_t steps, const nb::kwargs& given) {
    const InUse in_use(training_);
    Keywords keywords(given);
    Watch watch(keywords);
    keywords.finish();
    watch.run([&](const ProgressCallback& callback) { learner_->train(steps, callback); });
    if (!std::exchange(warned_, true)) issue_warnings(posterior().summary().warnings);
  }

  [[nodiscard]] Posterior posterior() const { return learner_->posterior(); }
  [[nodiscard]] std::size_t rows() const { return learner_->rows(); }

 private:
  void remember(const Row& last) { last_obs_.assign(last.next_obs.begin(), last.next_obs.end()); }

  Columns columns_;
  std::vector<double> last_obs_;  // rows that start here go on with the open episode
  std::optional<Learner> learner_;
  bool training_ = false;
  bool warned_ = false;
};

}  // namespace

void bind_learning(nb::module_& module) {
  bind_progress(module);
  module.def("calibrate_flags", calibrate_flags);
  def_on_rows(
      module, "fit", fit_arrays,
      "Learns a posterior from transitions, from inputs= and targets=, from the result of read, or from a\n"
      "data frame or a file with read's keywords. What the options leave open is chosen on held-out "
      "episodes.\n"
      "They are those of `credence fit`, such as hidden=(64, 64) and seed=1.");
  // With a data frame, `obs` is a keyword beside the data, and cannot also name the first argument.
  const auto fit_source = [](nb::handle data, const nb::kwargs& given) {
    return fit_arrays(data, nb::none(), nb::none(), nb::none(), given);
  };
  module.def("fit", fit_source, nb::arg(), "options"_a);
  module.def("resume", resume_arrays, "stopped"_a, "obs"_a = nb::none(), "action"_a = nb::none(),
             "next_obs"_a = nb::none(), "reward"_a = nb::none(), "options"_a,
             "Finishes a stopped fit on the same data, to the same bits as an unbroken one.");

  nb::class_<ArrayLearner> learner(
      module, "Learner", "Learns while its data grows. One thread may train while others use the rest.");
  const auto construct = [](ArrayLearner* self, nb::handle obs, nb::handle action, nb::handle next_obs,
                            nb::handle reward, const nb::kwargs& options) {
    new (self) ArrayLearner(obs, action, next_obs, reward, options);
  };
  def_on_rows(learner, "__init__", construct, "As fit. The first rows fix the standardiser.");
  def_on_rows(learner, "append", &ArrayLearner::append, "Adds all of the rows, or after an error none.");
  learner
      .def("train", &ArrayLearner::train, "steps"_a, "options"_a,
           "One run. The optimiser's state carries over.")
      .def_prop_ro("posterior", &ArrayLearner::posterior, "As the last train left it.")
      .def_prop_ro("rows", &ArrayLearner::rows);
}

}  // namespace credence::python
