#include <credence/functor.hpp>
#include <credence/infer.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include "host/learn/infer/run.hpp"
#include "kernels/common/cores.hpp"
#include "kernels/common/require.hpp"
#include "kernels/common/thread_pool.hpp"

namespace credence {
namespace {

using ParticleDensity =
    std::function<double(std::span<const double> theta, const detail::Query& query, const Call& call)>;

/// After an exception no new call starts, and the first one goes on to the caller.
void evaluate_on_threads(const ParticleDensity& density, std::size_t dim, int threads,
                         const detail::Query& query, std::span<double> log_densities) {
  detail::share_tasks(threads, log_densities.size(), [&](std::size_t i, int thread) {
    log_densities[i] =
        density(query.request.theta.subspan(i * dim, dim), query, {thread, query.request.seeds[i]});
  });
}

Inference infer_on_threads(const std::vector<Parameter>& parameters, const ParticleDensity& density,
                           std::size_t rows, const InferOptions& options, std::string warning = {}) {
  detail::check_inference(parameters, options);
  const Compute& compute = options.compute;
  detail::require(compute.backend != BackendKind::cuda && !compute.tf32,
                  "a callback runs on the CPU: for a GPU, see <credence/functor.hpp>");
  const int threads = compute.threads > 0 ? compute.threads : detail::default_threads();
  const auto evaluate = [&](const detail::Query& query, std::span<double> log_densities) {
    evaluate_on_threads(density, parameters.size(), threads, query, log_densities);
  };
  return detail::run_inference(parameters, options, {evaluate, rows, std::move(warning)});
}

}  // namespace

Inference infer(const std::vector<Parameter>& parameters, const LogDensity& log_density,
                const InferOptions& options) {
  detail::require(log_density != nullptr, "the log-density is empty");
  const auto density = [&](std::span<const double> theta, const detail::Query& query, const Call& /*call*/) {
    return query.weight * log_density(theta);
  };
  return infer_on_threads(parameters, density, 0, options);
}

Inference infer(const std::vector<Parameter>& parameters, const SimulatedLogDensity& log_density,
                const InferOptions& options) {
  return detail::infer_with_warning(parameters, log_density, options, {});
}

Inference detail::infer_with_warning(const std::vector<Parameter>& parameters,
                                     const SimulatedLogDensity& log_density, const InferOptions& options,
                                     std::string warning) {
  detail::require(log_density != nullptr, "the log-density is empty");
  const auto density = [&](std::span<const double> theta, const detail::Query& query, const Call& call) {
    return query.weight * log_density(theta, call);
  };
  return infer_on_threads(parameters, density, 0, options, std::move(warning));
}

bool detail::is_mapped(const void* address) {
  const auto place = reinterpret_cast<std::uintptr_t>(address);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it need not be the address of any object
  return ::msync(reinterpret_cast<void*>(place - place % ::sysconf(_SC_PAGESIZE)), 1, MS_ASYNC) == 0;
}

Inference infer(const std::vector<Parameter>& parameters, const ReplayBuffer& data,
                const RowLogLikelihood& log_likelihood, const LogDensity& log_prior,
                const InferOptions& options) {
  detail::require(log_likelihood != nullptr, "the log-likelihood is empty");
  detail::require(!data.empty(), "the replay buffer has no rows");
  const auto density = [&](std::span<const double> theta, const detail::Query& query, const Call& call) {
    constexpr std::uint64_t kSeedStride = 0x9E3779B97F4A7C15;  // odd, so no two rows share a seed
    double sum = 0;
    for (const std::uint32_t row : query.rows) {
      sum += log_likelihood(theta, data[row], {call.worker, call.seed + kSeedStride * row});
    }
    return query.weight * sum + (log_prior ? log_prior(theta) : 0);
  };
  return infer_on_threads(parameters, density, data.size(), options);
}

}  // namespace credence
