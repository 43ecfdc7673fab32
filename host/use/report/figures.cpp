#include "host/use/report/figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace credence::report {

namespace {

using Mark = Series::Mark;

std::vector<double> counting(std::size_t count, double first) {
  std::vector<double> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

/// The rows to draw, from left to right, with their place on the x axis.
struct Stretch {
  std::string label;
  std::vector<std::size_t> rows;
  std::vector<double> x;
};

Stretch successive_rows(const OneStep& findings) {
  const std::size_t count = std::min(kRowsDrawn, findings.prediction.rows);
  const std::size_t first = std::min(findings.start, findings.prediction.rows - count);
  const std::vector<double> x = counting(count, first);
  return {"transition", {x.begin(), x.end()}, x};
}

/// A regression's rows have no order, so they are spread evenly over the input if there is one, or the
/// prediction.
Stretch sorted_rows(const OneStep& findings, std::size_t output) {
  const bool by_input = !findings.input.empty();
  const std::vector<double> keys =
      by_input ? findings.input : column_of(findings.prediction.mean, findings.prediction.outputs, output);
  std::vector<std::size_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](std::size_t a, std::size_t b) { return keys[a] < keys[b]; });

  Stretch stretch{by_input ? findings.columns.inputs[0] : "rows, by their predicted mean"};
  const std::size_t count = std::min(kRowsDrawn, order.size());
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t rank = (2 * i + 1) * order.size() / (2 * count);
    stretch.rows.push_back(order[rank]);
    stretch.x.push_back(by_input ? keys[order[rank]] : rank);
  }
  return stretch;
}

std::vector<double> percentages(std::vector<double> shares) {
  for (double& share : shares) share *= 100;
  return shares;
}

}  // namespace

std::vector<double> column_of(const std::vector<double>& values, std::size_t outputs, std::size_t output) {
  std::vector<double> column;
  for (std::size_t i = output; i < values.size(); i += outputs) column.push_back(values[i]);
  return column;
}

std::string plain_name(const Columns& columns, std::size_t output) {
  return output < columns.obs.size() ? columns.obs[output] : columns.outputs()[output];
}

Chart prediction_chart(const OneStep& findings, std::size_t output) {
  const Columns& columns = findings.columns;
  const Prediction& prediction = findings.prediction;
  const Stretch stretch = columns.is_regression() ? sorted_rows(findings, output) : successive_rows(findings);
  Series total{"model and noise", Mark::band, kPaleBlue};
  Series model{"model", Mark::band, kMidBlue};
  Series mean{"mean", Mark::line, kBlue};
  Series logged{"logged", Mark::dots, kInk};
  for (const std::size_t row : stretch.rows) {
    const std::size_t i = row * prediction.outputs + output;
    const auto widen = [&](Series& band, double sd) {
      band.y.push_back(prediction.mean[i] - 2 * sd);
      band.high.push_back(prediction.mean[i] + 2 * sd);
    };
    widen(total, std::hypot(prediction.model_sd[i], prediction.noise_sd[i]));
    widen(model, prediction.model_sd[i]);
    mean.y.push_back(prediction.mean[i]);
    logged.y.push_back(findings.logged[i]);
  }
  return {(output < columns.obs.size() ? "Change in " : "") + plain_name(columns, output),
          stretch.label,
          stretch.x,
          {total, model, mean, logged}};
}

Chart calibration_chart(const OneStep& findings) {
  std::vector<double> stated = counting(findings.scores.calibration.size(), 1);
  for (double& level : stated) level *= 100.0 / (stated.size() + 1);
  return {"Calibration: values inside the interval (%)",
          "central interval (%)",
          stated,
          {{"ideal", Mark::dashes, kGrey, stated},
           {"linear model", Mark::line, kOrange, percentages(findings.linear_scores.calibration)},
           {"this model", Mark::line, kBlue, percentages(findings.scores.calibration)}},
          Extent{0, 100}};
}

Chart training_chart(const std::vector<CurvePoint>& curve) {
  Series likelihood{"its log-likelihood term", Mark::line, kMidBlue};
  Series elbo{"ELBO", Mark::line, kBlue};
  std::vector<double> steps;
  Extent extent;
  for (const CurvePoint& point : curve) {
    // The first steps lie so far below the rest that they would flatten it.
    if (steps.size() >= curve.size() / 20) extent.include({point.elbo, point.log_likelihood});
    steps.push_back(point.step);
    likelihood.y.push_back(point.log_likelihood);
    elbo.y.push_back(point.elbo);
  }
  return {"Training curve: nats a row", "step", steps, {likelihood, elbo}, extent};
}

}  // namespace credence::report
