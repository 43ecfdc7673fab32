#include "host/learn/infer/search.hpp"

#include <credence/error.hpp>

#include <fmt/format.h>

#include <algorithm>

#include "host/learn/infer/space.hpp"

namespace credence::detail {
namespace {

/// The usual number of starts is this over the particles of a step, from 2 to 5.
constexpr int kStartParticles = 700;
/// Where starts disagree, there are up to this many times more.
constexpr int kMoreStarts = 6;
/// No further start is chosen once the search has cost this many evaluations and this many smallest steps.
constexpr std::uint64_t kSearchEvaluations = 20'000, kSearchSteps = 100;
constexpr std::size_t kStartSteps = 200;
constexpr std::size_t kWarmUpSteps = 60;

/// The first start is the origin. The others come in mirrored pairs, so that both sides of it are tried.
class Starts {
 public:
  explicit Starts(const std::vector<Parameter>& parameters)
      : mean_(parameters.size()), sd_(parameters.size()), offset_(Vector::Zero(parameters.size())) {
    for (Eigen::Index j = 0; j < mean_.size(); ++j) {
      const Origin origin = origin_of(parameters[j]);
      mean_[j] = origin.mean, sd_[j] = origin.sd;
    }
  }

  Gaussian at(int index, Random& random) {
    if (index % 2 == 1) offset_ = 1.5 * standard_normals(random, mean_.size(), 1);
    offset_ = -offset_;
    return Gaussian::diagonal(mean_ + sd_.cwiseProduct(offset_), sd_);
  }

 private:
  Vector mean_, sd_, offset_;
};

/// Where a full covariance is dear, mean-field steps find the place and the scales first.
Gaussian warm_up(Target& target, const Gaussian& start, AscentPlan plan) {
  if (plan.design != Design::coordinates) return start;
  plan.design = Design::diagonal;
  plan.particles = least_particles(plan.design, start.dim());
  const std::uint64_t most = target.evaluations() + kWarmUpSteps * 2 * plan.particles;
  plan.budget = {std::min(plan.budget.steps, target.steps() + kWarmUpSteps),
                 std::min(plan.budget.evaluations, most)};
  const PosteriorMode found = ascend(target, start, plan);
  return found.status == AscentStatus::failed ? start : found.q;
}

bool is_inside(const Gaussian& q, const PosteriorMode& mode) {
  return mode.status == AscentStatus::converged && mode.q.whiten(q.mean).squaredNorm() < 2 * q.dim() &&
         std::abs(mode.q.log_det - q.log_det) < q.dim() / 2.0;
}

/// The first start may have all that there is, since one that is finished is worth more than many begun. The
/// others each have `most` evaluations, and leave half of the whole for the refinement.
InferenceBudget start_budget(const Target& target, const InferenceBudget& whole, int index,
                             std::uint64_t most) {
  const std::size_t steps = target.steps() + kStartSteps;
  if (index == 0) return {std::min(whole.steps, steps), whole.evaluations};
  return {std::min(whole.steps / 2, steps), std::min(whole.evaluations / 2, target.evaluations() + most)};
}

/// Puts the highest first, and a start that diverged last. One that was cut short below another says nothing.
void rank_modes(std::vector<PosteriorMode>& modes) {
  std::ranges::stable_sort(modes, {}, [](const PosteriorMode& mode) {
    return std::pair(mode.status == AscentStatus::diverged, -mode.elbo);
  });
  const auto is_unfinished = [](const PosteriorMode& mode) {
    return mode.status == AscentStatus::out_of_budget;
  };
  modes.erase(std::remove_if(modes.begin() + 1, modes.end(), is_unfinished), modes.end());
}

/// Keeps the higher of two estimates of one mode. All that diverge count as one.
void add_mode(std::vector<PosteriorMode>& modes, PosteriorMode found) {
  if (found.status == AscentStatus::known_mode || found.status == AscentStatus::failed) return;
  const auto twin = std::ranges::find_if(modes, [&](const PosteriorMode& mode) {
    const bool diverged = mode.status == AscentStatus::diverged || found.status == AscentStatus::diverged;
    return diverged ? mode.status == found.status : same_mode(mode.q, found.q);
  });
  if (twin == modes.end()) {
    modes.push_back(std::move(found));
  } else if (found.elbo > twin->elbo) {
    *twin = std::move(found);
  }
}

}  // namespace

AscentPlan plan_ascent(const InferOptions& options, Eigen::Index dim, const InferenceBudget& budget) {
  const Design design = options.family == Family::mean_field ? Design::diagonal : full_design(dim);
  return {design, options.particles.value_or(least_particles(design, dim)), true, budget};
}

std::vector<PosteriorMode> search_modes(Target& target, const std::vector<Parameter>& parameters,
                                        const InferOptions& options, const InferenceBudget& budget) {
  std::vector<PosteriorMode> modes;
  AscentPlan plan = plan_ascent(options, std::ssize(parameters), budget);
  plan.is_known = [&](const Gaussian& q) {
    return std::ranges::any_of(modes, [&](const PosteriorMode& mode) { return is_inside(q, mode); });
  };
  const int usual = std::clamp(kStartParticles / least_particles(plan.design, std::ssize(parameters)), 2, 5);
  const auto is_wanted = [&](int index) {
    if (options.starts) return index < *options.starts;
    const bool affordable =
        target.evaluations() < std::max(kSearchEvaluations, kSearchSteps * plan.particles);
    return index < 2 || (affordable && index < (modes.size() == 1 ? usual : kMoreStarts * usual));
  };

  Starts starts(parameters);
  std::uint64_t most = kSearchSteps * plan.particles;
  for (int index = 0; is_wanted(index); ++index) {
    plan.budget = start_budget(target, budget, index, most);
    if (index > 0 && !plan.budget.covers(target, plan.particles)) break;
    add_mode(modes, ascend(target, warm_up(target, starts.at(index, target.random()), plan), plan));
    if (index == 0) most = std::max(most, 3 * target.evaluations() / 2);
  }
  if (modes.empty()) {
    throw Error(
        fmt::format("the log-density was not finite for {} of {} particles, and no start got anywhere: "
                    "check the callback, or give bounds and guesses",
                    target.failures(), target.evaluations()));
  }
  rank_modes(modes);
  target.end_schedule();
  return modes;
}

}  // namespace credence::detail
