#include "host/act/control/structure.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/base/statistics.hpp"

namespace credence::detail::control {

namespace {

constexpr int kLeastRows = 12, kMostRows = 2000;
constexpr double kAcrossTheLog = 4;  // in an output's standard deviations

/// Rows × outputs, after a unit step in one input.
RowMatrix step_response(const LinearPlant& plant, int outputs, int stepped, int rows) {
  RowMatrix response(rows, outputs);
  std::vector<double> inputs(plant.gains.size());
  inputs[stepped] = 1;
  LinearRun run(plant);
  for (int row = 0; row < rows; ++row) {
    run.measure({&response(row, 0), static_cast<std::size_t>(outputs)});
    run.move(inputs);
  }
  return response;
}

/// How far each output of a response moves to the next row. That counts ever less once another output is far
/// beyond the log: a speed may creep for thousands of rows, but only as its position runs away.
RowMatrix moves_near_log(const RowMatrix& response) {
  constexpr double kFar = 2 * kAcrossTheLog;
  RowMatrix moves(response.rows() - 1, response.cols());
  for (Eigen::Index row = 0; row < moves.rows(); ++row) {
    for (Eigen::Index j = 0; j < moves.cols(); ++j) {
      double farthest = kFar;
      for (Eigen::Index k = 0; k < moves.cols(); ++k)
        farthest = k == j ? farthest : std::max(farthest, std::abs(response(row, k)));
      moves(row, j) = std::abs(response(row + 1, j) - response(row, j)) * std::pow(kFar / farthest, 2);
    }
  }
  return moves;
}

RowMatrix with_feedback(const Design& design, RowMatrix slopes) {
  slopes.leftCols(design.states) += multiply(slopes.rightCols(design.input_count()), design.feedback);
  return slopes;
}

/// Outputs × inputs: the transfer function at a rate of growth. It is finite for an integrator too.
Matrix gain_at(const Design& design, const RowMatrix& slopes, double rate) {
  const int n = design.states, m = design.input_count(), p = design.output_count();
  const Matrix held =
      solve(rate * Matrix::Identity(n, n) - slopes.topLeftCorner(n, n), slopes.topRightCorner(n, m));
  return multiply(slopes.bottomLeftCorner(p, n), held) + slopes.bottomRightCorner(p, m);
}

Matrix slow_gain(const Design& design, const RowMatrix& slopes) {
  return gain_at(design, slopes, 0.25 / design.horizon);
}

}  // namespace

double range_of(const input& action) {
  return std::min((action.high - action.low) / action.scale, 2 * (action.most - action.least));
}

LinearPlant nominal_plant(const Design& design, const RowMatrix& slopes) {
  std::vector<int> delays;
  for (const input& own : design.inputs) delays.push_back(own.delay);
  return {slopes, design.output_count(), delays};
}

// With almost no cost on the state, the optimal regulator mirrors each unstable pole and leaves the others.
RowMatrix stabilizing_feedback(const Design& design, const RowMatrix& slopes) {
  constexpr double kStateCost = 1e-9, kNoticeable = 1.001;
  const int n = design.states, m = design.input_count();
  const Matrix a = Matrix::Identity(n, n) + slopes.topLeftCorner(n, n);
  if (eigenvalues_of(a).cwiseAbs().maxCoeff() < kNoticeable) return RowMatrix::Zero(m, n);
  Matrix b = Matrix::Zero(n, m);
  for (const int i : design.actions()) b.col(i) = slopes.col(n + i).head(n);
  const Matrix weighted =
      column_products(b, riccati(a, row_products(b, b), kStateCost * Matrix::Identity(n, n)));
  return -solve(Matrix::Identity(m, m) + multiply(weighted, b), multiply(weighted, a));
}

// By then, steps have shown most of their effect on each output or, as on an integrator, have had twice the
// time to take it across the log. An action with a rate needs longer to turn round.
int settling_rows(const Design& design, const RowMatrix& slopes) {
  constexpr double kShown = 0.9, kHardly = 0.05;
  const LinearPlant plant(with_feedback(design, slopes), design.output_count());
  RowMatrix moves = RowMatrix::Zero(2 * kMostRows - 1, design.output_count());
  double rows = kLeastRows, turning = 0;
  for (const int i : design.actions()) {
    const input& action = design.inputs[i];
    moves +=
        moves_near_log(range_of(action) / 2 * step_response(plant, design.output_count(), i, 2 * kMostRows));
    turning = std::max(turning, range_of(action) / 2 * action.scale / action.rate);
  }
  for (int j = 0; j < design.output_count(); ++j) {
    const auto rows_to = [&](double distance) {
      int row = 0;
      while (row < moves.rows() && distance > 0) distance -= moves(row++, j);
      return static_cast<double>(row);
    };
    const double whole = moves.col(j).sum();
    if (whole > kHardly) rows = std::max(rows, std::min(rows_to(kShown * whole), 2 * rows_to(kAcrossTheLog)));
  }
  return static_cast<int>(std::min<double>(rows + turning, kMostRows));
}

double most_sensitivity(const Design& design, const RowMatrix& slopes) {
  constexpr double kRoom = 5;
  const int n = design.states;
  RowMatrix of_states(2 * n, slopes.cols());
  of_states << with_feedback(design, slopes).topRows(n), RowMatrix::Identity(n, slopes.cols());
  double most = 0;
  for (const int i : design.actions())
    most = std::max(most, step_response({of_states, n}, n, i, design.horizon).cwiseAbs().maxCoeff());
  return kRoom * most;
}

// A load at an action explains most upsets, and all of those that an integrator or an unstable plant passes
// on. But the disturbances must be told apart at rest, so those that are still needed are offsets of outputs.
void place_loads(Design& design, const RowMatrix& slopes) {
  constexpr double kDistinct = 0.05;
  const int n = design.states, p = design.output_count();
  const Matrix gain = slow_gain(design, slopes);
  Matrix unexplained = Matrix::Identity(p, p);
  design.loads = RowMatrix::Zero(n + p, p);
  int placed = 0;
  const auto explain = [&](const Vector& rest) {
    unexplained -= row_products(rest, rest) / rest.squaredNorm();
  };
  for (const int i : design.actions()) {
    const Vector rest = multiply(unexplained, gain.col(i));
    if (placed == p || !(rest.norm() > kDistinct * gain.col(i).norm())) continue;
    explain(rest);
    design.outputs[placed].load = i;
    design.loads.col(placed++) = slopes.col(n + i);
  }
  for (Eigen::Index j = 0; placed < p; ++placed) {
    unexplained.diagonal().maxCoeff(&j);
    explain(unexplained.col(j));
    design.loads(n + j, placed) = 1;
  }
}

std::vector<int> holdable_outputs(const Design& design, const RowMatrix& slopes) {
  constexpr double kKept = 0.5, kSlight = 0.01;
  const std::vector<int> actions = design.actions();
  const Matrix slow = slow_gain(design, slopes)(Eigen::all, actions),
               fast = gain_at(design, slopes, 1.0 / design.horizon)(Eigen::all, actions);
  // The gain's rise towards rest is 4 for each integrator. To hold an output that has fewer than another
  // would let that one run away, unless there is an action to spare for it.
  const Vector rises = slow.rowwise().norm().cwiseQuotient(fast.rowwise().norm().cwiseMax(kSlight));
  std::vector<double> sorted(rises.begin(), rises.end());
  std::ranges::sort(sorted, std::greater{});
  const double least = kKept * std::max(sorted[std::min(actions.size(), sorted.size()) - 1], 1.0);
  std::vector<int> outputs;
  for (int j = 0; j < design.output_count(); ++j) {
    if (rises[j] > least) outputs.push_back(j);
  }
  return outputs;
}

// Past the lead, feedback keeps the uncertainty from growing.
void set_margins(Design& design, const Plant& plant, const RowMatrix& slopes,
                 std::span<const LinearPlant> draws) {
  constexpr double kDrift = 0.05;  // the sd of a plant's gain since its log
  const int p = design.output_count();
  const auto responses_of = [&](const LinearPlant& own) {
    RowMatrix all(design.actions().size() * 2 * design.lead, p);
    for (const int i : design.actions())
      all.middleRows(design.inputs[i].place * 2 * design.lead, 2 * design.lead) =
          step_response(own, p, i, 2 * design.lead);
    return all;
  };
  const RowMatrix expected = responses_of(nominal_plant(design, slopes));
  std::vector<RowMatrix> drawn;
  for (const LinearPlant& draw : draws) drawn.push_back(responses_of(draw));
  for (int j = 0; j < p; ++j) {
    std::vector<double> misses;
    for (const RowMatrix& responses : drawn) {
      const double miss = (responses - expected).col(j).norm() / expected.col(j).norm();
      misses.push_back(miss < 1 ? miss : 1);
    }
    design.outputs[j].slope_sd = std::hypot(misses.empty() ? 0 : median(misses) / kZ50, kDrift);
  }

  // The log measured how the model's errors grow. The filter's drift is only tuned, so it is believed less.
  constexpr double kMostBelieved = 2;
  const Augmented filter(design, slopes);
  const RowMatrix noise = plant.noise(design.lead);
  Matrix variance = design.settled;
  Vector first;
  for (int row = 0; row < design.lead; ++row) {
    const Vector seen = row_products(multiply(filter.outputs, variance), filter.outputs).diagonal();
    if (row == 0) first = seen;
    for (int j = 0; j < p; ++j) {
      output& own = design.outputs[j];
      const double filtered =
          std::min(std::sqrt((seen[j] + own.noise) / (first[j] + own.noise)), kMostBelieved);
      own.growth = std::max({own.growth, filtered, noise(row, j) / std::sqrt(own.noise + first[j])});
    }
    variance = row_products(multiply(filter.next, variance), filter.next) + design.drift;
  }
}

}  // namespace credence::detail::control
