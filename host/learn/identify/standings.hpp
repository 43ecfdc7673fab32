#pragma once

#include <deque>
#include <vector>

#include "host/learn/identify/candidate.hpp"

namespace credence::detail {

/// What the search chooses.
struct Structure {
  int states = 0;
  int hidden = 0;
  int integrators = 0;
  std::vector<int> delays;
  bool measured = false;  ///< as in Candidate
  Form form = Form::general;

  bool operator==(const Structure&) const = default;
};

/// The starts of one structure, and how well they simulate the rows that they did not see.
struct Contender {
  std::vector<Candidate> starts;  ///< at least one for each fold in use

  [[nodiscard]] Structure structure() const;
  [[nodiscard]] const StateSpace& shape() const { return starts.front().shape; }
  [[nodiscard]] const Candidate& best_start(int fold) const;
  /// The geometric mean over the folds of their best start's error.
  [[nodiscard]] double error() const;
  /// The same of their ranks.
  [[nodiscard]] double rank() const;
  /// What structures are chosen by: the rank, with an allowance for what held-out rows cannot show.
  [[nodiscard]] double handicapped_rank() const;
};

/// Every structure that has been tried. A pointer to one stays valid.
class Standings {
 public:
  /// With `must_have_units`, a linear model leads only until there is another.
  explicit Standings(bool must_have_units) : must_have_units_(must_have_units) {}

  void add(const Candidate& start);

  /// Each of these four is null if there is none.
  [[nodiscard]] const Contender* find(const Structure& structure) const;
  [[nodiscard]] const Contender* best_linear() const { return best_where(/*linear=*/true); }
  [[nodiscard]] const Contender* best_with_units() const { return best_where(/*linear=*/false); }
  [[nodiscard]] const Contender* leader() const;

  /// The contender and its rivals, best first: those of its kind, linear or not, with its delays and
  /// integrators, and an error near its own. Held-out rows cannot tell them apart, and their starts' errors
  /// partly cancel in a mixture.
  [[nodiscard]] std::vector<const Contender*> with_rivals(const Contender& contender) const;
  /// Up to `count` for each fold of all their starts.
  [[nodiscard]] std::vector<Candidate> best_starts(const Contender& contender, std::size_t count) const;

  [[nodiscard]] const std::deque<Contender>& all() const { return contenders_; }

 private:
  [[nodiscard]] const Contender* best_where(bool linear) const;

  bool must_have_units_;
  std::deque<Contender> contenders_;
};

}  // namespace credence::detail
