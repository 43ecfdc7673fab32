#include "host/learn/infer/run.hpp"

#include <credence/limits.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

#include "host/base/options/table.hpp"
#include "host/learn/infer/flow_fit.hpp"
#include "host/learn/infer/importance.hpp"
#include "host/learn/infer/inference_state.hpp"
#include "host/learn/infer/pareto.hpp"
#include "host/learn/infer/search.hpp"
#include "host/learn/infer/space.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {
namespace {

constexpr int kMostParticles = 1'000'000;
/// In nats below the best mode: a mode that is lower holds under 0.1% of the mass.
constexpr double kNegligibleElbo = 7;

std::uint64_t evaluation_limit(const InferOptions& options, std::uint64_t dim, std::size_t batches) {
  const std::uint64_t step = plan_ascent(options, dim, {}).particles;
  return options.max_evaluations.value_or(std::max<std::uint64_t>(1'000'000, 500 * step) * batches +
                                          4 * options.draws);
}

/// Refines the modes that the family keeps, which are then the first of `modes`, and joins them into q.
Approximation refine(Target& target, std::vector<PosteriorMode>& modes, const InferOptions& options,
                     const InferenceBudget& budget) {
  AscentPlan plan = plan_ascent(options, modes.front().q.dim(), budget);
  // A flow reshapes q anyway, so the search's own tolerance is enough for it, if that saw all the rows.
  const bool needed = options.family != Family::flow || target.batches() > 1;
  plan.searching = false;
  const double lowest = modes.front().elbo - kNegligibleElbo;
  Approximation q{{}, {}};
  for (PosteriorMode& mode : modes) {
    const bool matters = mode.elbo > lowest && mode.status != AscentStatus::diverged;
    if (!q.components.empty() && !(options.family == Family::mixture && matters)) break;
    if (needed && mode.status != AscentStatus::diverged) mode = ascend(target, mode.q, plan);
    q.components.push_back(mode.q);
  }
  double total = 0;
  for (std::size_t c = 0; c < q.components.size(); ++c) {
    // The bounds keep every component drawn from; the importance weights put the shares right.
    const double gap = modes[c].elbo - modes[0].elbo;
    total += q.shares.emplace_back(std::isfinite(gap) ? std::exp(std::clamp(gap, -4.0, 4.0)) : 1);
  }
  for (double& share : q.shares) share /= total;
  return q;
}

std::string describe(AscentStatus status, const Target& target, const InferenceBudget& budget) {
  if (status == AscentStatus::converged) return "further steps would change q by less than the tolerance";
  if (status == AscentStatus::diverged) return "q grew without bound, so the posterior may be improper";
  if (target.steps() >= budget.steps) return fmt::format("max_steps ({}) was reached", budget.steps);
  return fmt::format("after {} evaluations, another step would pass max_evaluations", target.evaluations());
}

/// Keeps the draws that have weight, and resamples them systematically.
void store_draws(const ImportanceSample& importance, int draws, Random& random, InferenceState& state) {
  state.values.resize(state.parameters.size());
  for (Eigen::Index i = 0; i < importance.u.cols(); ++i) {
    if (importance.weights[i] == 0) continue;
    state.weights.push_back(importance.weights[i]);
    for (std::size_t j = 0; j < state.values.size(); ++j) {
      state.values[j].push_back(constrain(state.parameters[j], importance.u(j, i)));
    }
  }
  state.resampled = resample(state.weights, draws, random);
}

void warn(InferenceState& state, const std::vector<PosteriorMode>& modes, const Approximation& q,
          double gap) {
  if (!state.converged) state.warnings.push_back({"convergence", "", "it did not converge: " + state.reason});
  if (modes.size() > 1 && modes.back().status == AscentStatus::diverged) {
    state.warnings.push_back(
        {"modes", "", "the starts disagree: one grew without bound, so the posterior may be improper"});
  }
  const auto is_other = [&](const PosteriorMode& mode) {
    return mode.status != AscentStatus::diverged && !same_mode(mode.q, modes.front().q);
  };
  if (const auto others = std::ranges::count_if(modes, is_other); others > 0) {
    state.warnings.push_back({"modes", "",
                              fmt::format("the starts disagree: they ended in {} places, the second best "
                                          "{:.3g} nats below the best, and the "
                                          "result covers {}",
                                          others + 1, gap, q.components.size())});
  }
  if (const double largest = largest_pareto_k(state.resampled.size()); state.pareto_k > largest) {
    state.warnings.push_back(
        {"sampling", "",
         fmt::format(
             "Pareto k is {:.3f}, above {:.3g}: q misses part of the posterior, and importance weights {}",
             state.pareto_k, largest, state.weighted ? "correct that only in part" : "cannot correct that")});
  }
}

}  // namespace

void check_inference(const std::vector<Parameter>& parameters, const InferOptions& options) {
  check_parameters(parameters);
  check_options(options);
  require_range("threads", options.compute.threads, 0, limits::kThreads);
  const Eigen::Index dim = std::ssize(parameters);
  const AscentPlan plan = plan_ascent(options, dim, {});
  require_range("particles", plan.particles, least_particles(plan.design, dim), kMostParticles);
  const std::uint64_t least = plan.particles + options.draws;
  require(options.max_evaluations.value_or(least) >= least,
          "max_evaluations is {}; one step of {} particles and {} draws need {}",
          options.max_evaluations.value_or(0), plan.particles, options.draws, least);
}

Inference run_inference(const std::vector<Parameter>& parameters, const InferOptions& options,
                        const Density& density) {
  Target target(parameters, options, density);
  const std::uint64_t limit = evaluation_limit(options, parameters.size(), target.batches());
  const InferenceBudget budget{options.max_steps.value_or(std::numeric_limits<std::size_t>::max() / 2),
                               limit - options.draws};
  std::vector<PosteriorMode> modes = search_modes(target, parameters, options, budget);
  const double gap = modes.size() > 1 ? modes[0].elbo - modes[1].elbo : 0;
  Approximation q = refine(target, modes, options, budget);
  AscentStatus status =
      std::ranges::max(std::span(modes).first(q.components.size()), {}, &PosteriorMode::status).status;
  if (options.family == Family::flow && status <= AscentStatus::out_of_budget)
    status = fit_flow(target, q, options, budget);
  if (status == AscentStatus::failed) {
    throw Error(fmt::format("the log-density stopped being finite for any particle, after {} evaluations",
                            target.evaluations()));
  }

  const auto state = std::make_shared<InferenceState>();
  state->parameters = parameters;
  state->converged = status == AscentStatus::converged;
  state->reason = describe(status, target, budget);
  target.use_all_rows();
  const ImportanceSample importance = importance_sample(target, q, options.draws, limit);
  store_draws(importance, options.draws, target.random(), *state);
  state->weighted = importance.weighted;
  state->elbo = importance.elbo;
  state->pareto_k = importance.pareto_k;
  state->evaluations = target.evaluations();
  state->failures = target.failures();
  state->steps = target.steps();
  if (!density.warning.empty()) state->warnings.push_back({"backend", "", density.warning});
  warn(*state, modes, q, gap);
  return make_inference(state);
}

Inference make_inference(std::shared_ptr<const InferenceState> state) { return Inference(std::move(state)); }

}  // namespace credence::detail
