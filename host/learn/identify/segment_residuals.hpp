#pragma once

#include <span>
#include <vector>

#include "host/learn/identify/candidate.hpp"
#include "host/learn/identify/gauss_newton.hpp"
#include "host/learn/identify/segments.hpp"
#include "host/learn/identify/step_size.hpp"

namespace credence::detail {

/// Of an output's sd. Smaller errors are those of single precision, and tell no model from another.
inline constexpr double kLeastError = 3e-5;

/// A back end with the record that it holds, and counts of what it has been asked for.
class SegmentRuns {
 public:
  SegmentRuns(TrajectoryBackend& backend, const Units& units, int warm_up)
      : backend_(backend, units), units_(units), warm_up_(warm_up) {}

  void store(Record record);
  /// Of particles like the candidate's θ. It lasts until the next.
  Simulation simulation(const Candidate& kind, std::span<const double> particles, const Segments& segments);

  [[nodiscard]] TrajectoryBackend& backend() const { return *backend_; }
  [[nodiscard]] const Record& record() const { return record_; }
  [[nodiscard]] const Units& units() const { return units_; }
  [[nodiscard]] int warm_up() const { return warm_up_; }

  double evaluations = 0, work = 0;  ///< as in Candidate

 private:
  RecordBackend backend_;
  const Units& units_;
  int warm_up_;
  Record record_;
  std::vector<float> particles_;
};

/// The residuals of sets of segments. Each set's residuals of each output are divided by their own size and
/// their correlation.
class SegmentResiduals final : public Residuals {
 public:
  /// The log shows each of its motions `repeats` times, which tells little more than once.
  SegmentResiduals(SegmentRuns& runs, const Candidate& kind, const FreeWeights& free, double repeats)
      : runs_(runs), kind_(kind), free_(free), shape_(free.shape()), repeats_(repeats) {}

  /// Cuts a set from the stretches; see Cut.
  void add(std::span<const Stretch> stretches, std::size_t length, const StepSize& size,
           std::size_t wanted_segments);

  /// Measures the residuals at θ, and weights them from now on as if they were its noise.
  void reweigh(std::span<const double> theta);

  [[nodiscard]] double independent_cells() const { return independent_cells_; }
  [[nodiscard]] double probe() const { return probe_; }
  [[nodiscard]] const FreeWeights& free() const { return free_; }

  std::vector<double> squares(std::span<const double> free) override;
  /// Where there is a sample, this is its estimate of the whole.
  std::vector<double> gram(std::span<const double> free) override;
  /// As Descent::loss.
  double gradient(std::span<const double> free, std::span<double> gradient);

 private:
  struct Set {
    Segments segments, sample;
    std::vector<float> weights;  ///< by output
  };

  void reweigh(std::span<const double> theta, Set set);
  void add_tiers(const Set& set, std::span<const float> residuals, std::span<const double> variances);

  SegmentRuns& runs_;
  const Candidate& kind_;
  const FreeWeights& free_;
  StateSpace shape_;
  double repeats_;
  std::vector<Set> cuts_;  ///< as they were added
  std::vector<Set> sets_;  ///< the same segments, as they were last weighed
  double independent_cells_ = 0;
  double probe_ = 0;
};

}  // namespace credence::detail
