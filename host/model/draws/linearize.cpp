#include "host/model/draws/linearize.hpp"

#include "kernels/common/activation.hpp"

namespace credence::detail {

namespace {

/// Rows of a value followed by its derivatives by each observation and each action.
struct Tangents {
  Tangents(int rows, int columns) : width(columns), values(static_cast<std::size_t>(rows) * columns) {}
  [[nodiscard]] double* row(int index) { return values.data() + index * width; }
  [[nodiscard]] const double* row(int index) const { return values.data() + index * width; }

  int width;
  std::vector<double> values;
};

Tangents feature_tangents(const Transform& transform, const Question& question) {
  const int obs = transform.obs();
  const std::vector<double>& scale = transform.standardiser.input_scale;
  std::vector<double> features(transform.inputs());
  transform.features(question, features);
  Tangents x(transform.inputs(), 1 + obs + transform.actions());
  for (int k = 0; k < transform.inputs(); ++k) x.row(k)[0] = features[k];
  for (int k = 0; k < transform.state_features() && transform.sources()[k].slot < obs; ++k) {
    const Feature& source = transform.sources()[k];
    const double radians = transform.radians(source.slot), angle = question.obs[source.slot] * radians;
    const double slope = source.kind == Feature::value  ? transform.sign(source.slot, question.obs)
                         : source.kind == Feature::sine ? radians * std::cos(angle)
                                                        : -radians * std::sin(angle);
    x.row(k)[1 + source.slot] = slope / scale[k];
  }
  for (int a = 0, k = transform.state_features(); !transform.discrete() && a < transform.actions();
       ++a, ++k) {
    x.row(k)[1 + obs + a] = 1 / scale[k];
  }
  return x;
}

Tangents through_layer(const Layer& layer, const float* theta, const Tangents& previous, const Tangents& x) {
  Tangents z(layer.units, x.width);
  for (int j = 0; j < layer.units; ++j) {
    z.row(j)[0] = theta[layer.bias() + j];
    for (int k = 0; k < layer.fan_in(); ++k) {
      const double* h = k < layer.previous ? previous.row(k) : x.row(k - layer.previous);
      for (int i = 0; i < x.width; ++i) z.row(j)[i] += theta[layer.offset + k * layer.units + j] * h[i];
    }
  }
  return z;
}

Tangents through_network(const Network& network, const float* theta, const Tangents& x) {
  Tangents h = x;
  for (int l = 0; l < network.depth; ++l) {
    h = through_layer(network.layers[l], theta, h, x);
    for (int j = 0; j < network.layers[l].units; ++j) {
      double* unit = h.row(j);
      const double slope = activation_slope(network.activation, unit[0]);
      unit[0] = activate(network.activation, unit[0]);
      for (int i = 1; i < x.width; ++i) unit[i] *= slope;
    }
  }
  return through_layer(network.mean_layer(), theta, h, x);
}

}  // namespace

Linearization linearize(const NetworkModel& model, std::span<const float> theta, const Question& question,
                        double dt) {
  const Transform& transform = model.transform;
  const Tangents x = feature_tangents(transform, question);
  const auto draws = static_cast<double>(theta.size()) / model.network.weights;
  Tangents mean(transform.outputs(), x.width);
  for (std::size_t at = 0; at < theta.size(); at += model.network.weights) {
    const Tangents y = through_network(model.network, &theta[at], x);
    for (std::size_t i = 0; i < y.values.size(); ++i) mean.values[i] += y.values[i] / draws;
  }

  Linearization result;
  for (int j = 0; j < transform.outputs(); ++j) {
    const double* y = mean.row(j);
    const double unit = transform.sign(j, question.obs) * transform.unit(j, dt);
    result.value.push_back(transform.decode(j, y[0], question.obs, dt));
    for (int i = 0; i < transform.obs(); ++i) result.by_obs.push_back(unit * y[1 + i] + (i == j ? 1 : 0));
    for (int a = 0; a < transform.actions(); ++a)
      result.by_action.push_back(unit * y[1 + transform.obs() + a]);
  }
  return result;
}

}  // namespace credence::detail
