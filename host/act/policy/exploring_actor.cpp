#include "host/act/policy/exploring_actor.hpp"

#include "host/act/model_method.hpp"
#include "kernels/common/imagination/policy_head.hpp"

namespace credence::detail {

namespace {

constexpr double kNoiseCorrelation = 0.5;
/// Of half the range. It moves an action that the tanh holds at its bound, so that the model sees what that
/// does.
constexpr double kLeastJitter = 0.02;

class PolicyActor final : public Actor {
 public:
  PolicyActor(const std::shared_ptr<const PolicyNetwork>& network, std::uint64_t seed, const Role& role)
      : network_(network), seed_(seed), role_(role) {}

  std::vector<double> act(std::span<const double> obs, Moment now) override {
    std::vector<double> outputs = network_->outputs(obs);
    const auto& [low, high, choices] = network_->spaces.action;
    if (!role_.explores) return network_->action(outputs);
    if (choices > 0) {
      // The greatest of the logits with Gumbel noise is a draw from their softmax.
      Random random({seed_, Purpose::agent, now.count}, 2, role_.copy);
      for (double& logit : outputs) logit -= std::log(-std::log(random.uniform()));
      return network_->action(outputs);
    }
    const std::vector<double> noise =
        smooth_noise(seed_, role_.copy, now.count, low.size(), kNoiseCorrelation);
    for (std::size_t j = 0; j < noise.size(); ++j)
      outputs[j] += noise[j] * std::exp(imagination::kMiddleLogSd +
                                        imagination::kLogSdReach * std::tanh(outputs[noise.size() + j]));
    std::vector<double> action = network_->action(outputs);
    for (std::size_t j = 0; j < noise.size(); ++j)
      action[j] = std::clamp(action[j] + kLeastJitter * noise[j] * (high[j] - low[j]) / 2, low[j], high[j]);
    return action;
  }

 private:
  const std::shared_ptr<const PolicyNetwork>& network_;
  std::uint64_t seed_;
  Role role_;
};

}  // namespace

std::unique_ptr<Actor> make_policy_actor(const std::shared_ptr<const PolicyNetwork>& network,
                                         std::uint64_t seed, const Role& role) {
  return std::make_unique<PolicyActor>(network, seed, role);
}

}  // namespace credence::detail
