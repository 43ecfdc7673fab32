#include "host/learn/identify/subspace.hpp"

#include <credence/limits.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/learn/identify/modes.hpp"
#include "host/learn/identify/positions.hpp"
#include "host/log/lagged.hpp"
#include "kernels/common/thread_pool.hpp"

namespace credence::detail {

/// Estimated states, the most telling first, beside what else was logged in their rows.
struct Subspace::Samples {
  Eigen::MatrixXd states;
  Eigen::MatrixXd changes;  ///< of the states, over a usual step
  Eigen::MatrixXd drives;
  Eigen::MatrixXd outputs;
  bool measured = false;
  bool predicts = false;
  std::vector<int> own_outputs;  ///< of measured states: the plain output that each is
  int integrators = 0;
  Eigen::MatrixXd earlier;  ///< with integrators: 1, and the drives and the other states of the row before
};

namespace {

using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Blocks of the past, and of the future, unless the order needs more or the log allows fewer.
constexpr int kUsualBlocks = 48;

/// A record without gaps, as a linear model sees it. An angle drives the system by its sine and cosine, and
/// its output is its change over the row.
struct Channels {
  Matrix drives;   ///< rows × (sines, cosines less 1, inputs)
  Matrix outputs;  ///< rows × outputs
};

Channels channels_of(const Record& record) {
  const StateSpace& ports = record.ports;
  Channels channels{Matrix(record.rows(), 2 * ports.angles + ports.inputs),
                    Matrix(record.rows(), ports.outputs)};
  for (int j = 0; j < ports.outputs; ++j) {
    const std::vector<double> values = interpolated_output(record, j);
    std::ranges::copy(values, channels.outputs.col(j).data());
    if (j >= ports.angles) continue;
    for (const Stretch& episode : record.episodes) {
      for (std::size_t row = episode.begin; row < episode.end; ++row) {
        channels.drives(row, j) = std::sin(values[row]);
        channels.drives(row, ports.angles + j) = std::cos(values[row]) - 1;
        channels.outputs(row, j) =
            row + 1 < episode.end ? (values[row + 1] - values[row]) / record.pace(row) : 0;
      }
    }
  }
  for (int i = 0; i < ports.inputs; ++i) {
    stop_if_told();
    for (std::size_t row = 0; row < record.rows(); ++row)
      channels.drives(row, 2 * ports.angles + i) = record.input(row, i);
  }
  return channels;
}

Vector sd_of_columns(const Matrix& values) {
  return (values.rowwise() - values.colwise().mean()).cwiseAbs2().colwise().mean().cwiseSqrt();
}

/// `prediction` takes the past to the future, and `news` is the part of the past that is to be weighed.
Subspace::Samples states_that_predict(const Record& record, const Channels& channels,
                                      std::span<const std::size_t> rows, int stride, const Matrix& past,
                                      const Matrix& news, const Matrix& prediction) {
  const Matrix signals = side_by_side(channels.drives, channels.outputs);
  const auto blocks = static_cast<int>(past.cols() / signals.cols());
  const Matrix predicted = multiply(news, prediction);
  const Matrix directions = spectrum_of(moments(predicted, predicted)).axes;
  const Matrix to_state = multiply(prediction, directions.rowwise().reverse());

  Subspace::Samples samples{.states = multiply(past, to_state),
                            .drives = block_means(channels.drives, rows, 0, 1, 1),
                            .outputs = block_means(channels.outputs, rows, 0, 1, 1)};
  samples.changes =
      multiply(block_means(signals, rows, 1 - blocks * stride, blocks, stride), to_state) - samples.states;
  for (std::size_t i = 0; i < rows.size(); ++i) samples.changes.row(i) /= record.pace(rows[i]);
  samples.states.rowwise() -= samples.states.colwise().mean().eval();
  return samples;
}

Subspace::Samples sample_states(const Record& record, const Channels& channels,
                                std::span<const std::size_t> rows, int blocks, int stride) {
  const Matrix past =
      block_means(side_by_side(channels.drives, channels.outputs), rows, -blocks * stride, blocks, stride);
  const Matrix known =
      side_by_side(Matrix::Ones(rows.size(), 1),
                   block_means(channels.drives.rightCols(record.ports.inputs), rows, 0, blocks, stride));
  Matrix future = block_means(channels.outputs, rows, 0, blocks, stride);
  for (int j = 0; j < record.ports.angles; ++j) {
    future.middleCols(j * blocks, blocks) /=
        std::sqrt(future.col(j * blocks).squaredNorm() / future.rows() + kLeastVariance);
  }
  // What the past says of the future beyond the future's own inputs, weighted as in Verhaegen's MOESP.
  const Matrix news = past - multiply(known, regress(known, past));
  return states_that_predict(record, channels, rows, stride, past, news, regress(news, future));
}

// As in the predictor-based method of Chiuso (2007), but the autoregression runs on its own predictions.
Subspace::Samples sample_predictor_states(const Record& record, const Channels& channels,
                                          std::span<const std::size_t> rows, int lags) {
  const Eigen::Index drives = channels.drives.cols(), outputs = channels.outputs.cols();
  const int angles = record.ports.angles;
  const Matrix past = block_means(side_by_side(channels.drives, channels.outputs), rows, -lags, lags, 1);
  const Matrix news = past.rowwise() - past.colwise().mean();
  const Matrix next = block_means(channels.outputs, rows, 0, 1, 1);
  Matrix step = regress(news, next);
  if (angles > 0) {
    // An angle's output is its change over the row, which that row's drives do act on.
    const Matrix now = block_means(channels.drives, rows, 0, 1, 1);
    step.leftCols(angles) =
        regress(side_by_side(news, now.rowwise() - now.colwise().mean()), next.leftCols(angles))
            .topRows(news.cols());
  }
  // Each column of `window` is a value of the moving past, in terms of the first past.
  Matrix window = Matrix::Identity(past.cols(), past.cols()), prediction(past.cols(), outputs * lags);
  for (int ahead = 0; ahead < lags; ++ahead) {
    const Matrix expected = prediction.middleCols(ahead * outputs, outputs) = multiply(window, step);
    window.leftCols(window.cols() - 1) = window.rightCols(window.cols() - 1).eval();
    for (Eigen::Index c = 0; c < drives; ++c) window.col((c + 1) * lags - 1).setZero();
    for (Eigen::Index j = 0; j < outputs; ++j) window.col((drives + j + 1) * lags - 1) = expected.col(j);
  }
  // A mode that grows would otherwise hide all the others.
  const Matrix predicted = multiply(news, prediction);
  prediction *= (sd_of_columns(predicted).array() + kLeastVariance).inverse().matrix().asDiagonal();
  Subspace::Samples samples = states_that_predict(record, channels, rows, 1, past, news, prediction);
  samples.predicts = true;
  return samples;
}

/// The outputs follow from the states alone. Their innovations move both the states and a controller's
/// inputs, so they are regressors too, or the inputs would take the credit.
Matrix predictor_readout(const StateSpace& shape, const Matrix& features, const Matrix& results) {
  const Matrix own = features.leftCols(shape.first_input());
  Matrix readout = Matrix::Zero(shape.results(), shape.features());
  const Matrix sensing = regress(own, results.rightCols(shape.outputs));
  readout.bottomLeftCorner(shape.outputs, own.cols()) = sensing.transpose();
  const Matrix innovations = results.rightCols(shape.outputs) - multiply(own, sensing);
  readout.topRows(shape.states) = regress(side_by_side(features, innovations), results.leftCols(shape.states))
                                      .topRows(shape.features())
                                      .transpose();
  return readout;
}

/// A basis in which the states have unit variance and change independently, the slowest first. It tends to
/// part a position from its velocity, and lets each state's prior follow its own time scale.
Matrix slow_basis(const Matrix& states, const Matrix& changes) {
  if (states.cols() == 0) return {};
  const auto [variances, axes] = spectrum_of(moments(states, states));
  const Matrix whitening = axes * variances.cwiseMax(kLeastVariance).cwiseSqrt().cwiseInverse().asDiagonal();
  const Matrix white_changes = multiply(changes, whitening);
  return multiply(whitening, spectrum_of(moments(white_changes, white_changes)).axes);
}

/// By Gelfand's formula, from the norm of a very high power.
double spectral_radius(Matrix power) {
  constexpr int kSquarings = 40;
  double log_radius = 0;
  for (int k = 0; k < kSquarings; ++k) {
    const double norm = power.norm();
    if (norm == 0) return 0;
    log_radius += std::ldexp(std::log(norm), -k);
    power = multiply(power, power) / (norm * norm);
  }
  return std::exp(log_radius);
}

/// Kalman gains for several amounts of added process noise, and fractions of them, which stay stable where
/// outputs are missing. `noise` is the covariance of the residuals of [changes, outputs].
std::vector<std::vector<double>> observer_gains(const Matrix& a, const Matrix& c, const Matrix& noise) {
  constexpr int kRiccatiSteps = 2 * limits::kWarmUp;
  const Eigen::Index states = a.rows(), outputs = c.rows();
  const Matrix sensor = noise.bottomRightCorner(outputs, outputs);
  std::vector<std::vector<double>> gains{std::vector<double>(states * outputs)};
  for (const double added : {1e-5, 1e-3, 1e-1, 1e1}) {
    Matrix covariance = Matrix::Identity(states, states), gain;
    for (int step = 0; step < kRiccatiSteps; ++step) {
      const Matrix cross = row_products(multiply(a, covariance), c) + noise.topRightCorner(states, outputs);
      gain = factor_with_ridge(row_products(multiply(c, covariance), c) + sensor)
                 .solve(cross.transpose())
                 .transpose();
      const Matrix next = row_products(multiply(a, covariance), a) + noise.topLeftCorner(states, states) -
                          row_products(gain, cross);
      covariance = (next + next.transpose()) / 2;
      covariance.diagonal().array() += added * sensor.diagonal().mean();
    }
    if (!gain.cast<float>().allFinite()) continue;
    for (const double fraction : {1.0, 0.3, 0.1}) {
      Eigen::Map<RowMatrix>(gains.emplace_back(states * outputs).data(), states, outputs) = fraction * gain;
    }
  }
  return gains;
}

/// The regression of a linear model's results on its features, with the free states in one basis.
struct LinearRegression {
  LinearRegression(const Subspace::Samples& samples, const StateSpace& shape, const Matrix& basis)
      : features(Matrix::Ones(samples.states.rows(), shape.features())),
        results(Matrix::Zero(samples.states.rows(), shape.results())) {
    const int angles = shape.angles, free = shape.states - angles, plain = shape.outputs - angles;
    features.middleCols(1, angles) = samples.drives.leftCols(angles);
    features.middleCols(1 + angles, free) = multiply(samples.states.leftCols(free), basis);
    features.rightCols(angles + shape.inputs) = samples.drives.rightCols(angles + shape.inputs);
    results.leftCols(angles) = samples.outputs.leftCols(angles);
    results.middleCols(angles, free) = multiply(samples.changes.leftCols(free), basis);
    results.rightCols(plain) = samples.outputs.rightCols(plain);
    readout = samples.predicts ? predictor_readout(shape, features, results)
                               : regress(features, results).transpose();
    if (samples.integrators == 0) return;
    // Nothing depends on a position, and it adds up other outputs alone.
    Matrix moving = features;
    moving.middleCols(1 + angles, samples.integrators).setZero();
    readout.topRows(shape.states) = regress(moving, results.leftCols(shape.states)).transpose();
    moving.rightCols(shape.inputs).setZero();
    // A sensor's noise would shrink these weights, which training may never move. The row before has none of
    // that noise, and serves as an instrument.
    moving = multiply(samples.earlier, regress(samples.earlier, moving));
    readout.middleRows(angles, samples.integrators) =
        regress(moving, results.middleCols(angles, samples.integrators)).transpose();
  }

  Matrix features, results, readout;
};

/// Turns the slow basis into that of the modes, if they can be parted or the model is too large without. Each
/// pair of them is again in its slow basis.
bool turn_to_modes(const Subspace::Samples& samples, const StateSpace& shape, Matrix& basis) {
  const int angles = shape.angles, free = shape.states - angles;
  const ModalBasis modes =
      modal_basis(LinearRegression(samples, shape, basis).readout.block(angles, 1 + angles, free, free));
  if (!modes.is_sound && shape.weights() <= kMostFullWeights) return false;
  basis = row_products(basis, solve(modes.axes, Matrix::Identity(free, free)));
  for (int first = 0; first < free; first += 2) {
    auto pair = basis.middleCols(first, std::min(2, free - first));
    pair = multiply(pair, slow_basis(multiply(samples.states.leftCols(free), pair),
                                     multiply(samples.changes.leftCols(free), pair)));
  }
  return true;
}

LinearStart linear_start(const Subspace::Samples& samples, const Units& units, int order) {
  const StateSpace shape = units.shape(order, 0);
  const int angles = shape.angles, free = order - angles, plain = shape.outputs - angles;
  Matrix basis = samples.measured ? Matrix::Identity(free, free)
                                  : slow_basis(samples.states.leftCols(free), samples.changes.leftCols(free));
  const bool modal = !samples.measured && suits_modal_form(shape) && turn_to_modes(samples, shape, basis);
  auto [features, results, readout] = LinearRegression(samples, shape, basis);
  const Matrix residuals = results - row_products(features, readout);
  Matrix noise = moments(residuals, residuals);
  // An output that is itself a state has no residual, so its noise is taken for that of its change.
  noise.diagonal().segment(order, angles) = noise.diagonal().head(angles);
  for (int state = angles; const int output : samples.own_outputs)
    noise(order + output, order + output) = noise.diagonal()[state++];
  // Each block of the dynamics is made stable by itself, so that one false mode does not damp all the others.
  auto dynamics = readout.block(angles, 1 + angles, free, free);
  const Matrix coupled = dynamics;
  dynamics.setZero();
  dynamics.topRows(samples.integrators) = coupled.topRows(samples.integrators);
  for (int first = samples.integrators, size = 0; first < free; first += size) {
    size = modal ? std::min(2, free - first) : free - first;
    const Matrix block = coupled.block(first, first, size, size), identity = Matrix::Identity(size, size);
    dynamics.block(first, first, size, size) =
        samples.predicts ? block
                         : (block + identity) / std::max(1.0, spectral_radius(block + identity)) - identity;
  }

  LinearStart start{.candidate = {.shape = shape,
                                  .delays = std::vector<int>(shape.inputs),
                                  .integrators = samples.integrators,
                                  .measured = samples.measured,
                                  .predicts = samples.predicts,
                                  .modal = modal}};
  Matrix sensing = readout.block(order, 1, shape.outputs, order);
  sensing.diagonal().head(angles).array() += 1;
  start.gains =
      observer_gains(readout.block(0, 1, order, order) + Matrix::Identity(order, order), sensing, noise);

  Candidate& candidate = start.candidate;
  candidate.theta.resize(shape.weights());
  Eigen::Map<RowMatrix>(candidate.theta.data(), shape.results(), shape.terms()) = readout;
  Eigen::Map<RowMatrix>(&candidate.theta[shape.encoder()], order, shape.outputs).bottomRows(free) =
      regress(side_by_side(samples.drives.leftCols(angles), samples.outputs.rightCols(plain)),
              features.middleCols(1 + angles, free))
          .transpose();
  candidate.feature_sd = feature_sds(shape, units);
  const Vector change_sd = sd_of_columns(results.leftCols(order)).cwiseMax(kLeastChange);
  if (samples.integrators > 0) {
    const Vector unexplained = noise.diagonal().head(order).cwiseQuotient(change_sd.cwiseAbs2());
    const bool are_known = unexplained.segment(angles, samples.integrators).maxCoeff() < kNegligibleChange;
    candidate.pinned = are_known ? Pinned::sums : Pinned::outputs;
  }
  candidate.result_sd.assign(change_sd.data(), change_sd.data() + order);
  candidate.result_sd.insert(candidate.result_sd.end(), units.output_sd.begin(), units.output_sd.end());
  return start;
}

}  // namespace

Subspace::Subspace(const Record& record, std::span<const Stretch> stretches, int stride, int least_order) {
  const Channels channels = channels_of(record);
  const int width = static_cast<int>(channels.drives.cols() + channels.outputs.cols());
  const int needed = least_order / record.ports.outputs + 2;
  for (int blocks = std::max(std::min(kUsualBlocks, kMostPastValues / width), needed); blocks > 0; --blocks) {
    const std::vector<std::size_t> rows = sample_rows(stretches, blocks * stride, blocks * stride);
    if (std::ssize(rows) < kRowsPerRegressor * blocks * width * stride) continue;
    samples_ = std::make_shared<Samples>(sample_states(record, channels, rows, blocks, stride));
    return;
  }
}

Subspace::Subspace(const Record& record, std::span<const Stretch> stretches, std::span<const int> positions) {
  const Channels channels = channels_of(record);
  const std::vector<std::size_t> rows = sample_rows(stretches, 0, 2);
  if (std::ssize(rows) < kRowsPerRegressor * (channels.drives.cols() + channels.outputs.cols())) return;
  Samples samples{.drives = block_means(channels.drives, rows, 0, 1, 1),
                  .outputs = block_means(channels.outputs, rows, 0, 1, 1),
                  .measured = true,
                  .own_outputs = {positions.begin(), positions.end()},
                  .integrators = static_cast<int>(positions.size())};
  for (int j = record.ports.angles; j < record.ports.outputs; ++j) {
    if (std::ranges::count(positions, j) == 0) samples.own_outputs.push_back(j);
  }
  samples.states = samples.outputs(Eigen::all, samples.own_outputs);
  samples.changes =
      block_means(channels.outputs, rows, 1, 1, 1)(Eigen::all, samples.own_outputs) - samples.states;
  for (std::size_t i = 0; i < rows.size(); ++i) samples.changes.row(i) /= record.pace(rows[i]);
  if (!positions.empty()) {
    const Matrix states = block_means(channels.outputs, rows, -1, 1, 1)(Eigen::all, samples.own_outputs);
    samples.earlier =
        side_by_side(side_by_side(Matrix::Ones(rows.size(), 1), block_means(channels.drives, rows, -1, 1, 1)),
                     states.rightCols(states.cols() - samples.integrators));
  }
  samples_ = std::make_shared<Samples>(std::move(samples));
}

Subspace Subspace::of_autoregression(const Record& record, std::span<const Stretch> stretches, int lags) {
  const Channels channels = channels_of(record);
  const int width = static_cast<int>(channels.drives.cols() + channels.outputs.cols());
  Subspace subspace;
  for (lags = std::min(lags, std::max(kMostPastValues / width, 2)); lags > 0 && !subspace.samples_; --lags) {
    const std::vector<std::size_t> rows = sample_rows(stretches, lags, 2);
    if (std::ssize(rows) >= kRowsPerRegressor * lags * width)
      subspace.samples_ = std::make_shared<Samples>(sample_predictor_states(record, channels, rows, lags));
  }
  return subspace;
}

std::optional<LinearStart> Subspace::start(const Units& units, int order) const {
  if (!samples_ || order - units.angles > samples_->states.cols()) return std::nullopt;
  LinearStart start = linear_start(*samples_, units, order);
  const auto finite = [](double weight) { return std::isfinite(static_cast<float>(weight)); };
  return std::ranges::all_of(start.candidate.theta, finite) ? std::optional(std::move(start)) : std::nullopt;
}

std::vector<int> estimate_delays(const Record& record, bool under_feedback) {
  const Channels channels = channels_of(record);
  std::vector<int> delays;
  for (const Delay& delay : find_delays(channels.drives.rightCols(record.ports.inputs), channels.outputs,
                                        record.episodes, under_feedback))
    delays.push_back(delay.rows);
  return delays;
}

}  // namespace credence::detail
