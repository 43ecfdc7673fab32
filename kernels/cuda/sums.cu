// The reductions, and the only file that needs Thrust. A thread adds up one result in a fixed order, so they
// neither allocate nor synchronise, as reduce_by_key would.
#include <credence/error.hpp>

#include <cuda_runtime.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system/cuda/execution_policy.h>

#include <algorithm>
#include <stdexcept>

#include "kernels/cuda/kernels.hpp"

namespace credence::detail::gpu {
namespace {

template <typename Real>
struct SlabSum {
  Slabs shape;
  const Real* values;
  Real* sums;

  __device__ void operator()(std::size_t i) const {
    const Real* value = values + i / shape.count * shape.slabs * shape.count + i % shape.count;
    double sum = 0;
#pragma unroll 8
    for (int slab = 0; slab < shape.slabs; ++slab) sum += value[slab * shape.count];
    sums[i] = static_cast<Real>(sum * shape.scale + (shape.add ? sums[i] : 0));
  }
};

template <typename Reduction>
void reduce_each(const Device& device, std::size_t count, const Reduction& reduction, std::size_t first = 0) {
  cudaGetLastError();  // Thrust would report an old error of the thread, handled or not, as its own
  try {
    thrust::for_each_n(thrust::cuda::par_nosync.on(device.stream),
                       thrust::counting_iterator<std::size_t>(first), count, reduction);
  } catch (const std::runtime_error& error) {
    throw Error(std::string("the GPU failed to run a reduction: ") + error.what());
  }
}

}  // namespace

void sum_slabs(const Device& device, const Slabs& slabs, const double* values, double* sums) {
  reduce_each(device, slabs.groups * slabs.count, SlabSum<double>{slabs, values, sums});
}

void sum_slabs(const Device& device, const Slabs& slabs, const float* values, float* sums) {
  reduce_each(device, slabs.groups * slabs.count, SlabSum<float>{slabs, values, sums});
}

void summarise_rollout(const Device& device, const RolloutReduction& reduction) {
  if (reduction.size() > 0) reduce_each(device, reduction.size(), reduction);
}

void find_quantiles(const Device& device, const RolloutQuantiles& quantiles) {
  constexpr std::size_t kWorkOfALoad = 8;  // in multiply-adds
  const std::size_t count = RolloutQuantiles::kLines * quantiles.cells;
  if (count == 0) return;
  const std::size_t work = kWorkOfALoad * RolloutQuantiles::kBits * quantiles.models;
  const std::size_t at_once = device.processors * std::max<std::size_t>(device.launch_work / work, 1);
  for (std::size_t first = 0; first < count; first += at_once)
    reduce_each(device, std::min(at_once, count - first), quantiles, first);
}

}  // namespace credence::detail::gpu
