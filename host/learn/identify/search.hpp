#pragma once

#include <credence/identify.hpp>

#include <cstdint>
#include <string_view>
#include <vector>

#include "host/learn/identify/plans.hpp"
#include "host/learn/identify/ranking.hpp"
#include "host/learn/identify/tasks.hpp"

namespace credence::detail {

inline constexpr std::string_view kFirstStage = "linear models";

/// What a search fits and scores.
enum class Aim {
  free_runs,
  /// One row ahead, which feedback cannot flatter.
  predictions,
  /// Free runs of a few dozen rows, from starts that suit feedback.
  short_runs
};

/// Chooses a structure by its error on held-out rows: linear models of rising order, and then, with hidden
/// units, one change after another for as long as each helps. Its choices depend on the results and on a
/// count of work, never on a clock. What it has found so far may be read from its runner's watch.
class StructureSearch {
 public:
  /// Of the best model on held-out rows, as shares of the outputs' sds.
  struct Noise {
    double free_run;  ///< all of the noise, or more: feedback cannot flatter a model that predicts
    double innovation;
  };

  /// Throws InputError for a log that is too short, or options that no model can meet.
  StructureSearch(const Problem& problem, const IdentifyOptions& options, Aim aim, TaskRunner& runner);

  /// One that predicts asks `is_wanted` as it goes, and gives up, with false, once that says no. One of short
  /// runs gives up if their noise is too large.
  bool run(const std::function<bool(const Noise&)>& is_wanted = {});

  /// The rest of a `run` that was refuted.
  bool go_on(const std::function<bool(const Noise&)>& is_wanted);
  /// Whether it gave up because no model that it could afford predicts nearly as well as an autoregression.
  [[nodiscard]] bool is_refuted() const { return is_refuted_; }

  [[nodiscard]] const Ranking& ranking() const { return ranking_; }
  /// Of the best model and of the best linear model, once `run` has returned.
  [[nodiscard]] const FinalFits& final_fits() const { return final_fits_; }
  [[nodiscard]] const FinalFits& linear_final_fits() const { return linear_final_fits_; }
  /// Whether the budget ended the search while a larger structure might still have gained.
  [[nodiscard]] bool is_cut_short() const;

  [[nodiscard]] std::string_view stage() const { return stage_; }
  /// A guess at the share of all the work that is done, given that of the present round.
  [[nodiscard]] double fraction(double of_round) const;
  [[nodiscard]] double evaluations() const { return evaluations_; }

 private:
  static constexpr int kLeastStarts = 3;

  class LinearStarts;
  /// How a structure with hidden units is tried, and about how much work that is.
  struct Trial {
    int starts, steps;
    double work;
  };

  [[nodiscard]] bool predicts() const { return aim_ == Aim::predictions; }
  void begin_stage(std::string_view name, double until);
  std::vector<Candidate> round(std::size_t count, const TaskRunner::Task& task);
  std::vector<Candidate> train(const std::vector<Candidate>& candidates, int steps, bool from_shortest);
  void train_and_rank(const std::vector<Candidate>& candidates, int steps, bool from_shortest);
  [[nodiscard]] double worth_going_on() const;
  [[nodiscard]] double budget() const;
  [[nodiscard]] double work_of_step(const StateSpace& shape, bool modal, bool is_final = false) const;
  [[nodiscard]] int steps_within(double share, double step, int usual) const;
  [[nodiscard]] Trial trial_of(const Structure& structure, bool modal) const;
  [[nodiscard]] bool affords(double work) const;
  void note_if_cut_short(const StructureFits& smaller, double work);
  std::vector<Candidate> with_units(const StructureFits& parent, const Structure& structure, int starts);
  void try_linear(int order, const std::vector<int>& delays);
  [[nodiscard]] bool grows_into(const Structure& structure) const;
  bool gains_by_trying(const Structure& structure);

  [[nodiscard]] const StructureFits* linear_parent(Structure structure) const;
  [[nodiscard]] std::size_t components_of_fold() const;
  void try_measured_states(Structure structure, std::span<const int> positions);
  bool gains_with_more_states();
  void try_forms();

  void choose_linear_order();
  void try_disturbances();
  [[nodiscard]] bool falls_behind_autoregression() const;
  [[nodiscard]] Noise measure_noise();
  [[nodiscard]] double free_run_error(std::vector<Stretch> Split::*part);
  bool gains_with(auto Structure::*part, const auto& value);
  void choose_predicting_states();
  void choose_states();
  void choose_width();
  void add_starts();
  [[nodiscard]] TrainingPlan affordable_final_plan(const Candidate& candidate) const;
  void finish();

  const Problem& problem_;
  IdentifyOptions options_;
  Aim aim_;
  bool is_refuted_ = false;
  TaskRunner& runner_;
  std::vector<Split> folds_;
  std::vector<int> orders_;
  Ranking ranking_;
  std::vector<const StructureFits*> cut_short_;  ///< whose next larger structure the budget refused
  FinalFits final_fits_, linear_final_fits_;
  std::uint32_t streams_ = 0;  ///< of random numbers, used so far
  std::string_view stage_;
  double done_ = 0, stage_end_ = 0;  ///< shares of all the work
  double work_ = 0, evaluations_ = 0;
};

}  // namespace credence::detail
