#pragma once

#include <deque>
#include <vector>

#include "host/learn/identify/candidate.hpp"

namespace credence::detail {

/// What the search chooses.
struct Structure {
  int states = 0;  ///< without the disturbances
  int hidden = 0;
  int integrators = 0;
  std::vector<int> delays;
  bool measured = false;  ///< as in Candidate
  Form form = Form::general;
  int disturbances = 0;

  bool operator==(const Structure&) const = default;
};

/// The starts of one structure, and how well they simulate the rows that they did not see.
struct StructureFits {
  std::vector<Candidate> starts;  ///< at least one for each fold in use
  double cells = 0;               ///< that were held out, in all folds
  bool on_new_motions = false;    ///< those cells are of motions that the training rows do not make

  [[nodiscard]] Structure structure() const;
  [[nodiscard]] const StateSpace& shape() const { return starts.front().shape; }
  /// Whether all of its starts are.
  [[nodiscard]] bool is_modal() const;
  [[nodiscard]] const Candidate& best_start(int fold) const;
  /// The geometric mean over the folds of their best start's error.
  [[nodiscard]] double error() const;
  /// The same of their criteria.
  [[nodiscard]] double criterion() const;
  /// What structures are chosen by: the criterion, with penalties for size, and discounts for what held-out
  /// rows cannot show.
  [[nodiscard]] double penalised_criterion() const;
};

/// Every structure that has been tried. A pointer to one stays valid.
class Ranking {
 public:
  /// With `must_have_units`, a linear model is the best only until there is another.
  Ranking(bool must_have_units, double held_out_cells, bool on_new_motions = false)
      : must_have_units_(must_have_units),
        blank_{.cells = held_out_cells, .on_new_motions = on_new_motions} {}

  void add(const Candidate& start);

  /// Each of these four is null if there is none.
  [[nodiscard]] const StructureFits* find(const Structure& structure) const;
  [[nodiscard]] const StructureFits* best_linear() const;
  /// Of those that beat the best linear model, if any does.
  [[nodiscard]] const StructureFits* best_with_units() const;
  [[nodiscard]] const StructureFits* best() const;

  /// The structure and those that nearly tie with it, best first: those of its kind, linear or not, with its
  /// delays and integrators, and an error near its own. Held-out rows cannot tell them apart, and their
  /// starts' errors partly cancel in a mixture.
  [[nodiscard]] std::vector<const StructureFits*> with_near_ties(const StructureFits& fits) const;
  /// Up to `count` for each fold of all their starts.
  [[nodiscard]] std::vector<Candidate> best_starts(const StructureFits& fits, std::size_t count) const;

  [[nodiscard]] const std::deque<StructureFits>& all() const { return tried_; }

 private:
  bool must_have_units_;
  StructureFits blank_;
  std::deque<StructureFits> tried_;
};

}  // namespace credence::detail
