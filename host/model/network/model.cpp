#include "host/model/network/model.hpp"

#include <algorithm>

#include "host/log/columns.hpp"
#include "kernels/common/require.hpp"

namespace credence::detail {

/// Where the search for a width begins.
constexpr int kFirstChosenWidth = 32;

NetworkModel::NetworkModel(Columns data_columns, ModelOptions model_options)
    : columns(std::move(data_columns)), options(std::move(model_options)) {
  check_columns(columns);
  add_rotations(options, columns);
  add_rotations(columns, options);
  std::ranges::replace(options.hidden, kChosenWidth, kFirstChosenWidth);
  const bool known = options.noise_scale.has_value();
  if (known) require_positive("the noise scale", *options.noise_scale);
  if (!options.noise)
    options.noise = known ? Noise::known : options.hidden.empty() ? Noise::constant : Noise::per_input;
  require(known == (options.noise == Noise::known),
          "known noise and a noise scale go together: give both or neither");
  if (!options.likelihood) options.likelihood = known ? Likelihood::gaussian : Likelihood::student_t;

  transform = Transform(columns, options);
  saturation.resize(columns.obs.size());
  network = make_network({.inputs = transform.inputs(),
                          .hidden = options.hidden,
                          .outputs = transform.outputs(),
                          .activation = options.activation,
                          .likelihood = *options.likelihood,
                          .noise = *options.noise});
}

NetworkModel NetworkModel::linear() const {
  ModelOptions linear_options = options;
  linear_options.hidden.clear();
  if (options.noise == Noise::per_input) linear_options.noise = Noise::constant;
  NetworkModel model(columns, linear_options);
  model.transform = transform;
  model.saturation = saturation;
  return model;
}

std::vector<float> NetworkModel::known_log_scale() const {
  std::vector<float> log_scale;
  for (int j = 0; options.noise_scale && j < network.outputs; ++j) {
    log_scale.push_back(static_cast<float>(std::log(*options.noise_scale / transform.unit(j, 0))));
  }
  return log_scale;
}

}  // namespace credence::detail
