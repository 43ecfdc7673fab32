#include "kernels/cpu/segment_runner.hpp"

#include <algorithm>
#include <cmath>

namespace credence::detail::cpu {

void SegmentRunner::begin(const PanelledSimulation& job, std::span<const Segment> segments) {
  job_ = &job;
  segments_ = segments;
  done_ = 0;
  const StateSpace& shape = job.simulation.shape;
  const std::size_t line = segments.size() * job.simd.lanes;
  states_.assign(job.panels * shape.states * line, 0);
  scratch_.resize((shape.terms() + shape.results()) * line);
  point_to_rows(0, job.simulation.warm_up);
  for (int segment = 0; segment < std::ssize(segments); ++segment) encode(segment);
  for (int panel = 0; panel < job.panels; ++panel) advance(panel, /*warms_up=*/true);
}

bool SegmentRunner::next_tile() {
  const std::size_t longest = std::ranges::max(segments_, {}, &Segment::rows).rows;
  if (done_ == longest) return false;
  const StateSpace& shape = job_->simulation.shape;
  const int width = static_cast<int>(segments_.size());
  // Tiles of equal length leave no short one at the end.
  const std::size_t tiles = divide_up(longest - done_, std::max(1, kTileCells / (width * shape.outputs)));
  point_to_rows(job_->simulation.warm_up + done_, static_cast<int>(divide_up(longest - done_, tiles)));
  slots_.clear();
  int place = 0;
  for (int step = 0; step < steps_; ++step) {
    for (int j = 0; j < shape.outputs; ++j) {
      for (int s = 0; s < width; ++s, ++place) {
        if (done_ + step >= segments_[s].rows) continue;
        slots_.push_back({s, done_ + step, j, place, rows_[step * width + s][shape.inputs + j]});
      }
    }
  }
  outputs_.resize(static_cast<std::size_t>(place) * job_->simd.lanes);
  done_ += steps_;
  return true;
}

const float* SegmentRunner::run(int panel) {
  advance(panel, /*warms_up=*/false);
  return outputs_.data();
}

/// A segment that has ended repeats its last row, to no effect.
void SegmentRunner::point_to_rows(std::size_t first, int steps) {
  const Simulation& simulation = job_->simulation;
  steps_ = steps;
  rows_.clear();
  for (std::size_t step = first; step < first + steps; ++step) {
    for (const Segment& segment : segments_) {
      const std::size_t row =
          segment.first + std::min<std::size_t>(step, simulation.warm_up + segment.rows - 1);
      rows_.push_back(job_->rows + row * simulation.shape.row_size());
    }
  }
}

void SegmentRunner::encode(int segment) {
  const StateSpace& shape = job_->simulation.shape;
  const int lanes = job_->simd.lanes, width = static_cast<int>(segments_.size());
  for (int j = 0; j < shape.outputs; ++j) {
    int step = 0;
    while (step < steps_ && std::isnan(rows_[step * width + segment][shape.inputs + j])) ++step;
    if (step == steps_) continue;
    const float first = rows_[step * width + segment][shape.inputs + j];
    const float feature = j < shape.angles ? std::sin(first) : first;
    for (int panel = 0; panel < job_->panels; ++panel) {
      const float* encoder =
          job_->weights + (std::size_t{1} * panel * shape.weights() + shape.encoder()) * lanes;
      for (int i = 0; i < shape.states; ++i) {
        float* state = states_of(panel) + (i * width + segment) * lanes;
        const float* weight = encoder + (i * shape.outputs + j) * lanes;
        const float own = i == j && j < shape.angles ? first : 0;
        for (int lane = 0; lane < lanes; ++lane) state[lane] += weight[lane] * feature + own;
      }
    }
  }
}

float* SegmentRunner::states_of(int panel) { return states_.data() + states_.size() / job_->panels * panel; }

void SegmentRunner::advance(int panel, bool warms_up) {
  const StateSpace& shape = job_->simulation.shape;
  job_->simd.advance({.shape = shape,
                      .segments = static_cast<int>(segments_.size()),
                      .steps = steps_,
                      .observe = warms_up || job_->simulation.observes,
                      .rows = rows_.data(),
                      .weights = job_->weights + std::size_t{1} * panel * shape.weights() * job_->simd.lanes,
                      .ranges = job_->ranges,
                      .safe_feature = job_->safe_feature,
                      .states = states_of(panel),
                      .scratch = scratch_.data(),
                      .outputs = warms_up ? nullptr : outputs_.data()});
}

}  // namespace credence::detail::cpu
