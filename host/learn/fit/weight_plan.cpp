#include "host/learn/fit/weight_plan.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace credence::detail {

namespace {

// These factors were chosen on training rows of the UCI sets (`bench_uci --inner`). A weight's prior sd is
// its factor over √fan-in and over the size of what it reads, so that the unit's prior sd is the factor.
constexpr double kHiddenPriorSd = 3;
constexpr double kPathPriorSd = 3;   ///< in root mean squares of the target, for each weight
constexpr double kMeanPriorSd = 2;   ///< in residuals of the linear fit
constexpr double kScalePriorSd = 1;  ///< in logarithms of the noise scale; so is the next
constexpr double kScaleBiasPriorSd = 2;
constexpr double kMeanStartSd =
    0.1;  ///< in residuals of the linear fit, so that the start is nearly that fit
/// Over √fan-in: the optimiser moves every weight at once, so a unit with many inputs would move further.
constexpr double kHiddenStepScale = 8;
constexpr double kMostHiddenStepScale = 3;
constexpr double kMeanStepScale = 0.3;  ///< in residuals of the linear fit
constexpr double kScaleStepScale = 0.2;
/// The least share of a target's sd that the hidden layers are expected to add to the linear path.
constexpr double kLeastHiddenShare = 0.03;
/// The least share of it at which the noise starts, while rows are yet to come.
constexpr double kLeastGrowingNoise = 0.1;
/// In logarithms, how far below the linear fit's residual a network's noise starts. The hidden layers soon
/// explain part of that residual, and heavy tails inflate its sd. Chosen on training rows of the UCI sets and
/// of real logs.
constexpr double kStartingNarrowing = 0.5;
/// Four prior sds of a hidden unit's sum, so that no row of the data switches the unit on.
constexpr double kSwitchedOffBias = -4 * kHiddenPriorSd;

/// How a network starts. A weight's spread is its factor over √fan-in.
struct Opening {
  double first_spread = 1;  ///< of the first hidden layer's weights
  double later_spread = 1;
  double mean_spread = 0;  ///< in residuals of the linear fit, where that is more than kMeanStartSd gives
  double scale_bias_step = 1;
};
/// For SOAP on all the rows. Units that start curved, and that the means already read, get useful gradients
/// from the first step. Chosen on training rows of the UCI sets and of real logs.
constexpr Opening kFastOpening{2, 1.5, 0.4, 3};

/// What a weight reads, and the unit that it feeds.
struct Link {
  const Layer& layer;
  int unit;
  bool bias;
  int input;  ///< the network input that it reads, counting the bias as the last; negative for a hidden unit
  double size;  ///< the root mean square of what it reads
};

WeightPlan plan_hidden_weight(const Link& link, Prior prior, double spread) {
  const double root_fan_in = std::sqrt(std::max(link.layer.fan_in(), 1));
  const double step_scale = std::min(kMostHiddenStepScale, kHiddenStepScale / root_fan_in);
  // Under the max-entropy prior some units start switched off on all the data, and so are free to serve far
  // from it. Any other unit is held in place by the precise rows, whose gradients drown those of the
  // pseudo-rows.
  const double bias = prior == Prior::max_entropy && link.unit % 3 == 1 ? kSwitchedOffBias : 0;
  if (link.bias)
    return {
        .start = bias, .spread = 1, .step_scale = step_scale, .prior_mean = bias, .prior_sd = kHiddenPriorSd};
  const double unit = 1 / (link.size * root_fan_in);
  return {.spread = spread * unit, .step_scale = step_scale / link.size, .prior_sd = kHiddenPriorSd * unit};
}

/// `noise` is the known scale, or 0.
WeightPlan plan_mean_weight(const Link& link, const LinearFit& fit, const Network& network,
                            double least_share, double noise, double spread) {
  const double remainder =
      std::max({fit.residual_sd[link.unit], least_share * fit.target_sd[link.unit], noise});
  const double step_scale = (network.depth == 0 ? 1 : kMeanStepScale) * remainder / link.size;
  if (link.input >= 0) {
    return {.start = fit.weights[link.input * network.outputs + link.unit],
            .step_scale = step_scale,
            .prior_sd = kPathPriorSd * fit.target_rms[link.unit] / link.size};
  }
  const double unit = remainder / std::sqrt(link.layer.previous);
  return {.spread = std::max(kMeanStartSd, spread * fit.residual_sd[link.unit] / remainder) * unit,
          .step_scale = step_scale,
          .prior_sd = kMeanPriorSd * unit};
}

WeightPlan plan_scale_weight(const Link& link, const LinearFit& fit, double least_share, double narrowing,
                             double bias_step) {
  const double log_residual =
      std::log(std::max(fit.residual_sd[link.unit], least_share * fit.target_sd[link.unit]));
  if (link.bias)
    return {.start = log_residual - narrowing,
            .step_scale = bias_step,
            .prior_mean = log_residual,
            .prior_sd = kScaleBiasPriorSd};
  return {.step_scale = kScaleStepScale / link.size,
          .prior_sd = kScalePriorSd / (link.size * std::sqrt(link.layer.fan_in()))};
}

/// A standardised target has a spread of 1 unless it has not moved yet. It may do so in later rows, and its
/// weights must then be able to follow.
LinearFit with_room_to_move(LinearFit fit) {
  for (std::size_t j = 0; j < fit.target_sd.size(); ++j) {
    if (fit.target_sd[j] < 0.5) fit.target_sd[j] = fit.target_rms[j] = 1;
  }
  return fit;
}

}  // namespace

std::vector<WeightPlan> plan_weights(const NetworkModel& model, const TrainingOptions& training,
                                     const LinearFit& found, Extent extent) {
  const Network& network = model.network;
  const std::vector<float> known_log_scale = model.known_log_scale();
  // The hidden layers must add what the linear path leaves. That may be all of a target: rows yet to come can
  // be far less linear than the first, and under the max-entropy prior they must undo the path far from the
  // data.
  const bool is_growing = extent == Extent::first_rows && network.depth > 0;
  const LinearFit fit = is_growing && model.options.standardize ? with_room_to_move(found) : found;
  const double least_share = network.depth == 0                                   ? 0
                             : is_growing || training.prior == Prior::max_entropy ? 1
                                                                                  : kLeastHiddenShare;
  const double narrowing = network.depth > 0 && !is_growing ? kStartingNarrowing : 0;
  const Opening opening =
      network.depth > 0 && !is_growing && training.optimizer != Optimizer::adam ? kFastOpening : Opening{};
  std::vector<WeightPlan> plans;
  plans.reserve(network.weights);
  for (int l = 0; l < network.layer_count(); ++l) {
    const Layer& layer = network.layers[l];
    for (int at = 0; at < layer.weights(); ++at) {
      const int k = at / layer.units, unit = at % layer.units;
      const bool bias = k == layer.fan_in();
      const int input = l == 0 || network.depth == 0 ? k : k - layer.previous;
      const Link link{layer, unit, bias, input, bias || input < 0 ? 1 : fit.input_rms[input]};
      if (l == network.depth) {
        const double noise = known_log_scale.empty() ? 0 : std::exp(known_log_scale[unit]);
        plans.push_back(plan_mean_weight(link, fit, network, least_share, noise, opening.mean_spread));
      } else {
        plans.push_back(l < network.depth
                            ? plan_hidden_weight(link, *training.prior,
                                                 l == 0 ? opening.first_spread : opening.later_spread)
                            : plan_scale_weight(link, fit, is_growing ? kLeastGrowingNoise : 0, narrowing,
                                                opening.scale_bias_step));
      }
    }
  }
  if (training.prior != Prior::uniform && !training.prior_sd) return plans;
  for (WeightPlan& plan : plans) {
    plan.prior_mean = 0;
    plan.prior_sd = training.prior_sd.value_or(std::numeric_limits<double>::infinity());
  }
  return plans;
}

}  // namespace credence::detail
