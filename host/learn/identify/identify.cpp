#include <credence/identify.hpp>

#include <algorithm>
#include <utility>

#include "host/base/options/table.hpp"
#include "host/learn/identify/identification.hpp"
#include "host/learn/identify/noise.hpp"
#include "host/learn/identify/renewal.hpp"
#include "host/learn/identify/search.hpp"
#include "host/log/columns.hpp"
#include "host/log/fingerprint.hpp"
#include "host/log/training_rows.hpp"
#include "kernels/common/require.hpp"

namespace credence {

namespace detail {
namespace {

/// Noise is coloured if one row ahead leaves less than this share of it.
constexpr double kColouredNoise = 0.5;
/// By how much a fit of free runs may beat one of predictions on held-out free runs, and still lose: where
/// feedback may have flattered it, and where there is no sign of any.
constexpr double kFlattery = 2, kChance = 1.05;

/// Enough for a model of twice the weights.
constexpr double kMoreEffort = 4;

constexpr std::string_view kOtherLog =
    "the log is not the one on which this model was identified: its data or its columns differ";

Problem pose(const Log& log, const IdentifyOptions& options) {
  check_options(options);
  return pose_problem(log, measure_units(log, options.angles, options.degrees));
}

/// Its fingerprint was 0, or of another kind with 64 bits, and it took the log as it was.
bool is_of_format_2(const Identified& saved) {
  return saved.checkpoint.fingerprint == 0 || saved.checkpoint.fingerprint > UINT32_MAX;
}

bool has_columns_of(const Identified& saved, const Log& log) {
  return saved.columns.obs == log.columns.obs && saved.columns.action == log.columns.action &&
         saved.summary.rows == log.rows();
}

/// Without a fingerprint, the columns' means and spreads must still agree to the last bit.
bool is_same_log(const Identified& saved, const Log& log, const Problem& problem) {
  if (!has_columns_of(saved, log)) return false;
  const auto spreads = [](const Units& units) { return std::tie(units.output_shift, units.output_scale); };
  const bool same_inputs =
      saved.units.choices != problem.units.choices || (saved.units.input_shift == problem.units.input_shift &&
                                                       saved.units.input_scale == problem.units.input_scale);
  return spreads(saved.units) == spreads(problem.units) && same_inputs &&
         (is_of_format_2(saved) || saved.checkpoint.fingerprint == problem.fingerprint);
}

/// Learns a model from nothing but its log.
class FreshIdentification final : public Identification {
 public:
  using Identification::Identification;

 private:
  Learned learn() override {
    search();
    Learned learned{outline(), search_->final_fits(), search_->linear_final_fits()};
    if (search_->is_cut_short()) {
      learned.outline.summary.warnings.push_back(
          {"budget", "",
           fmt::format(
               "the search ended on its budget before it could try a larger model, which may fit better: "
               "an effort of {:g} searches further",
               kMoreEffort * blank().options.effort)});
    }
    return learned;
  }

  /// false: the noise is too slight to bias free runs.
  bool searches_under_feedback() {
    const auto is_noisy = [](const StructureSearch::Noise& noise) {
      return noise.free_run >= kHarmlessNoise;
    };
    running_ = search_ = &predictions_.emplace(problem(), blank().options, Aim::predictions, runner());
    if (search_->run(is_noisy)) return true;
    if (!search_->is_refuted()) return false;
    running_ = search_ = &free_runs_.emplace(problem(), blank().options, Aim::short_runs, runner());
    if (search_->run()) return true;
    running_ = search_ = &*predictions_;
    return search_->go_on(is_noisy);
  }

  /// Free runs simulate better where the inputs are free, or the noise is slight. Predictions are right under
  /// feedback, and make better use of a log whose noise is coloured.
  void search() {
    using Noise = StructureSearch::Noise;
    const IdentifyOptions& options = blank().options;
    const Columns& columns = blank().columns;
    const Feedback feedback = most_feedback(problem().feedback);
    if (feedback >= Feedback::certain && searches_under_feedback()) return;
    running_ = search_ = &free_runs_.emplace(problem(), options, Aim::free_runs, runner());
    search_->run();
    const double error = search_->ranking().best()->error();
    if (predictions_ || error < kHarmlessNoise || !repairs(columns, "feedback") || columns.action.empty())
      return;
    running_ = &predictions_.emplace(problem(), options, Aim::predictions, runner());
    double free_run = 0;
    const bool is_coloured = running_->run([&](const Noise& noise) {
      free_run = noise.free_run;
      return noise.innovation < kColouredNoise * std::min(noise.free_run, error);
    });
    const bool is_unstable = free_run > 1 && feedback == Feedback::suspected;
    if (is_coloured &&
        (is_unstable || free_run < (feedback == Feedback::suspected ? kFlattery : kChance) * error))
      search_ = running_;
  }

  /// A search that has given way still has the checkpoint's model, until the next has one.
  [[nodiscard]] const StructureSearch& shown() const {
    return search_->ranking().best() == nullptr && predictions_ ? *predictions_ : *search_;
  }

  [[nodiscard]] Progress progress(double of_round) const override {
    Progress now{running_->stage(), running_->fraction(of_round)};
    if (const StructureFits* chosen = shown().ranking().best()) now.leader = describe(*chosen);
    return now;
  }

  /// All but the mixtures.
  [[nodiscard]] Identified outline() const {
    const Ranking& ranking = shown().ranking();
    Identified model = blank();
    model.summary.chosen = describe(*ranking.best());
    model.summary.evaluations = static_cast<std::uint64_t>(shown().evaluations());
    model.linear_structure = describe(*ranking.best_linear());
    for (const StructureFits& fits : ranking.all()) model.summary.tried.push_back(describe(fits));
    return model;
  }

  [[nodiscard]] Identified so_far() const override {
    Identified model = outline();
    const Ranking& ranking = shown().ranking();
    model.mixture = mixture_of(ranking.best_starts(*ranking.best(), 1));
    if (model.summary.chosen.hidden > 0)
      model.linear = mixture_of(ranking.best_starts(*ranking.best_linear(), 1));
    return model;
  }

  std::optional<StructureSearch> free_runs_, predictions_;
  StructureSearch *search_ = nullptr, *running_ = nullptr;  // the one whose model counts, and the latest
};

}  // namespace
}  // namespace detail

StateSpaceModel identify(const Log& log, const IdentifyOptions& options, const ProgressCallback& callback) {
  IdentifyOptions full = options;
  detail::add_rotations(full, log.columns);
  std::optional<Log> changed;
  detail::Problem problem;
  const ProgressCallback watch = detail::prepare(options.compute, callback, detail::kFirstStage, [&] {
    changed = detail::training_log(log, log.columns);
    problem = detail::pose(changed ? *changed : log, full);
  });
  return detail::FreshIdentification(changed ? *changed : log, full, problem, {}, watch).run();
}

StateSpaceModel identify(const StateSpaceModel& start, const Log& log, const IdentifyOptions& options,
                         const ProgressCallback& callback) {
  detail::check_options(options);
  const detail::Identified& old = detail::state_of(start);
  const IdentifyOptions kept = detail::options_of_renewal(old, log.columns, options);
  const std::optional<Log> changed = detail::training_log(log, old.columns);
  return detail::renew(old, changed ? *changed : log, kept, {}, callback);
}

StateSpaceModel resume(const StateSpaceModel& stopped, const Log& log, const Compute& compute,
                       const ProgressCallback& callback) {
  const detail::Identified& saved = detail::state_of(stopped);
  IdentifyOptions options = saved.options;
  options.compute = compute;
  const std::optional<Log> changed =
      detail::is_of_format_2(saved) ? std::nullopt : detail::training_log(log, saved.columns);
  const Log& rows = changed ? *changed : log;
  // The tasks of a release that searched differently are of no use, so the search then begins again.
  const detail::Journal journal =
      saved.checkpoint.version == detail::kSearchVersion ? saved.checkpoint.journal : detail::Journal{};
  if (saved.renewed) {
    detail::require(
        detail::has_columns_of(saved, rows) && saved.checkpoint.fingerprint == detail::fingerprint_of(rows),
        detail::kOtherLog);
    return saved.summary.finished ? stopped : detail::renew(saved, rows, options, journal, callback);
  }
  detail::Problem problem;
  const ProgressCallback watch =
      detail::prepare(compute, callback, detail::kFirstStage, [&] { problem = detail::pose(rows, options); });
  detail::require(detail::is_same_log(saved, rows, problem), detail::kOtherLog);
  if (saved.summary.finished) return stopped;
  return detail::FreshIdentification(rows, options, problem, journal, watch).run();
}

}  // namespace credence
