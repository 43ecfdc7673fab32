#include <credence/agent.hpp>
#include <credence/limits.hpp>

#include <algorithm>
#include <cmath>

#include "host/act/experience.hpp"
#include "host/act/spaces.hpp"
#include "host/act/value_posterior.hpp"
#include "host/log/columns.hpp"
#include "kernels/common/random.hpp"
#include "kernels/common/require.hpp"

namespace credence {

namespace {

void check_value_agent(const Spaces& spaces, const ValueAgentOptions& options) {
  using detail::require, detail::require_positive, detail::require_range;
  require(spaces.action.choices != 0,
          "a ValueAgent needs a discrete action; a ModelAgent takes continuous ones");
  require(options.discount >= 0 && options.discount <= 1, "discount is {}; it must be from 0 to 1",
          options.discount);
  require_positive("value_scale", options.value_scale);
  require_positive("noise_scale", options.noise_scale);
  require_positive("learning_rate", options.learning_rate);
  require_positive("steps_per_row", options.steps_per_row);
  require_range("components", options.components, 1, limits::kComponents);
  require_range("batch", options.batch, 1, limits::kBatch);
  require_range("particles", options.particles, 4, limits::kParticles);
  require(options.particles % 2 == 0, "particles is {}; they come in pairs, so it must be even",
          options.particles);
  const double epsilon = options.epsilon.value_or(0);
  require(epsilon >= 0 && epsilon <= 1, "epsilon is {}; it must be from 0 to 1", epsilon);
}

}  // namespace

struct ValueAgent::Impl {
  Impl(const Spaces& agent_spaces, const ValueAgentOptions& agent_options)
      : spaces(agent_spaces),
        options(agent_options),
        columns(detail::columns_of(spaces)),
        posterior(spaces, options),
        random({options.seed, detail::Purpose::agent}),
        drawn(posterior.draw(random.bits())) {}

  /// The choice whose value, summed over the models, is highest.
  std::size_t greedy(std::span<const float> theta, std::span<const double> obs) {
    const std::size_t choices = spaces.action.choices;
    std::vector<double> q = posterior.values(theta, obs);
    for (std::size_t i = choices; i < q.size(); ++i) q[i % choices] += q[i];
    q.resize(choices);
    return std::ranges::max_element(q) - q.begin();
  }

  std::size_t choose(std::span<const double> obs) {
    if (!options.epsilon) return greedy(drawn, obs);
    if (random.uniform() < *options.epsilon) return random.below(spaces.action.choices);
    return greedy(posterior.means(), obs);
  }

  Spaces spaces;
  ValueAgentOptions options;
  Columns columns;
  detail::ValuePosterior posterior;
  detail::Experience data;
  detail::Random random;
  std::vector<float> drawn;
  double action = 0;
  std::size_t steps = 0;  // of Eq. (6), so far
};

ValueAgent::ValueAgent(const Spaces& spaces, const ValueAgentOptions& options) {
  check_value_agent(spaces, options);
  impl_ = std::make_unique<Impl>(spaces, options);
}

ValueAgent::ValueAgent(ValueAgent&& other) noexcept = default;
ValueAgent& ValueAgent::operator=(ValueAgent&& other) noexcept = default;
ValueAgent::~ValueAgent() = default;

const Spaces& ValueAgent::spaces() const { return impl_->spaces; }
std::size_t ValueAgent::rows() const { return impl_->data.rows(); }

void ValueAgent::begin_episode() { impl_->drawn = impl_->posterior.draw(impl_->random.bits()); }

std::span<const double> ValueAgent::act(std::span<const double> obs) {
  detail::check_values("obs", obs, impl_->columns.obs);
  impl_->action = static_cast<double>(impl_->choose(obs));
  return {&impl_->action, 1};
}

void ValueAgent::observe(const Transition& transition, bool terminated) {
  detail::checked_row(impl_->columns, transition);
  impl_->data.add(transition, terminated);
}

void ValueAgent::learn() {
  Impl& self = *impl_;
  const double due = self.options.steps_per_row * static_cast<double>(self.data.rows());
  for (; static_cast<double>(self.steps) < due; ++self.steps) self.posterior.step(self.data);
}

std::vector<double> ValueAgent::values(std::span<const double> obs) {
  detail::check_values("obs", obs, impl_->columns.obs);
  return impl_->posterior.values(impl_->posterior.means(), obs);
}

}  // namespace credence
