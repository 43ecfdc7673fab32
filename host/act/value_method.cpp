#include "host/act/value_method.hpp"

#include <bit>

#include "host/base/options/table.hpp"
#include "host/model/policy.hpp"
#include "kernels/common/random.hpp"

namespace credence::detail {

namespace {

constexpr int kValueStepsInAPiece = 500;

ValueAgentOptions checked(const Spaces& spaces, const ValueAgentOptions& options) {
  require(spaces.action.choices != 0,
          "a ValueAgent needs a discrete action; a ModelAgent takes continuous ones");
  check_options(options);
  require(options.particles % 2 == 0, "particles is {}; they come in pairs, so it must be even",
          options.particles);
  return options;
}

/// The step at which the draw for this one was made. A draw's values look no further than the discount's
/// horizon, so none is kept for longer. One that holds a single action may leave the task at rest, and how
/// soon to give up on it is not known. So from one horizon to the next, draws last half as long, down to one
/// step and then round again: each length gets the same time (Luby, Sinclair and Zuckerman, 1993).
std::size_t step_of_draw(std::size_t step, double discount) {
  constexpr double kLongestHorizon = 1e9;
  const auto horizon = static_cast<std::size_t>(std::lround(1 / std::max(1 - discount, 1 / kLongestHorizon)));
  const std::size_t length = horizon >> (step / horizon % std::bit_width(horizon));
  return step - step % horizon % length;
}

/// Greedy in a draw, or in the mean of the components as they stand, but for a share of random actions.
class GreedyActor final : public Actor {
 public:
  GreedyActor(ValuePosterior& posterior, const ValueAgentOptions& options, const Role& role)
      : posterior_(posterior),
        seed_(options.seed),
        role_(role),
        discount_(options.discount),
        epsilon_(role.explores ? options.epsilon.value_or(0) : 0),
        samples_(role.explores && !options.epsilon) {}

  std::vector<double> act(std::span<const double> obs, Moment now) override {
    if (const std::size_t due = step_of_draw(now.step, discount_); samples_ && drawn_at_ != due) {
      const std::uint64_t first = Random({seed_, Purpose::agent, role_.episode}, 0, role_.copy).bits();
      drawn_ = posterior_.draw(first + (std::uint64_t{due} << 32));
      drawn_at_ = due;
    }
    const std::size_t choices = posterior_.network().outputs;
    Random random({seed_, Purpose::agent, now.count}, 1, role_.copy);
    if (random.uniform() < epsilon_) return {static_cast<double>(random.below(choices))};
    std::vector<double> q = posterior_.values(drawn_.empty() ? posterior_.means() : drawn_, obs);
    for (std::size_t i = choices; i < q.size(); ++i) q[i % choices] += q[i];
    q.resize(choices);
    return {static_cast<double>(std::ranges::max_element(q) - q.begin())};
  }

 private:
  ValuePosterior& posterior_;
  std::uint64_t seed_;
  Role role_;
  double discount_, epsilon_;
  bool samples_;
  std::vector<float> drawn_;
  std::optional<std::size_t> drawn_at_;
};

}  // namespace

ValueMethod::ValueMethod(const Spaces& spaces, const ValueAgentOptions& options)
    : spaces_(spaces), options_(checked(spaces, options)), posterior_(spaces, options) {}

std::unique_ptr<Actor> ValueMethod::actor(const Role& role) {
  return std::make_unique<GreedyActor>(posterior_, options_, role);
}

void ValueMethod::observe(const AgentStep& step) {
  // A step that may or may not have ended the task says nothing of its own value.
  if (step.knows_end || step.source == AgentStep::Source::practice)
    data_.add(step.transition, step.terminated);
}

bool ValueMethod::learn_piece() {
  const double due = options_.steps_per_row * static_cast<double>(data_.rows());
  int taken = 0;
  for (; taken < kValueStepsInAPiece && static_cast<double>(posterior_.steps()) < due; ++taken)
    posterior_.step(data_);
  return taken > 0;
}

Policy ValueMethod::policy() const {
  const std::span<const float> means = posterior_.means();
  return Policy(std::make_shared<PolicyNetwork>(PolicyNetwork{spaces_,
                                                              std::vector<ObservationUnit>(spaces_.obs_dim),
                                                              {posterior_.network(), false},
                                                              {means.begin(), means.end()}}));
}

void ValueMethod::file(AgentFile& file) {
  data_.file(file, spaces_);
  posterior_.file(file);
}

}  // namespace credence::detail
