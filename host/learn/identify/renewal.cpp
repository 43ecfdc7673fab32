#include "host/learn/identify/renewal.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "host/learn/identify/drift.hpp"
#include "host/learn/identify/identification.hpp"
#include "host/log/columns.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

namespace {

/// From no change to one that leaves nothing of the old log. Each widens the sds ten times.
constexpr double kGainSd = 0.3;
constexpr std::array<Drift, 6> kDrifts{
    {{0, 1}, {kGainSd, 1}, {kGainSd, 1e2}, {kGainSd, 1e4}, {kGainSd, 1e6}, {kGainSd, 1e8}}};
/// So many are always tried, and each further one only if the last was the best.
constexpr std::size_t kFirstDrifts = 4;
/// A model that is wrongly taken to be unchanged is too sure of itself, and held-out rows hardly show that.
/// So it must be clearly better, as it is where the new log is too short to give the gains well.
constexpr double kUnchangedPenalty = 1.02;
/// The prior on each step to a larger drift.
constexpr double kDriftNats = 1;
/// For each length of segment. A start is near its mode, and nearer still once only a fifth of the rows is
/// new.
constexpr int kRenewalSteps = 8, kRefitSteps = 3;
/// After the warm-ups: a few for each fold to hold out.
constexpr std::size_t kLeastNewRows = 40;
/// A held-out error of this many times the old one is no longer chance.
constexpr double kOutgrown = 2;

/// The new log's spread, as a share of the old one's: the geometric mean over the observations.
double relative_spread(const Units& now, const Units& old) {
  double sum = 0;
  for (std::size_t j = 0; j < old.output_sd.size(); ++j)
    sum += std::log(now.output_scale[j] * now.output_sd[j] / (old.output_scale[j] * old.output_sd[j]));
  return std::exp(sum / static_cast<double>(old.output_sd.size()));
}

class Renewal final : public Identification {
 public:
  Renewal(const Identified& start, const Log& log, const IdentifyOptions& options, const Problem& problem,
          double spread, Journal journal, const ProgressCallback& callback)
      : Identification(log, options, problem, std::move(journal), callback), start_(start), spread_(spread) {}

 private:
  /// One component of the old model, as it is to be trained.
  struct Job {
    const Mixture::Component* component;
    const ModelStructure* structure;
    Drift drift;
    int fold;
    std::size_t length = 0;  ///< of its segments; 0 if that is still to be found
  };

  Learned learn() override {
    // As in a search, feedback calls for predictions unless the noise is too slight to bias free runs.
    predicts_ = start_.summary.chosen.predicts || (start_.summary.chosen.horizon == 0 &&
                                                   most_feedback(problem().feedback) >= Feedback::certain);
    StructureFits leader = choose_drift();
    if (predicts_ && !start_.summary.chosen.predicts && free_run_error(leader) < kHarmlessNoise * spread_) {
      predicts_ = false;
      leader = choose_drift();
    }
    Learned learned{outline()};
    ModelStructure& chosen = learned.outline.summary.chosen;
    chosen = learned.outline.linear_structure = renewed(start_.summary.chosen, leader);
    learned.outline.summary.tried = {chosen};
    begin_stage("all rows", kShareOfChoice, kEndOfBest);
    learned.best = refit(start_.mixture, start_.summary.chosen, std::move(leader.starts));
    if (!start_.linear.components.empty()) {
      begin_stage("all rows", kEndOfBest, 1);
      learned.linear = refit(start_.linear, start_.linear_structure, {});
      learned.outline.linear_structure = renewed(start_.linear_structure, {learned.linear.validated});
      learned.outline.summary.tried.push_back(learned.outline.linear_structure);
    }
    learned.outline.summary.evaluations = static_cast<std::uint64_t>(evaluations_);
    warn_if_outgrown(learned.outline.summary);
    return learned;
  }

  /// Sets the folds and the drift, and gives the first component as it was trained with that on each fold.
  StructureFits choose_drift() {
    begin_stage("drift", 0, kShareOfChoice);
    folds_ = folds_of(problem(), predicts_);
    const Mixture::Component& first = start_.mixture.components.front();
    const bool has_posterior = std::cmp_greater(first.particles.size(), first.shape.weights());
    const std::size_t count = has_posterior ? kDrifts.size() : 1;
    const double cells = held_out_cells(problem(), folds_);
    StructureFits best;
    double least = 0;
    for (std::size_t begin = 0, end = std::min(kFirstDrifts, count), chosen = 0;; begin = end++) {
      std::vector<Job> jobs;
      for (std::size_t k = begin * folds_.size(); k < end * folds_.size(); ++k) {
        jobs.push_back({&first, &start_.summary.chosen, kDrifts.at(k / folds_.size()),
                        static_cast<int>(k % folds_.size())});
      }
      const std::vector<Candidate> trained = validate(jobs);
      for (std::size_t level = begin; level < end; ++level) {
        const auto own = std::span(trained).subspan((level - begin) * folds_.size(), folds_.size());
        StructureFits fits{{own.begin(), own.end()}};
        const double error =
            fits.error() * (level == 0 ? kUnchangedPenalty : std::exp(kDriftNats * level / cells));
        if (level == 0 || error < least) best = std::move(fits), least = error, chosen = level;
      }
      drift_ = kDrifts.at(chosen);
      if (chosen + 1 < end || end == count) return best;
    }
  }

  double free_run_error(const StructureFits& fits) {
    return StructureFits{round(folds_.size(),
                               [&](std::size_t fold, TrajectoryTrainer& trainer) {
                                 return trainer.scored_on_free_runs(fits.starts[fold], folds_[fold].held_out);
                               })}
        .error();
  }

  [[nodiscard]] Candidate start_of(const Job& job) const {
    Candidate start = candidate_of(*job.component, *job.structure, problem().units);
    start.predicts = predicts_;
    start.fold = job.fold;
    return start;
  }

  std::vector<Candidate> validate(std::span<const Job> jobs) {
    return round(jobs.size(), [&](std::size_t index, TrajectoryTrainer& trainer) {
      const Job& job = jobs[index];
      Candidate candidate = start_of(job);
      const std::vector<double> precision = drifted_precision(*job.component, candidate, job.drift);
      // An integrator's long runs are far off until short ones have corrected it.
      const bool lengthens = job.length == 0 || candidate.integrators > 0;
      candidate.length = job.length;
      trainer.train(candidate, folds_[job.fold].training, folds_[job.fold].held_out,
                    {.steps = predicts_ ? kPredictorSteps : kRenewalSteps,
                     .size = step_size_for(problem(), candidate),
                     .most_length = most_length(folds_),
                     .from_shortest = lengthens,
                     .lengthen = lengthens,
                     .keep_particles = true,
                     .inherited = precision});
      return candidate;
    });
  }

  /// Each component is validated on one fold, and each fold has at least one. `validated` has the first
  /// component on every fold, or is empty.
  FinalFits refit(const Mixture& mixture, const ModelStructure& structure, std::vector<Candidate> validated) {
    const std::size_t count = mixture.components.size(), folds = folds_.size();
    const std::size_t length =
        validated.empty() ? 0 : std::ranges::max_element(validated, {}, &Candidate::length)->length;
    std::vector<Job> jobs;
    for (std::size_t k = 0; k < std::max(count, folds); ++k)
      jobs.push_back(
          {&mixture.components[k % count], &structure, drift_, static_cast<int>(k % folds), length});
    validated.resize(std::min<std::size_t>(validated.size(), count == 1 ? folds : 1));
    const std::vector<Candidate> others = validate(std::span(jobs).subspan(validated.size()));
    validated.insert(validated.end(), others.begin(), others.end());

    const std::vector<Stretch> rows = after_warm_up(problem().record.episodes, problem().warm_up);
    std::vector<Candidate> refitted = round(count, [&](std::size_t index, TrajectoryTrainer& trainer) {
      const Job& job = jobs[index];
      const std::vector<double> precision = drifted_precision(*job.component, start_of(job), job.drift);
      Candidate candidate = validated[index];
      TrainingPlan plan = final_plan(problem(), candidate, folds_);
      if (!predicts_) plan.steps = kRefitSteps;
      plan.segments = TrainingPlan{}.segments;  // the prior holds the observer
      plan.inherited = precision;
      trainer.train(candidate, rows, rows, plan);
      return candidate;
    });
    return {std::move(validated), std::move(refitted)};
  }

  std::vector<Candidate> round(std::size_t count, const TaskRunner::Task& task) {
    std::vector<Candidate> results = runner().run(count, task);
    for (const Candidate& result : results) evaluations_ += result.evaluations;
    done_ = progress(1).fraction;
    return results;
  }

  void begin_stage(std::string_view name, double from, double until) {
    stage_ = name, done_ = from, stage_end_ = until;
  }

  /// A stage has about two rounds.
  [[nodiscard]] Progress progress(double of_round) const override {
    return {.stage = stage_,
            .fraction = done_ + (stage_end_ - done_) * of_round / 2,
            .leader = start_.summary.chosen};
  }

  [[nodiscard]] ModelStructure renewed(ModelStructure structure, const StructureFits& fits) const {
    structure.error = fits.error();
    structure.predicts = predicts_;
    return structure;
  }

  void warn_if_outgrown(IdentifySummary& summary) const {
    const ModelStructure &old = start_.summary.chosen, &now = summary.chosen;
    if (old.predicts != now.predicts || now.error <= kOutgrown * old.error) return;
    summary.warnings.push_back(
        {"model", "",
         fmt::format("the renewed model misses held-out rows by {:.3g} times as much as the old one missed "
                     "its own. Unless the new log is that much noisier, the structure no longer suits the "
                     "plant: identify it afresh",
                     now.error / old.error)});
  }

  [[nodiscard]] Identified outline() const {
    Identified model = blank();
    model.columns.time = start_.columns.time;
    model.renewed = true;
    return model;
  }

  [[nodiscard]] Identified so_far() const override {
    Identified model = outline();
    model.summary.chosen = start_.summary.chosen;
    model.summary.tried = {start_.summary.chosen};
    model.linear_structure = start_.linear_structure;
    model.mixture = start_.mixture;
    model.linear = start_.linear;
    model.reach = start_.reach;
    return model;
  }

  /// Rough shares of the work, for the progress line.
  static constexpr double kShareOfChoice = 0.35, kEndOfBest = 0.9;

  const Identified& start_;
  double spread_;  ///< see relative_spread()
  bool predicts_ = false;
  std::vector<Split> folds_;
  Drift drift_;
  std::string_view stage_;
  double done_ = 0, stage_end_ = 0, evaluations_ = 0;
};

}  // namespace

IdentifyOptions options_of_renewal(const Identified& start, const Columns& columns,
                                   const IdentifyOptions& given) {
  const Columns& own = start.columns;
  require(
      columns.obs == own.obs && columns.action == own.action,
      "the log has the observations {} and the actions {}, but the model that it is to renew has {} and {}",
      columns.obs, columns.action, own.obs, own.action);
  require(columns.action_choices == 0 || columns.action_choices == own.action_choices,
          "the log's action has {} choices, but that of the model that it is to renew has {}",
          columns.action_choices, own.action_choices);
  require(columns.time.empty() || start.units.usual_dt > 0,
          "the log has a clock, but the model that it is to renew counts rows: leave the time out");
  const ModelStructure& chosen = start.summary.chosen;
  require(
      given.states.value_or(chosen.states) == chosen.states &&
          given.hidden.value_or(chosen.hidden) == chosen.hidden,
      "a renewed model keeps its {} states and {} hidden units: leave those options out, or identify afresh",
      chosen.states, chosen.hidden);
  require(given.effort == 1, "a renewal has no search, and so takes no effort");
  IdentifyOptions kept = start.options;
  for (const auto names :
       {&IdentifyOptions::angles, &IdentifyOptions::degrees, &IdentifyOptions::quaternion}) {
    for (const std::string& name : given.*names)
      require(contains(kept.*names, name), "'{}' is not that kind of angle in the model that is renewed",
              name);
  }
  kept.seed = given.seed;
  kept.compute = given.compute;
  return kept;
}

StateSpaceModel renew(const Identified& start, const Log& log, const IdentifyOptions& options,
                      Journal journal, const ProgressCallback& callback) {
  double spread = 1;
  Problem problem;
  const ProgressCallback watch = prepare(options.compute, callback, "drift", [&] {
    spread = relative_spread(measure_units(log, options.angles, options.degrees), start.units);
    problem = pose_problem(log, start.units, start.summary.warm_up);
  });
  const std::size_t rows = rows_of(after_warm_up(problem.record.episodes, problem.warm_up));
  require(rows >= kLeastNewRows,
          "the log has {} rows after the model's warm-up of {} in each episode; a renewal needs at least {}",
          rows, problem.warm_up, kLeastNewRows);
  return Renewal(start, log, options, problem, spread, std::move(journal), watch).run();
}

}  // namespace credence::detail
