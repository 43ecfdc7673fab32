#include "host/learn/identify/candidate.hpp"

#include <credence/limits.hpp>

#include <algorithm>
#include <cmath>

#include "kernels/common/require.hpp"

namespace credence::detail {

namespace {

bool is_integrator(const Candidate& candidate, int feature) {
  return feature > candidate.shape.angles && feature <= candidate.shape.angles + candidate.integrators;
}

bool is_disturbance(const Candidate& candidate, int feature) {
  return feature > candidate.shape.states - candidate.disturbances && feature <= candidate.shape.states;
}

bool is_cosine(const StateSpace& shape, int feature) {
  return feature >= shape.first_cosine() && feature < shape.first_input();
}

bool couples_modes(const Candidate& candidate, int row, int term) {
  const int angles = candidate.shape.angles, end = candidate.shape.states - candidate.disturbances;
  const int state = term - 1;
  return std::min(row, state) >= angles && std::max(row, state) < end &&
         (row - angles) / 2 != (state - angles) / 2;
}

bool units_see(const Candidate& candidate, int feature) {
  if (feature >= candidate.shape.first_input()) return candidate.form == Form::general;
  if (feature == 0 || is_cosine(candidate.shape, feature)) return candidate.form != Form::odd;
  return !is_integrator(candidate, feature) && !is_disturbance(candidate, feature);
}

bool is_free(const Candidate& candidate, int place) {
  const StateSpace& shape = candidate.shape;
  if (place < shape.readout()) return units_see(candidate, place % shape.features());
  if (place >= shape.observer()) return true;
  const int row = (place - shape.readout()) / shape.terms(), term = (place - shape.readout()) % shape.terms();
  if (is_disturbance(candidate, 1 + row)) return term == 1 + row;
  if (candidate.modal && couples_modes(candidate, row, term)) return false;
  if (candidate.predicts && row >= shape.states && term >= shape.first_input()) return false;
  if (term >= shape.features()) {
    return candidate.form == Form::general ||
           (row >= shape.angles + candidate.integrators && row < shape.states);
  }
  if (is_cosine(shape, term)) return candidate.form != Form::odd;
  return row >= shape.states || !is_integrator(candidate, term);
}

bool is_pinned(const Candidate& candidate, int place) {
  const StateSpace& shape = candidate.shape;
  if (candidate.pinned == Pinned::nothing || place < shape.readout()) return false;
  if (place >= shape.observer()) return place >= shape.encoder();
  const int row = (place - shape.readout()) / shape.terms();
  return row >= shape.states || (candidate.pinned == Pinned::sums && is_integrator(candidate, 1 + row));
}

/// Most of what is not linear in a machine depends on one or two quantities, so a unit begins with few
/// inputs.
std::vector<double> random_unit(const Candidate& candidate, Random& random) {
  constexpr double kBiasSd = 0.7;  // which puts most units' bends inside the data
  constexpr int kMostInputs = 3;
  const int features = candidate.shape.features();
  std::vector<double> weights(features);
  if (units_see(candidate, 0)) weights[0] = kBiasSd * random.normal();
  std::vector<int> seen;
  for (int feature = 1; feature < features; ++feature) {
    if (units_see(candidate, feature)) seen.push_back(feature);
  }
  const std::size_t inputs = 1 + random.below(kMostInputs);
  for (std::size_t k = 0; k < inputs; ++k) {
    const int feature = seen[random.below(seen.size())];
    weights[feature] = (random.bits() % 2 == 0 ? 1 : -1) * random.uniform(0.5, 1.5) / std::sqrt(inputs) /
                       candidate.feature_sd[feature];
  }
  return weights;
}

void for_each_field(auto& candidate, const auto& field) {
  auto& shape = candidate.shape;
  field(shape.states), field(shape.inputs), field(shape.outputs), field(shape.hidden), field(shape.angles);
  field(candidate.delays), field(candidate.integrators), field(candidate.measured), field(candidate.form),
      field(candidate.fold), field(candidate.theta), field(candidate.prior_mean);
  field(candidate.feature_sd), field(candidate.result_sd), field(candidate.length);
  field(candidate.longest_error), field(candidate.error), field(candidate.criterion),
      field(candidate.evaluations), field(candidate.work);
  field(candidate.particles), field(candidate.probe), field(candidate.predicts),
      field(candidate.disturbances), field(candidate.modal), field(candidate.horizon),
      field(candidate.pinned);
}

}  // namespace

FreeWeights::FreeWeights(const Candidate& candidate) : shape_(candidate.shape), theta_(candidate.theta) {
  for (int place = 0; place < shape_.weights(); ++place) {
    if (is_free(candidate, place) && !is_pinned(candidate, place)) places_.push_back(place);
  }
}

std::vector<double> FreeWeights::of(std::span<const double> theta) const {
  std::vector<double> values(size());
  std::ranges::transform(places_, values.begin(), [&](int place) { return theta[place]; });
  return values;
}

std::vector<double> FreeWeights::whole(std::span<const double> free) const {
  const std::size_t count = free.size() / size(), weights = shape_.weights();
  std::vector<double> particles(count * weights);
  for (std::size_t k = 0; k < count; ++k) {
    std::ranges::copy(theta_, &particles[k * weights]);
    for (std::size_t i = 0; i < size(); ++i) particles[k * weights + places_[i]] = free[k * size() + i];
  }
  return particles;
}

bool suits_modal_form(const StateSpace& shape) {
  constexpr int kLeastModalStates = 10;
  return shape.states - shape.angles >= kLeastModalStates;
}

int live_weights(const StateSpace& shape, bool modal) {
  const int states = shape.states - shape.angles;
  return shape.weights() - (modal ? states * (states - 2) : 0);
}

bool is_within_limit(const StateSpace& shape, bool modal) {
  return live_weights(shape, modal) <= limits::kStateSpaceWeights;
}

std::vector<double> feature_sds(const StateSpace& shape, const Units& units) {
  std::vector<double> sds(shape.features(), 1);
  for (int i = 0; i < shape.angles; ++i) sds[1 + i] = sds[shape.first_cosine() + i] = units.output_sd[i];
  return sds;
}

Candidate restricted(Candidate candidate, int integrators, Form form) {
  candidate.integrators = integrators;
  candidate.form = form;
  for (int place = 0; place < candidate.shape.weights(); ++place) {
    if (!is_free(candidate, place)) candidate.theta[place] = candidate.prior_mean[place] = 0;
  }
  return candidate;
}

Candidate widened(const Candidate& candidate, int hidden, Random& random) {
  const StateSpace& shape = candidate.shape;
  const int added = hidden - shape.hidden;
  std::vector<double> units;
  for (int h = 0; h < added; ++h) {
    const std::vector<double> unit = random_unit(candidate, random);
    units.insert(units.end(), unit.begin(), unit.end());
  }
  Candidate wider = candidate;
  wider.shape.hidden = hidden;
  for (std::vector<double>* weights : {&wider.theta, &wider.prior_mean}) {
    for (int row = shape.results(); row > 0; --row) {
      weights->insert(weights->begin() + shape.readout() + row * shape.terms(), added, 0);
    }
    weights->insert(weights->begin() + shape.readout(), units.begin(), units.end());
  }
  return wider;
}

std::vector<double> pack(const Candidate& candidate) {
  std::vector<double> values;
  for_each_field(candidate, [&](const auto& field) {
    if constexpr (requires { field.size(); }) {
      values.push_back(static_cast<double>(field.size()));
      values.insert(values.end(), field.begin(), field.end());
    } else {
      values.push_back(static_cast<double>(field));
    }
  });
  return values;
}

Candidate unpack(std::span<const double> values) {
  constexpr double kLargestCount = 1 << 30, kLargestSize = 1 << 12;
  const auto check = [](bool holds) { require(holds, "its record of the search is damaged"); };
  const auto take = [&]<typename Number>(Number& number) {
    check(!values.empty() &&
          (std::is_floating_point_v<Number> || (values[0] >= 0 && values[0] <= kLargestCount)));
    number = static_cast<Number>(values[0]);
    values = values.subspan(1);
  };
  Candidate candidate;
  for_each_field(candidate, [&](auto& field) {
    if constexpr (requires { field.size(); }) {
      std::size_t size = 0;
      take(size);
      check(size <= values.size());
      field.resize(size);
      for (auto& number : field) take(number);
    } else {
      take(field);
    }
  });
  if (candidate.theta.empty()) return candidate;
  const StateSpace& shape = candidate.shape;
  check(std::max({shape.states, shape.inputs, shape.outputs, shape.hidden, shape.angles}) <= kLargestSize);
  const auto weights = static_cast<std::size_t>(shape.weights());
  check(candidate.theta.size() == weights && candidate.prior_mean.size() == weights &&
        std::ssize(candidate.feature_sd) == shape.features() &&
        std::ssize(candidate.result_sd) == shape.results() && std::ssize(candidate.delays) == shape.inputs &&
        shape.angles + candidate.integrators + candidate.disturbances <= shape.states &&
        candidate.form <= Form::odd && weights > 0 && candidate.particles.size() % weights == 0);
  return candidate;
}

}  // namespace credence::detail
