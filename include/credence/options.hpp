#pragma once

#include <credence/compute.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace credence {

enum class Activation { relu, silu, tanh };
enum class Likelihood { gaussian, student_t };
/// How the scale of the noise is found: stated, one learned value for each output, or learned from the input.
enum class Noise { known, constant, per_input };
/// Rungs of the estimator ladder. All have the same expectation. `pathwise` differentiates the model at each
/// particle, `tangent` once at the mean for its baseline, and the others not at all.
enum class Estimator { plain, baseline, antithetic, per_unit, pathwise, tangent };
/// How gradients become steps. `soap` is Adam in the eigenbases of each layer's gradients.
enum class Optimizer { adam, soap };
enum class Family { mean_field, mixture, flow };
enum class Prior { gaussian, uniform, max_entropy };

/// In place of a hidden layer's width: 32, or more if the search of `fit` finds that better.
inline constexpr int kChosenWidth = std::numeric_limits<int>::min();

/// What the model p(o', r | o, a; θ) is. It is fixed for the life of a posterior.
struct ModelOptions {
  std::vector<int> hidden = {kChosenWidth, kChosenWidth};  ///< empty: a linear model with a bias
  Activation activation = Activation::silu;
  std::optional<Likelihood> likelihood;  ///< default: Student-t, or Gaussian when the noise is known
  std::optional<Noise> noise;            ///< default: known if `noise_scale` is given, else per_input
                                         ///< (constant for a linear model)
  std::optional<double> noise_scale;     ///< the known scale, in the data's units
  bool standardize = true;               ///< false: θ acts on the raw columns
  std::vector<std::string> angles;       ///< observations in radians
  int history = 0;                       ///< past steps of the episode that are also inputs
  bool saturate = true;                  ///< rollouts stop an observation at a limit where the data piles up
  std::vector<std::string> degrees;      ///< observations that are angles in degrees
  std::vector<std::string>
      quaternion;  ///< four observations for each attitude, w first; q and −q are the same

  bool operator==(const ModelOptions&) const = default;
};

/// Where a run stands, for a schedule.
struct SchedulePoint {
  std::size_t step = 0;   ///< steps taken in this run
  std::size_t steps = 0;  ///< steps that the run will take
  std::size_t rows = 0;   ///< |D|
};

/// A factor on the temperature β. The entropy term of Eq. (6) has the weight β · factor · |B| / |D|.
struct Schedule {
  enum class Kind { bayes, power, anneal, custom };

  /// A factor of 1: the entropy term fades as 1 / |D|.
  static Schedule bayes() { return {.stated = true}; }
  /// The entropy term fades as 1 / |D|^exponent.
  static Schedule power(double exponent) { return {Kind::power, exponent, {}}; }
  /// The factor moves geometrically from `start` to 1 over the first half of the run.
  static Schedule anneal(double start) { return {Kind::anneal, start, {}}; }
  /// The caller's own factor. A file cannot hold it, so a fit that uses one cannot be resumed.
  static Schedule custom(std::function<double(const SchedulePoint&)> factor) {
    return {Kind::custom, 0, std::move(factor)};
  }

  /// The factor at a point. One that is not positive and finite is an InputError.
  [[nodiscard]] double operator()(const SchedulePoint& point) const;

  Kind kind = Kind::bayes;
  double parameter = 0;
  std::function<double(const SchedulePoint&)> factor;
  bool stated = false;  ///< tells `bayes()` from a schedule that was left out, which a Start would fill in
};

/// How the posterior is learned. What is stated is obeyed; what is left out is chosen.
struct TrainingOptions {
  std::optional<Estimator> estimator;  ///< default: tangent (baseline for a flow)
  std::optional<int> particles;  ///< for each component; default 2 for tangent, 64 for a flow, otherwise 8
  std::optional<int> batch;      ///< default 128
  std::optional<std::size_t> steps;  ///< of `fit`; default: chosen on held-out rows
  std::optional<double>
      learning_rate;              ///< the optimiser's peak rate; default 0.01, and more for soap's short runs
  std::optional<Family> family;   ///< default: a mixture (mean-field for a linear model)
  std::optional<int> components;  ///< networks in the mixture; default 4
  std::optional<Prior> prior;     ///< default: Gaussian
  std::optional<double> prior_sd;     ///< every weight and bias is N(0, prior_sd²); default: scaled by layer
  std::optional<double> temperature;  ///< β; default: chosen on held-out rows by `fit`, and 1 in a Learner
  Schedule schedule;
  /// Default: soap for a network under the tangent or the pathwise estimator, otherwise adam.
  std::optional<Optimizer> optimizer;
};

struct FitOptions {
  ModelOptions model;
  TrainingOptions training;
  std::uint64_t seed = 0;
  Compute compute;
};

}  // namespace credence
