// A search's linear models, from which those with hidden units start.
#include <credence/limits.hpp>

#include <algorithm>
#include <mutex>
#include <numeric>

#include "host/learn/identify/autoregression.hpp"
#include "host/learn/identify/disturbances.hpp"
#include "host/learn/identify/search.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

namespace {

/// For each length of segment.
constexpr int kLinearSteps = 8;

/// No delay; those that a long autoregression finds; and shorter ones, since a slow lag can pass for a delay.
std::vector<std::vector<int>> delay_options(const Record& record, bool under_feedback) {
  std::vector<std::vector<int>> options{std::vector<int>(record.ports.inputs)};
  std::vector<int> found = estimate_delays(record, under_feedback);
  for (int tries = 0; tries < 2; ++tries) {
    if (std::ranges::count(options, found) == 0) options.push_back(found);
    for (int& delay : found) delay = delay * 3 / 4;
  }
  return options;
}

void take_aim(Candidate& start, Aim aim) {
  // Long enough to show what the inputs do, and too short for an integrator's drift to drown that.
  constexpr int kShortRun = 64;
  start.predicts = aim == Aim::predictions;
  start.horizon = aim == Aim::short_runs ? kShortRun : 0;
}

}  // namespace

/// The subspaces of one fold under one choice of delays. The first task that needs them finds them.
class StructureSearch::LinearStarts {
 public:
  /// The start of this order that simulates the training rows best. It has no θ if the rows are too few.
  Candidate best(const Problem& problem, const std::vector<int>& delays, std::span<const Stretch> rows,
                 int order, int least_order, Aim aim, TrajectoryTrainer& trainer) {
    const Record& record = trainer.use_delays(delays);
    std::call_once(found_, [&] {
      for (const int stride : {1, 4, 16})
        subspaces_.push_back(aim != Aim::free_runs
                                 ? Subspace::of_autoregression(record, rows, least_order + 3 * stride)
                                 : Subspace(record, rows, stride, least_order));
    });
    Candidate best;
    for (const Subspace& subspace : subspaces_) {
      std::optional<LinearStart> start = subspace.start(problem.units, order);
      if (!start) continue;
      take_aim(start->candidate, aim);
      Candidate candidate = trainer.with_best_gain(*start, rows);
      trainer.score(candidate, rows);
      if (candidate.error < best.error) best = std::move(candidate);
    }
    return best;
  }

 private:
  std::once_flag found_;
  std::vector<Subspace> subspaces_;
};

/// Prediction errors are free of bias only where the model can express the noise. A stated order is no sign
/// that none can.
bool StructureSearch::falls_behind_autoregression() const {
  constexpr double kFarWorse = 2;
  return !options_.states && most_feedback(problem_.feedback) >= Feedback::certain &&
         ranking_.best_linear()->best_start(0).error >
             kFarWorse * autoregression_error(problem_, folds_.front());
}

/// Hidden units may need an order or a delay that did not help a linear model.
void StructureSearch::try_linear(int order, const std::vector<int>& delays) {
  const std::vector<Candidate> starts =
      round(folds_.size(), [&](std::size_t fold, TrajectoryTrainer& trainer) {
        Candidate start =
            LinearStarts().best(problem_, delays, folds_[fold].training, order, orders_[0], aim_, trainer);
        start.fold = static_cast<int>(fold);
        return start;
      });
  if (std::ranges::none_of(starts, [](const Candidate& start) { return start.theta.empty(); }))
    train_and_rank(starts, kLinearSteps, /*from_shortest=*/true);
}

/// Where the outputs are the state, as an arm's or a car's are, hidden units find its physics sooner in those
/// terms.
void StructureSearch::try_measured_states(Structure structure, std::span<const int> positions) {
  const int outputs = problem_.record.ports.outputs;
  if (outputs < 2 || options_.states.value_or(outputs) != outputs || outputs > limits::kStates ||
      problem_.units.shape(outputs, structure.hidden).weights() > limits::kStateSpaceWeights) {
    return;
  }
  const std::vector<Candidate> starts =
      round(folds_.size(), [&](std::size_t fold, TrajectoryTrainer& trainer) {
        const std::span<const Stretch> rows = folds_[fold].training;
        auto start =
            Subspace(trainer.use_delays(structure.delays), rows, positions).start(problem_.units, outputs);
        if (start) take_aim(start->candidate, aim_);
        Candidate candidate = start ? trainer.with_best_gain(*start, rows) : Candidate{};
        candidate.fold = static_cast<int>(fold);
        return candidate;
      });
  if (std::ranges::any_of(starts, [](const Candidate& start) { return start.theta.empty(); })) return;
  train_and_rank(starts, kLinearSteps, /*from_shortest=*/true);
  for (const Form form : {Form::general, positions.empty() ? Form::odd : Form::affine})
    gains_by_trying({outputs, structure.hidden, static_cast<int>(positions.size()), structure.delays,
                     /*measured=*/true, form});
}

void StructureSearch::choose_linear_order() {
  const std::vector<std::vector<int>> delays = delay_options(problem_.record, aim_ != Aim::free_runs);
  std::vector<std::size_t> open(delays.size());  // the options that are still near the best
  std::iota(open.begin(), open.end(), 0);
  const std::size_t folds = folds_.size();
  std::vector<LinearStarts> subspaces(delays.size() * folds);
  std::size_t next = 0;
  for (std::size_t wave = 4; next < orders_.size(); wave = 2) {
    const std::size_t first = std::exchange(next, std::min(next + wave, orders_.size()));
    const std::size_t each = open.size() * folds;
    const StateSpace shape = problem_.units.shape(orders_[first], 0);
    const bool modal = suits_modal_form(shape);
    const double work =
        static_cast<double>((next - first) * each) * kLinearSteps * work_of_step(shape, modal);
    if (first > 0 && !affords(work)) return note_if_cut_short(*ranking_.best_linear(), work);
    const std::vector<Candidate> starts =
        round((next - first) * each, [&](std::size_t index, TrajectoryTrainer& trainer) {
          const std::size_t fold = index % folds, option = open[index % each / folds];
          Candidate start = subspaces[option * folds + fold].best(
              problem_, delays[option], folds_[fold].training, orders_[next - 1 - index / each], orders_[0],
              aim_, trainer);
          start.fold = static_cast<int>(fold);
          return start;
        });
    std::vector<Candidate> candidates;
    for (auto start = starts.begin(); start != starts.end(); start += folds) {
      const bool whole =
          std::none_of(start, start + folds, [](const Candidate& c) { return c.theta.empty(); });
      if (whole) candidates.insert(candidates.end(), start, start + folds);
    }
    train_and_rank(candidates, predicts() ? kPredictorSteps : kLinearSteps, /*from_shortest=*/true);
    const StructureFits* best = ranking_.best_linear();
    require(best != nullptr, "the log's episodes are too short or too few for a model of {} states",
            orders_[0]);
    // A model needs about as many states as it has outputs before more can stop helping.
    if (best->shape().states < orders_[first] && orders_[next - 1] >= problem_.record.ports.outputs) return;
    constexpr double kStillOpen = 1.1;
    std::erase_if(open, [&](std::size_t option) {
      return std::ranges::none_of(ranking_.all(), [&](const StructureFits& other) {
        return other.structure().delays == delays[option] &&
               other.criterion() <= kStillOpen * best->criterion();
      });
    });
  }
}

/// The best linear model may have spent states on a load, so the orders below its own are tried too.
void StructureSearch::try_disturbances() {
  const Structure best = ranking_.best_linear()->structure();
  const int outputs = problem_.record.ports.outputs;
  std::vector<Candidate> candidates;
  for (const StructureFits& fits : ranking_.all()) {
    const Structure structure = fits.structure();
    const StateSpace shape = problem_.units.shape(structure.states + outputs, options_.hidden.value_or(0));
    if (structure.states > best.states + 1 || structure.states + outputs + 1 < best.states) continue;
    std::vector<Candidate> freed;
    for (const Candidate& start : fits.starts) {
      if (structure.states <= best.states && shape.states <= limits::kStates &&
          is_within_limit(shape, fits.is_modal()))
        candidates.push_back(disturbed(start));
      if (std::optional<Candidate> load = with_mode_as_load(start); load && !options_.states)
        freed.push_back(*load);
    }
    if (freed.size() == fits.starts.size()) candidates.insert(candidates.end(), freed.begin(), freed.end());
  }
  train_and_rank(candidates, kPredictorSteps, /*from_shortest=*/true);
}

}  // namespace credence::detail
