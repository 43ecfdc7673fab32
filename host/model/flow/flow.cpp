#include "host/model/flow/flow.hpp"

#include <Eigen/Core>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "kernels/common/random.hpp"

namespace credence::detail {
namespace {

constexpr int kCouplings = 6;
constexpr int kHiddenUnits = 16;
/// One layer scales a coordinate by e^±this at most.
constexpr double kLogScaleBound = 2;

/// particles × coordinates, or particles × units.
using Table = Eigen::MatrixXd;

/// φ holds a layer's two weight matrices in turn, column by column, with the biases as their last rows.
struct Coupling {
  std::vector<int> kept, moved;
  std::size_t offset = 0;

  [[nodiscard]] std::size_t second_offset() const { return offset + (kept.size() + 1) * kHiddenUnits; }
  [[nodiscard]] std::size_t end() const { return second_offset() + (kHiddenUnits + 1) * 2 * moved.size(); }

  template <typename Phi>
  [[nodiscard]] auto first(Phi* phi) const {
    return weights_at(phi + offset, kept.size() + 1, kHiddenUnits);
  }
  /// Gives the shifts, then the log scales.
  template <typename Phi>
  [[nodiscard]] auto second(Phi* phi) const {
    return weights_at(phi + second_offset(), kHiddenUnits + 1, 2 * moved.size());
  }

 private:
  static Eigen::Map<const Eigen::MatrixXf> weights_at(const float* at, Eigen::Index rows,
                                                      Eigen::Index columns) {
    return {at, rows, columns};
  }
  static Eigen::Map<Eigen::MatrixXf> weights_at(float* at, Eigen::Index rows, Eigen::Index columns) {
    return {at, rows, columns};
  }
};

/// Each pair of layers splits the coordinates by one bit of their index, and moves each half in turn.
std::array<Coupling, kCouplings> couplings_of(int dim) {
  const int bits = std::max<int>(1, std::bit_width(static_cast<unsigned>(dim - 1)));
  std::array<Coupling, kCouplings> couplings;
  for (int layer = 0; layer < kCouplings; ++layer) {
    Coupling& coupling = couplings[layer];
    for (int j = 0; j < dim; ++j) {
      ((j >> (layer / 2 % bits) & 1) == layer % 2 ? coupling.moved : coupling.kept).push_back(j);
    }
    coupling.offset = layer == 0 ? 0 : couplings[layer - 1].end();
  }
  return couplings;
}

Table with_ones(const Table& table) {
  Table wider(table.rows(), table.cols() + 1);
  wider.leftCols(table.cols()) = table;
  wider.col(table.cols()).setOnes();
  return wider;
}

Table gather(const Table& table, const std::vector<int>& columns) {
  Table part(table.rows(), columns.size());
  for (std::size_t j = 0; j < columns.size(); ++j) part.col(j) = table.col(columns[j]);
  return part;
}

void scatter(const Table& part, const std::vector<int>& columns, Table& table) {
  for (std::size_t j = 0; j < columns.size(); ++j) table.col(columns[j]) = part.col(j);
}

/// One instance of Eigen's product serves every shape.
Table times(const Table& left, const Table& right) { return left * right; }

}  // namespace

/// What one layer saw and did.
struct CouplingTrace {
  Table inputs, hidden;  ///< each with its column of ones
  Eigen::ArrayXXd hidden_slope, before, scale, log_scale_slope;
};

std::size_t Flow::size(int dim) { return couplings_of(dim).back().end(); }

Flow Flow::identity(int dim, std::uint64_t seed) {
  Flow flow{dim, std::vector<float>(size(dim))};
  Random random({seed, Purpose::flow}, 1);
  for (const Coupling& coupling : couplings_of(dim)) {
    auto weights = coupling.first(flow.phi.data());
    for (Eigen::Index i = 0; i < weights.size(); ++i) weights(i) = static_cast<float>(random.normal());
    weights.topRows(coupling.kept.size()) /= std::sqrt(static_cast<float>(coupling.kept.size()));
  }
  return flow;
}

void Flow::apply(std::span<double> points, std::span<double> log_q) const {
  constexpr std::size_t kChunk = 128;
  FlowPass pass;
  for (std::size_t first = 0; first < log_q.size(); first += kChunk) {
    const std::size_t count = std::min(kChunk, log_q.size() - first);
    pass.forward(*this, points.subspan(first * dim, count * dim), log_q.subspan(first, count));
  }
}

struct FlowPass::Trace {
  Table epsilon;
  std::array<CouplingTrace, kCouplings> layers;
};

FlowPass::FlowPass() : trace_(std::make_unique<Trace>()) {}
FlowPass::~FlowPass() = default;

void FlowPass::forward(const Flow& flow, std::span<double> points, std::span<double> log_q) {
  Eigen::Map<Table> by_particle(points.data(), flow.dim, std::ssize(log_q));
  Table z = trace_->epsilon = by_particle.transpose();
  auto trace = trace_->layers.begin();
  for (const Coupling& coupling : couplings_of(flow.dim)) {
    const Eigen::Index moved = std::ssize(coupling.moved);
    trace->inputs = with_ones(gather(z, coupling.kept));
    // The activation is squareplus, (x + √(x² + 4)) / 2: smooth, and linear far out.
    const Eigen::ArrayXXd x = times(trace->inputs, coupling.first(flow.phi.data()).cast<double>());
    const Eigen::ArrayXXd root = (x.square() + 4).sqrt();
    trace->hidden = with_ones((x + root) / 2 - 1);
    trace->hidden_slope = (1 + x / root) / 2;

    const Eigen::ArrayXXd outputs = times(trace->hidden, coupling.second(flow.phi.data()).cast<double>());
    const Eigen::ArrayXXd squash = (1 + (outputs.rightCols(moved) / kLogScaleBound).square()).rsqrt();
    const Eigen::ArrayXXd log_scale = outputs.rightCols(moved) * squash;
    trace->log_scale_slope = squash.cube();
    trace->scale = log_scale.exp();
    trace->before = gather(z, coupling.moved);
    scatter(trace->before * trace->scale + outputs.leftCols(moved), coupling.moved, z);
    Eigen::Map<Eigen::ArrayXd>(log_q.data(), z.rows()) -= log_scale.rowwise().sum();
    ++trace;
  }
  by_particle = z.transpose();
}

// log q(z) = log N(ε) − Σ log scale, with ε found from z by undoing the layers, last first. Differentiating
// that in reverse therefore visits them first to last.
void FlowPass::score(const Flow& flow, std::span<const double> weights, std::span<float> gradient) const {
  const Eigen::Map<const Eigen::ArrayXd> weight(weights.data(), std::ssize(weights));
  Table by_z = -(trace_->epsilon.array().colwise() * weight);
  auto trace = trace_->layers.begin();
  for (const Coupling& coupling : couplings_of(flow.dim)) {
    const Eigen::Index moved = std::ssize(coupling.moved);
    const Eigen::ArrayXXd by_before = gather(by_z, coupling.moved);
    const Table by_after = by_before / trace->scale;
    Table by_outputs(by_z.rows(), 2 * moved);
    by_outputs.leftCols(moved) = -by_after;
    by_outputs.rightCols(moved) = -((by_before * trace->before).colwise() + weight) * trace->log_scale_slope;

    const Table second = coupling.second(flow.phi.data()).topRows(kHiddenUnits).cast<double>();
    const Table by_hidden = times(by_outputs, second.transpose()).array() * trace->hidden_slope;
    coupling.second(gradient.data()) = times(trace->hidden.transpose(), by_outputs).cast<float>();
    coupling.first(gradient.data()) = times(trace->inputs.transpose(), by_hidden).cast<float>();

    const Table first = coupling.first(flow.phi.data()).topRows(coupling.kept.size()).cast<double>();
    scatter(gather(by_z, coupling.kept) + times(by_hidden, first.transpose()), coupling.kept, by_z);
    scatter(by_after, coupling.moved, by_z);
    ++trace;
  }
}

}  // namespace credence::detail
