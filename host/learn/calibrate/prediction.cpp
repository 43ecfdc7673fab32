#include "host/learn/calibrate/prediction.hpp"

#include <credence/limits.hpp>

#include <algorithm>
#include <array>

#include "host/base/statistics.hpp"
#include "host/base/turns.hpp"
#include "host/log/split.hpp"
#include "host/model/quantiles.hpp"
#include "host/model/simulator/windows.hpp"

namespace credence::calibration {

namespace {

/// Places in the log from which the growth of a misfit is measured: about 6 errors lie above their 90%
/// quantile.
constexpr std::size_t kMisfitStarts = 64;
/// Of the variance of those errors: so much stays noise, since a state without draws has no other doubt.
constexpr double kLeastNoiseShare = 0.25;
/// The last rows of a warm-up that a state is tried from, where 0 is all.
constexpr std::array kRowsTried{0, 12, 3, 1};
/// In an observation's standard deviations: a restart that misses by less is exact but for rounding.
constexpr double kExactRestart = 1e-9;

Eigen::Map<const Matrix> outputs_in(const Layout& layout, const Vector& cells, Index segment) {
  return {&cells[layout.segments[segment].first_cell], layout.outputs, layout.segments[segment].rows};
}

/// With each angle going on from its first value, where a simulator may have wrapped it.
Matrix unwrapped(const Record& record, Matrix outputs) {
  for (Index j = 0; j < outputs.rows(); ++j) {
    for (Index row = 1; row < outputs.cols() && record.radian[j] > 0; ++row)
      outputs(j, row) = detail::nearest_turn(outputs(j, row), outputs(j, row - 1), record.radian[j]);
  }
  return outputs;
}

/// By row but the last: how far the outputs move to the next.
Vector motion_in(const Record& record, const Matrix& wrapped) {
  const Matrix outputs = unwrapped(record, wrapped);
  const Index steps = outputs.cols() - 1;
  return (record.spread.cwiseInverse().asDiagonal() * (outputs.rightCols(steps) - outputs.leftCols(steps)))
      .colwise()
      .norm();
}

/// The fitted run that moves most, since any simulator can stand still.
ReferenceRun reference_of(const Fit& fit, Index delay) {
  const Layout& layout = fit.layout();
  Vector motions(layout.size());
  for (Index s = 0; s < layout.size(); ++s)
    motions[s] = motion_in(fit.record(), outputs_in(layout, fit.simulated(), s)).sum();
  const Index s = std::ranges::max_element(motions) - motions.begin();
  const Segment& segment = layout.segments[s];
  const Index begin = std::max<Index>(segment.begin - delay, fit.record().episodes[segment.episode].begin);
  return {window_of(fit.record(), begin, segment.begin, begin, segment.begin + segment.rows), fit.u(),
          fit.state(s).first, layout.of(fit.simulated(), s)};
}

/// Starts the simulator anew where the reference run moves most after its first quarter, and sees if it goes
/// on alike.
void test_restart(Calibrated& model, Rollouts& rollouts, const Record& record) {
  constexpr Index kShortestTest = 8;
  Window window = model.reference.window;
  Matrix outputs = model.reference.outputs.reshaped(model.spread.size(), window.rows() - window.first);
  model.whole_state = model.restarted;
  if (outputs.cols() < kShortestTest) {
    while (window.rows() < window.first + kShortestTest)
      window.time.push_back(window.time.back() + model.usual_dt);
    outputs = WindowRuns(model, rollouts, {&window, 1})
                  .run(rollouts.values(model.reference.u), model.reference.state)
                  .of(0);
    if (outputs.hasNaN()) return;
  }
  const Index rows = std::min<Index>(limits::kWarmUp, outputs.cols() / 2),
              earliest = (outputs.cols() + 3) / 4;
  const Vector motion = motion_in(record, outputs).segment(earliest, outputs.cols() - rows - earliest);
  const Index row = earliest + (std::ranges::max_element(motion) - motion.begin());
  window.first += row;
  window.time.resize(window.first + rows);
  window.actions.resize(
      std::min<std::size_t>(window.actions.size(), window.rows() * model.action_spread.size()));
  const Matrix later = unwrapped(record, outputs.middleCols(row, rows));
  const Restart restart = restart_at(model, rollouts, model.reference.u, window, later);
  model.whole_state |= (restart.miss.array() <= tolerance_of(model).array()).all();
  model.shown_state = (restart.miss.array() <= kExactRestart * model.spread.array()).all();
  for (Index i = 0; i < std::ssize(rollouts.states()); ++i) {
    const Index j =
        std::ranges::find(model.columns.obs, rollouts.states()[i].measured_by) - model.columns.obs.begin();
    model.shown_state &=
        j < later.rows() && std::abs(restart.state[i] - later(j, 0)) <= kExactRestart * model.spread[j];
  }
}

/// Warm-ups that are spread over the log, each with up to `steps` rows after it.
class Trials {
 public:
  Trials(const Calibrated& model, const Fit& fit, Index steps)
      : model_(model), record_(fit.record()), sparsity_(fit.sparsity()) {
    std::vector<std::pair<Index, const Log::Episode*>> places;
    for (const Log::Episode& episode : record_.episodes) {
      const std::size_t stride = model.starts_anywhere() ? 1 : episode.rows();
      for (std::size_t row = episode.begin; row + model.warm_up < episode.end; row += stride)
        places.emplace_back(row, &episode);
    }
    const std::size_t count = std::min(kMisfitStarts, places.size());
    for (std::size_t k = 0; k < count; ++k) {
      const auto [first, episode] = places[detail::sampled_place(k, count, places.size())];
      const Index begin = std::max<Index>(first - delay_rows(model), episode->begin),
                  logged = first + model.warm_up;
      windows_.push_back(
          window_of(record_, begin, first, logged, std::min<Index>(logged + steps, episode->end)));
      read_last(windows_.back(), record_.obs.rows(), model.rows_read);
      rows_.push_back({begin + windows_.back().first, logged});
    }
  }

  /// A misfit is far smaller within a few rows than over a long run, but it is not below the sensors' noise.
  [[nodiscard]] Noise noise_within(Rollouts& rollouts, const Noise& sensors) const {
    const WindowRuns runs(model_, rollouts, windows_);
    StateFit fit(rollouts, runs.record(), runs.warm_ups(), model_.u);
    fit.assume(sparsity_);
    fit.hold_hidden_states(model_.held);
    fit.estimate_states(model_.noise);
    const Vector rms = rms_of(record_, fit.layout(), fit.misses().array().isNaN().select(0, fit.misses()));
    Noise noise{.widening = Vector::Ones(rms.size())};
    for (Index j = 0; j < rms.size(); ++j)
      noise.outputs.push_back({.sd = {std::max(rms[j], sensors.outputs[j].sd.back())}});
    return noise;
  }

  /// Adds the sizes of their errors, by `step_bin` and then by observation.
  void add_errors(Rollouts& rollouts, std::vector<std::vector<double>>& errors) const {
    const Particles centre = draw_particles(model_, 0, 0);
    const WindowRuns runs(model_, rollouts, windows_);
    const Paths paths = runs.run(centre.values, runs.estimate(centre, &sparsity_));
    for (Index w = 0; w < std::ssize(windows_); ++w) {
      const auto [first, logged] = rows_[w];
      for (Index row = logged; row < first + paths.of(w).cols(); ++row) {
        for (Index j = 0; j < record_.obs.rows(); ++j) {
          const double error = record_.difference(j, paths.of(w)(j, row - first), record_.obs(j, row));
          if (!std::isnan(error))
            errors[step_bin(row - logged) * record_.obs.rows() + j].push_back(std::abs(error));
        }
      }
    }
  }

  /// Observations × bins: the mean variance that the doubt about the state alone gives.
  [[nodiscard]] Matrix state_variance(Rollouts& rollouts, Index bins) const {
    const Index n = model_.first_state.size();
    const Particles axes{draw_particles(model_, 0, 0).values.replicate(1, 1 + n),
                         std::sqrt(n) * Matrix::Identity(n, n)};
    const WindowRuns runs(model_, rollouts, windows_);
    const Paths paths = runs.run(axes.values, runs.estimate(axes, &sparsity_));
    Matrix sums = Matrix::Zero(record_.obs.rows(), bins), counts = sums;
    for (Index w = 0; w < std::ssize(windows_); ++w) {
      const Matrix sd = paths.sd(w).rightCols(paths.of(w).cols() - (rows_[w][1] - rows_[w][0]));
      for (Index step = 0; step < sd.cols() && !sd.hasNaN(); ++step) {
        sums.col(step_bin(step)) += sd.col(step).cwiseAbs2();
        counts.col(step_bin(step)).array() += 1;
      }
    }
    return sums.cwiseQuotient(counts.cwiseMax(1));
  }

 private:
  const Calibrated& model_;
  const Record& record_;
  const Sparsity& sparsity_;
  std::vector<Window> windows_;
  std::vector<std::array<Index, 2>> rows_;  ///< in the record: where each starts, and where its warm-up ends
};

/// Observations × bins: the sd whose band holds 90% of the errors, or that of the whole fit while there are
/// none.
Matrix band_sd(const Calibrated& model, std::vector<std::vector<double>> errors) {
  const Index outputs = model.spread.size();
  Matrix sd(outputs, std::ssize(errors) / outputs);
  for (Index j = 0; j < outputs; ++j) {
    double most = 0;  // the last bins rest on a few starts, and an error does not shrink with distance
    for (Index bin = 0; bin < sd.cols(); ++bin) {
      if (std::vector<double>& sizes = errors[bin * outputs + j]; !sizes.empty())
        most = std::max(most, detail::quantile(sizes, 0.9) / detail::kZ90);
      sd(j, bin) = most > 0 ? most : model.summary.noise[j].sd;
    }
  }
  return sd;
}

/// A simulator that misses something drifts from the log even within a warm-up, so its last rows alone may
/// give the better state. The bands are then as wide as the errors of such runs in the log.
void measure_misfit(Calibrated& model, Rollouts& rollouts, const Fit& fit) {
  const Record& record = fit.record();
  const Noise sensors = autoregressive_noise(record, fit.layout(), fit.misses());
  const auto no_errors = [&](std::size_t steps) {
    return std::vector<std::vector<double>>((step_bin(steps) + 1) * record.obs.rows());
  };
  std::vector<std::vector<double>> errors;
  Noise noise;
  double least = HUGE_VAL;
  int best = 0;
  for (const int rows : kRowsTried) {
    if (rows > 0 && (rows >= model.warm_up || !model.starts_anywhere())) continue;
    model.rows_read = rows;
    const Trials trials(model, fit, limits::kWarmUp);
    model.warm_up_noise = trials.noise_within(rollouts, sensors);
    std::vector<std::vector<double>> own = no_errors(limits::kWarmUp);
    trials.add_errors(rollouts, own);
    const double score = band_sd(model, own).array().log().sum();
    if (score < least) least = score, best = rows, noise = model.warm_up_noise, errors = std::move(own);
  }
  model.rows_read = best;
  model.warm_up_noise = noise;
  errors.resize(std::max(errors.size(), no_errors(record.longest_episode()).size()));
  Trials(model, fit, record.longest_episode()).add_errors(rollouts, errors);
  // Those errors include the state's, which a prediction's own draws add again.
  const Matrix whole = band_sd(model, std::move(errors));
  const Matrix drawn = Trials(model, fit, limits::kWarmUp).state_variance(rollouts, whole.cols());
  model.noise_sd = (whole.cwiseAbs2() - drawn).cwiseMax(kLeastNoiseShare * whole.cwiseAbs2()).cwiseSqrt();
}

double usual_step_of(const Record& record) {
  std::vector<double> steps;
  for (const Log::Episode& episode : record.episodes) {
    for (std::size_t row = episode.begin + 1; row < episode.end; ++row)
      steps.push_back(record.time[row] - record.time[row - 1]);
  }
  return detail::median(steps);
}

}  // namespace

Calibrated calibrated_from(const Fit& fit, const Vector& u, CalibrationSummary summary,
                           const SimulatorSpec& simulator, CalibrateOptions options) {
  const Record& record = fit.record();
  const Layout& layout = fit.layout();
  options.compute.cluster = nullptr;
  options.progress = nullptr;
  options.checkpoint.clear();
  options.resume.clear();
  Calibrated model{std::move(summary),
                   record.columns,
                   std::move(options),
                   simulator.setup,
                   fit.rollouts().log_fingerprint(),
                   fit.rollouts().problem_fingerprint()};
  for (const SimulatorState& state : fit.rollouts().states()) model.states.push_back(state.name);
  model.u = u;
  model.precision = fit.precision();
  model.warm_up_noise = model.noise = fit.noise();
  model.noise_sd.resize(layout.outputs, 1);
  for (Index j = 0; j < layout.outputs; ++j) model.noise_sd(j) = fit.noise().outputs[j].sd.front();
  model.spread = record.spread;
  model.action_spread.resize(record.actions.rows());
  for (Index i = 0; i < record.actions.rows(); ++i) model.action_spread[i] = spread_of(record.actions.row(i));
  model.sampled = (!record.obs.array().isNaN()).cast<double>().rowwise().mean();
  model.first_state = fit.state(0).first;
  model.usual_dt = record.columns.time.empty() ? model.options.dt : usual_step_of(record);
  model.restarted =
      std::ranges::adjacent_find(layout.segments, {}, &Segment::episode) != layout.segments.end();
  model.held = fit.holds_hidden_states();
  model.warm_up = static_cast<int>(
      std::min<std::size_t>({limits::kWarmUp, model.summary.segment, record.longest_episode() / 2}));
  model.state_spread = state_prior(record, cut(record, std::max(model.warm_up, 2), true),
                                   fit.rollouts().states(), fit.rollouts().delayed())
                           .spread;
  model.reference = reference_of(fit, delay_rows(model));

  Rollouts rollouts(simulator, model.parameters(), model.columns, model.options);
  test_restart(model, rollouts, record);
  if (!model.summary.explained) measure_misfit(model, rollouts, fit);
  return model;
}

}  // namespace credence::calibration
