#include "host/act/experience.hpp"

namespace credence::detail {

void Experience::add(const Transition& transition, bool terminated) {
  const float reward = to_float("the reward", transition.reward);
  const SparseRow* obs = &*observations_.insert(sparse_row(transition.obs)).first;
  const SparseRow* next_obs = &*observations_.insert(sparse_row(transition.next_obs)).first;
  const int action = static_cast<int>(transition.action[0]);
  const auto [entry, is_new] = index_.try_emplace({obs, next_obs, action, terminated}, distinct_.size());
  if (is_new) distinct_.push_back({obs, next_obs, action, terminated});
  DistinctStep& step = distinct_[entry->second];
  step.mean_reward += (reward - step.mean_reward) / static_cast<double>(++step.count);
  ++rows_;
}

}  // namespace credence::detail
