#include "host/learn/calibrate/misfit.hpp"

#include <fmt/format.h>
#include <boost/math/special_functions/gamma.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>

#include "host/learn/calibrate/descent.hpp"
#include "host/log/lagged.hpp"

namespace credence::calibration {

namespace {

constexpr Index kBlocks = 16;
/// The chance of a false alarm from each kind of test.
constexpr double kFalseAlarm = 1e-4;
/// Noise that is merely uneven in size, or not Gaussian, can bring the blocks' disagreement this far.
constexpr double kMostInnocentDisagreement = 3;
/// Noise is not both this many times its own innovations, and this share of its signal.
constexpr double kDriftRatio = 8, kDriftShare = 0.15;
/// In rows. Lags of these lengths stand for the way from an effect that no action can mimic to a sensor.
constexpr std::array kTimeConstants{1.0, 3.0, 12.0, 48.0};
/// Of the delay that the log itself shows. The simulator may have a part of that, and noise lengthens it.
constexpr std::array kTrialShares{0.25, 0.5, 0.75, 1.0};
/// The likeliest of them is fitted if its score has less than this chance, and is real if it gains so many
/// nats.
constexpr double kSuspectChance = 0.01, kDelayNats = 20;
constexpr int kDelaySteps = 10;
constexpr double kDelayTolerance = 0.5;  // in standard deviations
/// A force is tried at this share of its action's size. Each one costs a roll-out, and the actions share
/// about so many.
constexpr double kTrialForce = 1e-3;
constexpr Index kTrialForces = 240;

/// The usual shapes of what a simulator lacks: a gain, dry friction, an asymmetry, drag, a stiffening spring.
struct ForceShape {
  const char* words;
  double (*of)(double);
};
constexpr std::array<ForceShape, 5> kForceShapes{
    {{"", [](double x) { return x; }},
     {"the sign of ", [](double x) { return x == 0 ? 0 : std::copysign(1.0, x); }},
     {"the square of ", [](double x) { return x * x; }},
     {"the signed square of ", [](double x) { return x * std::abs(x); }},
     {"the cube of ", [](double x) { return x * x * x; }}}};

double chi_square_tail(double statistic, double dof) { return boost::math::gamma_q(dof / 2, statistic / 2); }

/// Something that noise must be independent of, in each row of the record.
struct Cause {
  std::string name;
  Vector values;
};

/// Each row's value from `delay` rows before it in its episode, and 0 in the first ones.
Vector delayed(const Record& record, const Vector& values, Index delay) {
  Vector before = Vector::Zero(values.size());
  for (const Log::Episode& episode : record.episodes) {
    const Index rows = static_cast<Index>(episode.rows()) - delay;
    if (rows > 0) before.segment(episode.begin + delay, rows) = values.segment(episode.begin, rows);
  }
  return before;
}

/// By observation, in nats and but for a constant: how unlikely the misses are as autoregressive noise.
Vector surprise_of(const Fit& fit) {
  const Noise noise = autoregressive_noise(fit.record(), fit.layout(), fit.misses());
  Vector nats(fit.layout().outputs);
  for (Index j = 0; j < nats.size(); ++j)
    nats[j] = fit.layout().samples(j) * std::log(noise.outputs[j].sd.back());
  return nats;
}

/// Score tests of whether the residuals have a part that follows something else, and that the parameters and
/// the states cannot take up.
class RelationTests {
 public:
  explicit RelationTests(const Fit& fit)
      : fit_(fit),
        record_(fit.record()),
        layout_(fit.layout()),
        residual_(fit.residual()),
        directions_(multiply(fit.jacobian(), detail::power_of(fit.precision(), -0.5, 1))) {}

  std::optional<Misfit> run() {
    for (Index j = 0; j < layout_.outputs; ++j) {
      test(in_sensor(j, Vector::Ones(record_.obs.cols())).leftCols(1), "has a constant part");
      for (const Cause& cause : motion_of(j)) test(in_sensor(j, cause.values), "follows " + cause.name);
      // Under feedback a row's own action answers that row's noise, so only earlier ones count.
      for (Index i = 0; i < record_.actions.rows(); ++i)
        test(in_sensor(j, delayed(record_, record_.actions.row(i), 1)), "follows " + action_name(i));
    }
    // Under feedback an action answers its own row, so the search begins a row earlier.
    Matrix earlier = record_.actions.transpose();
    for (auto action : earlier.colwise()) action = delayed(record_, action, 1);
    const auto delays = detail::find_delays(detail::standardised(earlier),
                                            detail::standardised(record_.obs.transpose()), record_.episodes);
    for (Index i = 0; i < record_.actions.rows(); ++i) {
      const Vector action = record_.actions.row(i);
      std::set<Index> trials{1};
      for (const double share : kTrialShares)
        trials.insert(std::lround(std::ceil(share * (delays[i].rows + 1))));
      for (const Index rows : trials) {
        const double chance = test(response_to(i, delayed(record_, action, rows) - action), delay_of(i));
        if (chance < suspect_.chance) suspect_ = {i, rows, chance};
      }
      const Vector to_offset = response_to(i, Vector::Ones(action.size()));
      test(to_offset, "looks like an offset of " + action_name(i));
      for (const ForceShape& shape : kForceShapes)
        test(response_to(i, action.unaryExpr(shape.of)),
             fmt::format("follows {}{}", shape.words, action_name(i)));
      for (const Index j : most_moved(to_offset)) {
        for (const Cause& cause : motion_of(j)) {
          test(response_to(i, cause.values),
               fmt::format("looks like a force beside {} that follows {}", action_name(i), cause.name));
        }
      }
    }
    return least_chance_ * tests_ < kFalseAlarm ? std::optional(strongest_) : fit_suspect_delay();
  }

 private:
  struct Delay {
    Index action = 0, rows = 0;
    double chance = kSuspectChance;
  };

  /// What a long delay leaves is so large that the noise model grows to hide it from a score test. The ratio
  /// of likelihoods, each with its own noise, still shows it.
  [[nodiscard]] std::optional<Misfit> fit_suspect_delay() const {
    if (suspect_.rows == 0) return std::nullopt;
    Record late = record_;
    late.actions.row(suspect_.action) = delayed(record_, record_.actions.row(suspect_.action), suspect_.rows);
    Fit other(fit_.rollouts(), late, layout_, fit_.u());
    other.assume(fit_.sparsity());
    other.hold_hidden_states(fit_.holds_hidden_states());
    if (!other.start()) return std::nullopt;
    other.test_sparsity();
    descend(other, kDelaySteps, kDelayTolerance, [&] { other.use_tempered_noise(); });
    const Vector gains = surprise_of(fit_) - surprise_of(other);
    if (!(gains.sum() > kDelayNats)) return std::nullopt;
    return Misfit{std::ranges::max_element(gains) - gains.begin(), delay_of(suspect_.action)};
  }

  [[nodiscard]] std::string delay_of(Index i) const { return "looks like a delay of " + action_name(i); }

  [[nodiscard]] std::string action_name(Index i) const {
    return fmt::format("'{}'", record_.columns.action[i]);
  }

  /// Each shape of a simulated observation, and of its rate.
  [[nodiscard]] std::vector<Cause> motion_of(Index output) const {
    Vector level = Vector::Zero(record_.obs.cols()), rate = level;
    for (const Segment& segment : layout_.segments) {
      for (Index row = 0; row < segment.rows; ++row) {
        const Index place = segment.begin + row;
        level[place] = fit_.simulated()[segment.first_cell + row * layout_.outputs + output];
        if (row > 0) rate[place] = level[place] - level[place - 1];
      }
    }
    std::vector<Cause> causes;
    for (const ForceShape& shape : kForceShapes) {
      const std::string& name = record_.columns.obs[output];
      causes.push_back({fmt::format("{}'{}'", shape.words, name), level.unaryExpr(shape.of)});
      causes.push_back({fmt::format("{}the rate of '{}'", shape.words, name), rate.unaryExpr(shape.of)});
    }
    return causes;
  }

  /// Cells × time constants: the values, lagged, in one observation alone.
  [[nodiscard]] Matrix in_sensor(Index output, const Vector& values) const {
    Matrix changes = Matrix::Zero(layout_.cells(), kTimeConstants.size());
    for (Index k = 0; k < changes.cols(); ++k) {
      for (const Segment& segment : layout_.segments) {
        double level = 0;
        for (Index row = 0; row < segment.rows; ++row) {
          level += (values[segment.begin + row] - level) / kTimeConstants[k];
          const Index cell = segment.first_cell + row * layout_.outputs + output;
          changes(cell, k) = std::isnan(layout_.logged[cell]) ? 0 : level;
        }
      }
    }
    return changes;
  }

  /// Added to an action, a force reaches the sensors through the simulator's own dynamics.
  [[nodiscard]] Vector response_to(Index action, const Vector& force) const {
    const double scale = kTrialForce * record_.actions.row(action).norm() / force.norm();
    if (!(scale > 0) || !std::isfinite(scale)) return Vector::Zero(layout_.cells());
    Matrix change = Matrix::Zero(record_.actions.rows(), record_.actions.cols());
    change.row(action) = scale * force;
    return fit_.response_to(change);
  }

  /// As many outputs as one action has forces for. What acts beside an action, as its own joint's friction
  /// does, mostly follows those that it moves most.
  [[nodiscard]] std::vector<Index> most_moved(const Vector& response) const {
    // An output has two forces of each shape, and the action's own tests take about as many.
    const Index count = kTrialForces / record_.actions.rows() / (2 * std::ssize(kForceShapes)) - 1;
    const Vector shares =
        rms_of(record_, layout_, response.array().isNaN().select(0, response)).cwiseQuotient(record_.spread);
    std::vector<Index> outputs(layout_.outputs);
    std::iota(outputs.begin(), outputs.end(), 0);
    std::ranges::sort(outputs, {}, [&](Index j) { return std::pair(-shares[j], j); });
    outputs.resize(std::clamp<Index>(count, 1, layout_.outputs));
    std::ranges::sort(outputs);
    return outputs;
  }

  /// The scores' variance is taken from the scores themselves, so the test holds for noise of uneven size.
  /// Returns the chance of such scores from noise.
  double test(const Matrix& changes, std::string evidence) {
    constexpr double kCollinear = 1e-9;
    Matrix scores = fit_.beyond_states(changes);
    scores -= multiply(directions_, detail::column_products(directions_, scores));
    scores = residual_.asDiagonal() * scores;
    const double size = scores.squaredNorm();
    if (!(size > 0) || !std::isfinite(size)) return 1;
    const Matrix root = detail::power_of(detail::gram_of(scores), -0.5, kCollinear * size);
    const Vector by_cell =
        multiply(scores, multiply(root, multiply(root, scores.colwise().sum().transpose())));
    const double chance = chi_square_tail(std::max(by_cell.sum(), 0.0), changes.cols());
    ++tests_;
    if (chance >= least_chance_) return chance;
    least_chance_ = chance;
    strongest_.evidence = std::move(evidence);
    Eigen::Map<const Matrix>(by_cell.data(), layout_.outputs, layout_.cells() / layout_.outputs)
        .rowwise()
        .sum()
        .maxCoeff(&strongest_.output);
    return chance;
  }

  const Fit& fit_;
  const Record& record_;
  const Layout& layout_;
  Vector residual_;
  Matrix directions_;  ///< the residuals' response to a standard deviation along each axis of the posterior
  Misfit strongest_;
  Delay suspect_;
  double least_chance_ = 1, tests_ = 0;
};

}  // namespace

Disagreement disagreement(const Fit& fit) {
  const Layout& layout = fit.layout();
  const Index dim = fit.u().size(), rows = layout.cells() / layout.outputs;
  const Matrix root = detail::power_of(fit.precision(), -0.5, 1), jacobian = multiply(fit.jacobian(), root);
  const Vector residual = fit.residual();
  Matrix observed = Matrix::Zero(dim, dim), expected = observed;
  double squares = 0;
  for (Index b = 0; b < kBlocks; ++b) {
    const Index first = b * rows / kBlocks * layout.outputs,
                cells = (b + 1) * rows / kBlocks * layout.outputs - first;
    const Matrix block = jacobian.middleRows(first, cells), leverage = detail::gram_of(block);
    observed += detail::gram_of(multiply(residual.segment(first, cells).transpose(), block));
    // The fit has already taken the leverage's share out of this block's score.
    const Matrix variance = leverage - multiply(leverage, leverage);
    expected += variance;
    squares += variance.squaredNorm();
  }
  // In one direction's worth of information: with less, the blocks have nothing to compare.
  constexpr double kLeastExpected = 0.1;
  if (!(expected.trace() > kLeastExpected)) return {};
  const double pooled = observed.trace() / expected.trace(), dof = std::pow(expected.trace(), 2) / squares;
  const auto by_parameter = [&](const Matrix& sums) {
    return Vector(multiply(root, multiply(sums, root)).diagonal());
  };
  const Vector floor = kLeastExpected * root.rowwise().squaredNorm();
  return {pooled, by_parameter(observed).cwiseQuotient(by_parameter(expected).cwiseMax(floor)).maxCoeff(),
          chi_square_tail(pooled * dof, dof)};
}

std::optional<Misfit> find_misfit(const Fit& fit) {
  if (std::optional<Misfit> relation = RelationTests(fit).run()) return relation;
  const Vector shares = rms_of(fit.record(), fit.layout(), fit.misses()).cwiseQuotient(fit.record().spread);
  for (Index j = 0; j < shares.size(); ++j) {
    const std::vector<double>& sd = fit.noise().outputs[j].sd;
    if (shares[j] > kDriftShare && sd.front() > kDriftRatio * sd.back())
      return Misfit{j, "is far larger and smoother than the sensor's noise"};
  }
  const Disagreement blocks = disagreement(fit);
  if (blocks.pooled < kMostInnocentDisagreement || blocks.chance > kFalseAlarm) return std::nullopt;
  return Misfit{std::ranges::max_element(shares) - shares.begin(),
                "asks for other parameters in other parts of the log"};
}

}  // namespace credence::calibration
