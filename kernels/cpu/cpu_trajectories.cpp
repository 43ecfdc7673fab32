// The CPU's trajectory back end: it shares segments between threads, and reduces what the panels put out.
#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/backend.hpp"
#include "kernels/common/require.hpp"
#include "kernels/common/thread_pool.hpp"
#include "kernels/cpu/segment_adjoint.hpp"
#include "kernels/cpu/segment_runner.hpp"
#include "kernels/cpu/threads.hpp"

namespace credence::detail::cpu {
namespace {

/// Scored rows in a chunk, at least: enough to outweigh clearing and adding its sums.
constexpr std::size_t kChunkRows = 2048, kAdjointChunkRows = 8192;

struct TrajectoryWorker {
  SegmentRunner runner;
  SegmentAdjoint adjoint;
  std::vector<Cell> cells;
  std::vector<float> logged;  ///< by cell
  Floats panels;
  std::vector<double> sums;  ///< of its chunk
};

/// See Advance. It is 0 unless the 1 among the features is safe too.
float safe_feature(const Simulation& simulation) {
  const StateSpace& shape = simulation.shape;
  float steepest = 1;
  for (std::size_t first = 0; first < simulation.particles.size(); first += shape.weights()) {
    for (int unit = 0; unit < shape.readout(); unit += shape.features()) {
      float sum = 0;
      for (const float weight : simulation.particles.subspan(first + unit, shape.features()))
        sum += std::abs(weight);
      steepest = std::max(steepest, sum);
    }
  }
  const auto safe = static_cast<float>(kLargestUnitSum / kUnitScale / steepest);
  return safe >= 1 ? safe : 0;
}

class CpuTrajectories final : public TrajectoryBackend {
 public:
  CpuTrajectories(int threads, const TrajectorySimd& simd) : simd_(simd), workers_(threads) {}

  void write_rows(std::span<const float> rows) override { rows_.assign(rows.begin(), rows.end()); }

  void squared_errors(const Simulation& simulation, std::span<double> sums) override {
    const PanelledSimulation job = lay_out(simulation);
    const int lanes = simd_.lanes, columns = job.panels * lanes, outputs = simulation.shape.outputs;
    for_each_tile(job, outputs * columns, [&](TrajectoryWorker& worker, std::size_t /*group*/) {
      for (int panel = 0; panel < job.panels; ++panel) {
        const float* values = worker.runner.run(panel);
        for (const SegmentRunner::Slot& slot : worker.runner.slots()) {
          if (std::isnan(slot.logged)) continue;
          double* sum = &worker.sums[slot.output * columns + panel * lanes];
          for (int lane = 0; lane < lanes; ++lane) {
            const double error = values[slot.place * lanes + lane] - slot.logged;
            sum[lane] += error * error;
          }
        }
      }
    });
    for (int k = 0; k < simulation.count(); ++k) {
      for (int j = 0; j < outputs; ++j) sums[k * outputs + j] = total_[j * columns + k];
    }
  }

  void gram(const Simulation& simulation, std::span<const float> output_weights,
            std::span<double> gram) override {
    const PanelledSimulation job = lay_out(simulation);
    const std::size_t columns = job.panels * simd_.lanes, count = simulation.count();
    for_each_tile(job, columns * columns, [&](TrajectoryWorker& worker, std::size_t /*group*/) {
      add_tile_gram(job, output_weights, worker);
    });
    for (std::size_t k = 0; k < count; ++k) {
      for (std::size_t l = k; l < count; ++l)
        gram[k * count + l] = gram[l * count + k] = total_[k * columns + l];
    }
  }

  void trace(const Simulation& simulation, std::span<float> outputs, std::span<float> spread) override {
    const PanelledSimulation job = lay_out(simulation);
    const int lanes = simd_.lanes;
    std::ranges::fill(spread, 0);
    for_each_tile(job, 0, [&](TrajectoryWorker& worker, std::size_t group) {
      for (int panel = 0; panel < job.panels; ++panel) {
        const float* values = worker.runner.run(panel);
        const int used = std::min(lanes, simulation.count() - panel * lanes);
        for (const SegmentRunner::Slot& slot : worker.runner.slots()) {
          const std::size_t at =
              (rows_before_[group + slot.segment] + slot.step) * simulation.shape.outputs + slot.output;
          const float* value = values + slot.place * lanes;
          if (panel == 0) outputs[at] = value[0];
          float squares = 0;
          for (int lane = 0; lane < used; ++lane)
            squares += (value[lane] - outputs[at]) * (value[lane] - outputs[at]);
          spread[at] += squares;
        }
      }
    });
  }

  double gradient(const Simulation& simulation, std::span<const float> output_weights,
                  std::span<double> gradient) override {
    const AdjointJob job{adjoint_simd(simd_.name), simulation, rows_.data(), output_weights,
                         transposed_weights(simulation.shape, simulation.particles)};
    const std::size_t lanes = simd_.lanes;
    const auto run_chunk = [&](TrajectoryWorker& worker, std::size_t first, std::size_t end) {
      for (; first < end; first += lanes, stop_if_told())
        worker.adjoint.run(job, simulation.segments.subspan(first, std::min(lanes, end - first)));
      worker.adjoint.move_sums(job, worker.sums);
    };
    cut_chunks(simulation.segments, lanes, kAdjointChunkRows);
    for_each_chunk(gradient.size() + 1, run_chunk);
    std::copy_n(total_.begin(), gradient.size(), gradient.begin());
    return total_.back();
  }

 private:
  /// The spare lanes repeat the first particle.
  PanelledSimulation lay_out(const Simulation& simulation) {
    const std::size_t lanes = simd_.lanes, size = simulation.shape.weights(), count = simulation.count();
    const std::size_t multiple = std::max<std::size_t>(lanes, 4),
                      columns = divide_up(count, multiple) * multiple;
    const std::size_t scaled = simulation.shape.readout();
    weights_.resize(columns * size);
    for (std::size_t k = 0; k < columns; ++k) {
      const float* theta = &simulation.particles[k < count ? k * size : 0];
      float* lane = &weights_[k / lanes * lanes * size + k % lanes];
      for (std::size_t i = 0; i < scaled; ++i) lane[i * lanes] = static_cast<float>(kUnitScale * theta[i]);
      for (std::size_t i = scaled; i < size; ++i) lane[i * lanes] = theta[i];
    }
    find_ranges(simulation);
    return {simd_,
            simulation,
            rows_.data(),
            weights_.data(),
            static_cast<int>(columns / lanes),
            ranges_.data(),
            safe_feature(simulation)};
  }

  void find_ranges(const Simulation& simulation) {
    const StateSpace& shape = simulation.shape;
    const std::size_t size = shape.weights();
    ranges_.assign(shape.results(), {1, 1 + shape.states});
    for (int row = 0; row < shape.results(); ++row) {
      const auto is_zero = [&](int term) {
        for (std::size_t at = shape.readout() + row * shape.terms() + term; at < simulation.particles.size();
             at += size) {
          if (simulation.particles[at] != 0) return false;
        }
        return true;
      };
      auto& [begin, end] = ranges_[row];
      while (begin < end && is_zero(begin)) ++begin;
      while (begin < end && is_zero(end - 1)) --end;
    }
  }

  /// The chunks depend on the segments alone, so the order of a sum does not depend on the thread count.
  void cut_chunks(std::span<const Segment> segments, std::size_t group, std::size_t least_rows) {
    rows_before_.assign(1, 0);
    chunks_.assign(1, 0);
    for (std::size_t end = 1; end <= segments.size(); ++end) {
      rows_before_.push_back(rows_before_.back() + segments[end - 1].rows);
      const bool full = end % group == 0 && rows_before_[end] - rows_before_[chunks_.back()] >= least_rows;
      if (full || end == segments.size()) chunks_.push_back(end);
    }
  }

  /// Calls `visit(worker, first segment, end)` for each chunk, and adds the workers' sums to `total_`.
  template <typename Visit>
  void for_each_chunk(std::size_t sums, const Visit& visit) {
    if (chunks_.size() == 1) total_.assign(sums, 0);
    for (std::size_t wave = 0; wave + 1 < chunks_.size(); wave += workers_.size()) {
      const int parts = static_cast<int>(std::min(workers_.size(), chunks_.size() - 1 - wave));
      run_parts(static_cast<int>(workers_.size()), parts, [&](int part) {
        workers_[part].sums.assign(sums, 0);
        visit(workers_[part], chunks_[wave + part], chunks_[wave + part + 1]);
      });
      for (int part = 0; part < parts; ++part) {
        std::vector<double>& own = workers_[part].sums;
        if (wave + part == 0) {
          total_.swap(own);
        } else {
          std::ranges::transform(total_, own, total_.begin(), std::plus{});
        }
      }
    }
  }

  /// The same with `visit(worker, first segment of the group)` for each tile.
  template <typename Visit>
  void for_each_tile(const PanelledSimulation& job, std::size_t sums, const Visit& visit) {
    const std::span<const Segment> segments = job.simulation.segments;
    cut_chunks(segments, kGroupSegments, kChunkRows);
    for_each_chunk(sums, [&](TrajectoryWorker& worker, std::size_t first, std::size_t end) {
      while (first < end) {
        const std::size_t width = end - first >= kGroupSegments ? kGroupSegments : 1;
        worker.runner.begin(job, segments.subspan(first, width));
        for (; worker.runner.next_tile(); stop_if_told()) visit(worker, first);
        first += width;
      }
    });
  }

  void add_tile_gram(const PanelledSimulation& job, std::span<const float> output_weights,
                     TrajectoryWorker& worker) const {
    const int lanes = simd_.lanes;
    const float* first_panel = worker.runner.run(0);
    worker.cells.clear();
    worker.logged.clear();
    for (const SegmentRunner::Slot& slot : worker.runner.slots()) {
      if (std::isnan(slot.logged)) continue;
      worker.cells.push_back({slot.place, first_panel[slot.place * lanes], output_weights[slot.output]});
      worker.logged.push_back(slot.logged);
    }
    // The odd stride spreads the panels over the sets of the cache.
    const std::size_t cells = worker.cells.size(), stride = (cells | 1) * lanes;
    if (worker.panels.size() < stride * job.panels) worker.panels.resize(stride * job.panels);
    for (int panel = 0; panel < job.panels; ++panel) {
      simd_.deviations(panel == 0 ? first_panel : worker.runner.run(panel), worker.cells,
                       &worker.panels[panel * stride]);
    }
    for (std::size_t i = 0; i < cells; ++i) {
      worker.panels[i * lanes] = (worker.cells[i].origin - worker.logged[i]) * worker.cells[i].weight;
    }
    simd_.add_gram(worker.panels.data(), stride, static_cast<int>(cells), job.panels * lanes,
                   worker.sums.data());
  }

  const TrajectorySimd& simd_;
  std::vector<TrajectoryWorker> workers_;
  std::vector<float> rows_;
  Floats weights_;
  std::vector<StateRange> ranges_;
  std::vector<std::size_t> rows_before_;  ///< scored rows, by segment
  std::vector<std::size_t> chunks_;       ///< the first segment of each, and then the end
  std::vector<double> total_;
};

}  // namespace
}  // namespace credence::detail::cpu

std::unique_ptr<credence::detail::TrajectoryBackend> credence::detail::make_cpu_trajectories(
    int threads, const std::string& instruction_set) {
  const std::vector<std::string> sets = cpu_instruction_sets();
  const std::string& name = instruction_set.empty() ? sets.front() : instruction_set;
  require(std::ranges::count(sets, name) > 0, "the instruction set {} is not available on this processor",
          name);
  return std::make_unique<cpu::CpuTrajectories>(threads, cpu::trajectory_simd(name));
}
