#include <credence/learner.hpp>

#include <mutex>
#include <optional>
#include <utility>

#include "host/base/options/table.hpp"
#include "host/compute/select.hpp"
#include "host/learn/checkpoint/training_options.hpp"
#include "host/learn/fit/row_queue.hpp"
#include "host/learn/fit/start.hpp"
#include "host/learn/fit/training.hpp"
#include "host/log/columns.hpp"
#include "kernels/common/require.hpp"

namespace credence {

struct Learner::Impl {
  Impl(ReplayBuffer rows, FitOptions fit_options, std::optional<Start> from)
      : columns(rows.columns()),
        queue(rows),
        data(std::move(rows)),
        options(std::move(fit_options)),
        start(std::move(from)) {
    detail::resolve_small_job(options.compute);  // refuses a bad one now; the first rows settle `automatic`
    if (const auto steps = std::exchange(options.training.steps, std::nullopt)) {
      warnings.push_back(
          {"option", "",
           fmt::format("a Learner does not use the option steps ({}): each call of train has its own",
                       *steps)});
    }
    detail::with_defaults(options.training, start ? detail::state_of(start->posterior).model
                                                  : detail::NetworkModel(columns, options.model));
    if (start) published = start->posterior;
    if (!data.empty()) begin();
  }

  /// The first rows fix the standardiser. They show too little of how the inputs go together to decorrelate
  /// them.
  void begin() {
    detail::Checkpoint checkpoint =
        start ? detail::continued_checkpoint(*start, data, options.training, options.seed)
              : detail::fresh_checkpoint(data, options, detail::Scaling::columns);
    detail::RunState& run = checkpoint.run;
    detail::require(run.stated.family != Family::flow, "a Learner cannot train the flow family: use fit");
    run.warnings.insert(run.warnings.end(), warnings.begin(), warnings.end());
    detail::begin_training(checkpoint, data, detail::Extent::first_rows);
    run.stage = detail::StageName::done;  // a learner's posterior is whole after any step
    training.emplace(std::move(checkpoint), options.compute);
    training->store(data, 0, data.size(), 0);
    stored = data.size();
    publish();
  }

  /// The device holds the rows in a ring of the buffer's capacity.
  void take_new_rows() {
    queue.deliver(data, [&] {
      if (!training) return;
      training->store(data, data.size() - 1, 1, data.capacity() > 0 ? stored % data.capacity() : stored);
      ++stored;
    });
    if (!training) begin();
    training->checkpoint().run.rows = data.size();
  }

  void publish() {
    std::optional<Posterior> snapshot = training->snapshot();
    const std::scoped_lock lock(published_mutex);
    published.swap(snapshot);
  }

  const Columns columns;
  detail::RowQueue queue;
  mutable std::mutex published_mutex;
  std::optional<Posterior> published;

  // The rest belongs to the thread that trains.
  ReplayBuffer data;
  FitOptions options;
  std::optional<Start> start;
  std::vector<Warning> warnings;
  std::optional<detail::Training> training;
  std::size_t stored = 0;
  std::size_t longest_run = start ? SIZE_MAX : 0;
};

Learner::Learner(ReplayBuffer data, const FitOptions& options) {
  auto changed = detail::training_rows(data, detail::NetworkModel(data.columns(), options.model).columns);
  impl_ = std::make_unique<Impl>(std::move(changed ? *changed : data), options, std::nullopt);
}

Learner::Learner(const Start& start, ReplayBuffer data, const TrainingOptions& training, std::uint64_t seed,
                 const Compute& compute) {
  auto changed = detail::training_rows(data, start.posterior.columns());
  impl_ = std::make_unique<Impl>(std::move(changed ? *changed : data),
                                 FitOptions{{}, training, seed, compute}, start);
}

Learner::Learner(Learner&& other) noexcept = default;
Learner& Learner::operator=(Learner&& other) noexcept = default;
Learner::~Learner() = default;

void Learner::append(const Transition& transition) {
  impl_->queue.add(detail::checked_row(impl_->columns, transition));
}

void Learner::append(std::span<const double> inputs, std::span<const double> targets) {
  impl_->queue.add(detail::checked_row(impl_->columns, inputs, targets));
}

void Learner::append(const ReplayBuffer& rows) {
  detail::require_same_shape(impl_->columns, rows.columns());
  impl_->queue.add(rows);
}

void Learner::end_episode() { impl_->queue.end_episode(); }

void Learner::train(std::size_t steps, const ProgressCallback& callback) {
  detail::require(steps >= 1 && steps <= detail::kMostSteps, "steps is {}; it must be from 1 to {}", steps,
                  detail::kMostSteps);
  impl_->take_new_rows();
  detail::Training& training = *impl_->training;
  training.resample(impl_->data);
  training.rescale_linear();
  detail::RunState& run = training.checkpoint().run;
  run.step = 0;
  run.steps = steps;
  run.evaluations = 0;
  Progress& progress = training.progress();
  progress.stage = "train";
  progress.steps = steps;
  while (run.step < steps) {
    impl_->take_new_rows();
    training.step({}, impl_->longest_run);
    run.chosen_steps = run.step;
    progress.step = run.step;
    progress.fraction = static_cast<double>(run.step) / static_cast<double>(steps);
    if (callback && !callback(progress)) break;
  }
  impl_->longest_run = std::max(impl_->longest_run, run.step);
  impl_->publish();
}

Posterior Learner::posterior() const {
  const std::scoped_lock lock(impl_->published_mutex);
  detail::require(impl_->published.has_value(), "the learner has no posterior yet: append rows and train");
  return *impl_->published;
}

std::size_t Learner::rows() const { return impl_->queue.rows(); }

}  // namespace credence
