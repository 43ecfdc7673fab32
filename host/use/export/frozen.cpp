#include "host/use/export/frozen.hpp"

#include <fmt/format.h>

#include <cmath>

#include "host/model/draws/predictor.hpp"

namespace credence::detail {

FrozenDraws::FrozenDraws(const Posterior& posterior, int count, std::uint64_t seed)
    : model(state_of(posterior).model) {
  Predictor predictor(model, {.count = count, .compute = {BackendKind::cpu, 1}});
  predictor.draw(state_of(posterior), state_of(posterior).shares, seed);
  models = predictor.models();
  most_log_scale.assign(predictor.most_log_scale().begin(), predictor.most_log_scale().end());
  const std::vector<float> known = model.known_log_scale();
  for (int draw = 0; draw < count; ++draw) {
    for (int j = 0; j < predictor.outputs(); ++j) {
      const float dof = predictor.dof(draw, j);
      noise_gain.push_back((model.student() ? dof / (dof - 2) : 1) *
                           (known.empty() ? 1 : std::exp(2 * known[j])));
    }
  }
}

double FrozenDraws::learned_step() const {
  const Standardiser& units = model.transform.standardiser;
  return units.usual_dt * (units.usual_span.empty() ? 1 : units.usual_span[0]);
}

std::vector<Warning> FrozenDraws::warnings() const {
  const std::vector<double>& span = model.transform.standardiser.usual_span;
  if (span.empty()) return {};
  return {{"export", "",
           fmt::format("the model was learned from steps of {} rows, so simulate it with a dt of {:g}",
                       span[0], learned_step())}};
}

std::vector<InputSource> input_sources(const Transform& transform) {
  std::vector<InputSource> sources;
  for (const Feature& feature : transform.sources()) {
    const InputSource::Kind kind = feature.kind == Feature::value  ? InputSource::value
                                   : feature.kind == Feature::sine ? InputSource::sine
                                                                   : InputSource::cosine;
    sources.push_back({kind, feature.slot / transform.obs(), feature.slot % transform.obs()});
  }
  for (int lag = 0; lag <= transform.history(); ++lag) {
    for (int column = 0; column < transform.control_width(); ++column) {
      const bool steady = transform.is_steady(static_cast<int>(sources.size()));
      sources.push_back({transform.discrete() ? InputSource::choice
                         : steady             ? InputSource::steady
                                              : InputSource::action,
                         lag, column});
    }
  }
  return sources;
}

}  // namespace credence::detail
