#include "host/learn/checkpoint/checkpoint.hpp"

namespace credence::detail {

namespace {

template <typename Value>
void keep_components(std::vector<Value>& values, int count, std::span<const int> components) {
  const std::size_t each = values.size() / count;
  std::vector<Value> kept;
  for (const int c : components)
    kept.insert(kept.end(), values.begin() + c * each, values.begin() + (c + 1) * each);
  values = std::move(kept);
}

}  // namespace

NetworkModel with_hidden(NetworkModel model, const std::vector<int>& hidden) {
  model.options.hidden = hidden;
  model.network = NetworkModel(model.columns, model.options).network;
  return model;
}

std::vector<NetworkModel> group_models(const NetworkModel& model) {
  if (model.network.depth == 0) return {model};
  return {model, model.linear()};
}

TrainedGroup TrainedGroup::select(std::span<const int> components) const {
  TrainedGroup kept = *this;
  GroupTraining& state = kept.training;
  for (auto* values : {&kept.group.q.mean, &kept.group.q.log_sd, &kept.group.dof, &state.prior.mean,
                       &state.prior.precision, &state.log_sd_moments.first, &state.log_sd_moments.second}) {
    keep_components(*values, group.size(), components);
  }
  for (std::vector<float>& slot : state.slots) keep_components(slot, group.size(), components);
  keep_components(state.temperature, group.size(), components);
  kept.group.q.components = static_cast<int>(components.size());
  return kept;
}

Checkpoint::Checkpoint(NetworkModel model) : origin{.group = {.network = model.network}} {
  for (const NetworkModel& member : group_models(model))
    posterior.groups.push_back({.network = member.network});
  training.resize(posterior.groups.size());
  posterior.model = std::move(model);
}

void Checkpoint::set(std::size_t group, TrainedGroup trained) {
  posterior.groups[group] = std::move(trained.group);
  training[group] = std::move(trained.training);
}

void Checkpoint::set_shares(double linear_share) {
  posterior.shares.clear();
  for (std::size_t g = 0; g < posterior.groups.size(); ++g) {
    const int size = posterior.groups[g].size();
    posterior.shares.insert(posterior.shares.end(), size,
                            (g == kNetworks ? 1 - linear_share : linear_share) / size);
  }
}

}  // namespace credence::detail
