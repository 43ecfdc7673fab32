// The gradient of one particle's loss. There are too few segments to give each a thread, so a warp takes one,
// and its lanes share out the units, the results and the states. It tapes each step on the way forwards, adds
// the slopes to the tape on the way back, and then each lane sums the products that make its weights'
// gradients.
#include "kernels/cuda/block.cuh"
#include "kernels/cuda/state_space.cuh"

namespace credence::detail::gpu {
namespace {

/// One entry of a column-major matrix times a vector. Neighbouring lanes read neighbouring weights.
CREDENCE_DEVICE float row_times(const float* matrix, int rows, int columns, int row, const float* vector) {
  float sum = 0;
#pragma unroll 4
  for (int k = 0; k < columns; ++k) sum += matrix[k * rows + row] * vector[k];
  return sum;
}

/// Shares out `count` items among the warp, and lets every lane see what was written.
template <typename Visit>
CREDENCE_DEVICE void for_each_in_warp(int count, Visit visit) {
#pragma unroll 1
  for (int item = thread_index() % kWarp; item < count; item += kWarp) visit(item);
  __syncwarp();
}

class SegmentWarp {
 public:
  CREDENCE_DEVICE SegmentWarp(const TrajectoryJob& job, int split)
      : job_(job),
        shape_{job.shape},
        step_(shared_floats() + thread_index() / kWarp * (shape_.size() + shape_.states)),
        tape_(reinterpret_cast<float*>(job.partial + std::size_t{1} * job.plan.splits * job.plan.sums +
                                       split * job.plan.tape)),
        sums_(job.partial + std::size_t{1} * split * job.plan.sums) {}

  CREDENCE_DEVICE void clear() const {
    for_each_in_warp(job_.plan.sums, [&](int i) { sums_[i] = 0; });
  }

  /// The slice counts the steps forwards, and then on through those back. `carried` keeps the states from one
  /// slice to the next.
  CREDENCE_DEVICE void add(Segment segment, const Slice& slice, float* carried) {
    rows_ = job_.rows + std::size_t{segment.first} * shape_.row_size();
    const int steps = job_.warm_up + static_cast<int>(segment.rows);
    const int first = slice.first_step, end = min(slice.end_step, 2 * steps);
    if (first >= end) return;
    if (first == 0) encode();
    if (first > 0) for_each_in_warp(shape_.states, [&](int i) { states()[i] = carried[i]; });
#pragma unroll 1
    for (int index = first; index < min(end, steps); ++index) step_forward(index);
    if (first < steps && end >= steps) for_each_in_warp(shape_.states, [&](int i) { states()[i] = 0; });
    if (end > steps) go_back(2 * steps - end, 2 * steps - max(first, steps));
    if (end < 2 * steps) for_each_in_warp(shape_.states, [&](int i) { carried[i] = states()[i]; });
  }

 private:
  /// Through the steps from `first` to before `end`, the last one first.
  CREDENCE_DEVICE void go_back(int first, int end) const {
    double squares = 0;
#pragma unroll 1
    for (int index = end - 1; index >= first; --index) squares += step_back(index);
    for (int distance = kWarp / 2; distance > 0; distance /= 2)
      squares += __shfl_down_sync(~0U, squares, distance);
    if (thread_index() % kWarp == 0) sums_[shape_.weights()] += squares / 2;
    const float* const tape = taped(first);
    add_products(0, tape + shape_.by_unit(), shape_.hidden, tape, shape_.features(), end - first);
    add_products(shape_.readout(), tape + shape_.by_result(), shape_.results(), tape, shape_.terms(),
                 end - first);
    add_products(shape_.observer(), tape + shape_.by_correction(), shape_.states, tape + shape_.innovations(),
                 shape_.outputs, end - first);
    if (first > 0) return;
    for_each_in_warp(shape_.states * shape_.outputs, [&](int at) {
      sums_[shape_.encoder() + at] += states()[at / shape_.outputs] * first_feature(at % shape_.outputs);
    });
  }

  /// On the way back, they are the loss's derivatives by the states.
  [[nodiscard]] CREDENCE_DEVICE float* states() const { return step_ + shape_.size(); }
  [[nodiscard]] CREDENCE_DEVICE float* taped(int index) const {
    return tape_ + std::size_t{1} * index * shape_.size();
  }
  [[nodiscard]] CREDENCE_DEVICE const float* row(int index) const {
    return rows_ + std::size_t{1} * index * shape_.row_size();
  }
  [[nodiscard]] CREDENCE_DEVICE bool observes(int index) const {
    return index - job_.warm_up < job_.observed_rows;
  }

  /// 0 if the warm-up has none.
  [[nodiscard]] CREDENCE_DEVICE float first_logged(int output) const {
#pragma unroll 1
    for (int index = 0; index < job_.warm_up; ++index) {
      const float logged = row(index)[shape_.inputs + output];
      if (!std::isnan(logged)) return logged;
    }
    return 0;
  }

  [[nodiscard]] CREDENCE_DEVICE float first_feature(int output) const {
    float feature = first_logged(output), cosine = 0;
    if (output < shape_.angles) sine_cosine(feature, feature, cosine);
    return feature;
  }

  CREDENCE_DEVICE void encode() const {
    for_each_in_warp(shape_.states, [&](int i) {
      float state = i < shape_.angles ? first_logged(i) : 0;
#pragma unroll 1
      for (int j = 0; j < shape_.outputs; ++j)
        state += job_.weights[shape_.encoder() + i * shape_.outputs + j] * first_feature(j);
      states()[i] = state;
    });
  }

  CREDENCE_DEVICE void step_forward(int index) const {
    const float *const values = row(index), *const transposed = job_.weights + shape_.weights();
    float *const results = step_ + shape_.by_result(), *const innovations = step_ + shape_.innovations();
    for_each_in_warp(shape_.features(), [&](int k) {
      if (k >= shape_.first_input()) {
        step_[k] = values[k - shape_.first_input()];
      } else if (k == 0 || (k > shape_.angles && k < shape_.first_cosine())) {
        step_[k] = k == 0 ? 1 : states()[k - 1];
      } else {
        const bool is_sine = k <= shape_.angles;
        float sine = 0, cosine = 0;
        sine_cosine(states()[k - (is_sine ? 1 : shape_.first_cosine())], sine, cosine);
        step_[k] = is_sine ? sine : cosine - 1;
      }
    });
    for_each_in_warp(shape_.hidden, [&](int h) {
      step_[shape_.features() + h] = tanhf(row_times(transposed, shape_.hidden, shape_.features(), h, step_));
    });
    for_each_in_warp(shape_.results(), [&](int r) {
      results[r] = row_times(transposed + shape_.readout(), shape_.results(), shape_.terms(), r, step_);
      const int j = r - shape_.states;
      if (j < 0) return;
      const float logged = values[shape_.inputs + j];
      innovations[j] = std::isnan(logged) ? 0 : logged - (results[r] + (j < shape_.angles ? states()[j] : 0));
    });
    for_each_in_warp(shape_.states, [&](int i) {
      float next = states()[i] + values[shape_.row_size() - 1] * results[i];
      if (observes(index))
        next += row_times(transposed + shape_.observer(), shape_.states, shape_.outputs, i, innovations);
      states()[i] = fminf(fmaxf(next, -kStateBound), kStateBound);
    });
    for_each_in_warp(shape_.by_unit(), [&](int k) { taped(index)[k] = step_[k]; });
  }

  /// Returns the lane's share of the step's squared residuals.
  [[nodiscard]] CREDENCE_DEVICE float step_back(int index) const {
    const float *const values = row(index), *const theta = job_.weights,
                       *const readout = theta + shape_.readout();
    float *const tape = taped(index), *const by_unit = step_ + shape_.by_unit(),
                 *const by_result = step_ + shape_.by_result();
    float squares = 0;
    for_each_in_warp(shape_.results(), [&](int r) {
      const int j = r - shape_.states;
      if (j < 0) {
        by_result[r] = values[shape_.row_size() - 1] * states()[r];
        tape[shape_.by_correction() + r] = observes(index) ? states()[r] : 0;
        return;
      }
      const float weight = index < job_.warm_up ? 0 : job_.output_weights[j];
      const float residual = weight * tape[shape_.innovations() + j];
      squares += residual * residual;
      by_result[r] = -weight * residual;
      if (observes(index) && !std::isnan(values[shape_.inputs + j]))
        by_result[r] -= row_times(theta + shape_.observer(), shape_.outputs, shape_.states, j, states());
    });
    const auto through_readout = [&](int k) {
      return row_times(readout, shape_.terms(), shape_.results(), k, by_result);
    };
    for_each_in_warp(shape_.hidden, [&](int h) {
      const float unit = tape[shape_.features() + h];
      by_unit[h] = through_readout(shape_.features() + h) * (1 - unit * unit);
    });
    const auto by_feature = [&](int k) {
      return through_readout(k) + row_times(theta, shape_.features(), shape_.hidden, k, by_unit);
    };
    for_each_in_warp(shape_.states, [&](int i) {
      const int cosine = shape_.first_cosine() + i;
      states()[i] += i >= shape_.angles
                         ? by_feature(1 + i)
                         : by_result[shape_.states + i] + by_feature(1 + i) * (tape[cosine] + 1) -
                               by_feature(cosine) * tape[1 + i];
    });
    for_each_in_warp(shape_.hidden + shape_.results(),
                     [&](int k) { tape[shape_.by_unit() + k] = by_unit[k]; });
    return squares;
  }

  /// For the rows × columns of θ from `first` on: the tape's slopes from `left` on, times its values from
  /// `right` on.
  CREDENCE_DEVICE void add_products(int first, const float* left, int rows, const float* right, int columns,
                                    int steps) const {
    constexpr int kFloatSteps = 64;  // that are summed in single precision
    for_each_in_warp(rows * columns, [&](int at) {
      const float *slope = left + at / columns, *value = right + at % columns;
      double total = 0;
#pragma unroll 1
      for (int rest = steps; rest > 0; rest -= kFloatSteps) {
        float sum = 0;
#pragma unroll 4
        for (int k = min(rest, kFloatSteps); k > 0; --k, slope += shape_.size(), value += shape_.size())
          sum += *slope * *value;
        total += sum;
      }
      sums_[first + at] += total;
    });
  }

  const TrajectoryJob& job_;
  TapedStep shape_;
  float* step_;
  float* tape_;
  double* sums_;
  const float* rows_ = nullptr;
};

__global__ void __launch_bounds__(kThreads, 2)
    differentiate_kernel(const __grid_constant__ TrajectoryLaunch part) {
  const int block = part.first_block + static_cast<int>(blockIdx.x), warp = thread_index() / kWarp;
  const TrajectoryJob& job = part.jobs[part.job_of_block[block]];
  const int split = (block - job.first_block) * job.plan.lanes + warp;
  if (warp >= job.plan.lanes || split >= job.plan.splits) return;
  SegmentWarp own(job, split);
  const Slice slice = job.plan.slicing.slice(part.slice);
  if (!slice.resumes()) own.clear();
  const std::size_t carried = std::size_t{blockIdx.x} * part.carried_pitch + warp * job.shape.states;
#pragma unroll 1
  for (int run = slice.first_run; run < slice.end_run; ++run) {
    const int segment = run * job.plan.splits + split;
    if (segment < job.segment_count)
      own.add(job.segments[segment], slice, job.plan.carried > 0 ? part.carried + carried : nullptr);
  }
}

}  // namespace

void differentiate_jobs(const Device& device, const TrajectoryLaunch& part) {
  launch(device, differentiate_kernel, dim3(part.blocks), part.shared_bytes, part);
}

}  // namespace credence::detail::gpu
