#include <credence/identify.hpp>

#include <utility>

#include "host/model/state_space/identified.hpp"
#include "kernels/common/require.hpp"

namespace credence {

StateSpaceModel detail::make_model(Identified state) {
  return StateSpaceModel(std::make_shared<const Identified>(std::move(state)));
}

const detail::Identified& detail::state_of(const StateSpaceModel& model) { return *model.state_; }

const Columns& StateSpaceModel::columns() const { return state_->columns; }
const IdentifyOptions& StateSpaceModel::options() const { return state_->options; }
const IdentifySummary& StateSpaceModel::summary() const { return state_->summary; }

StateSpaceModel StateSpaceModel::linear_baseline() const {
  if (state_->linear.components.empty()) return *this;
  detail::Identified linear = *state_;
  linear.mixture = std::exchange(linear.linear, {});
  linear.summary.chosen = linear.linear_structure;
  linear.summary.components = linear.mixture.components.size();
  linear.summary.warnings.clear();
  return detail::make_model(std::move(linear));
}

StateSpaceModel StateSpaceModel::best(int components) const {
  detail::require_range("components", components, 1, std::ssize(state_->mixture.components));
  detail::Identified fewer = *state_;
  fewer.mixture.components.resize(components);
  fewer.summary.components = components;
  return detail::make_model(std::move(fewer));
}

}  // namespace credence
