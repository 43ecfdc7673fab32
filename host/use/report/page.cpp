#include "host/use/report/page.hpp"

#include <fmt/ranges.h>

#include "host/base/options/names.hpp"
#include "host/base/statistics.hpp"
#include "host/use/report/figures.hpp"
#include "host/use/report/logged.hpp"
#include "host/use/report/markup.hpp"

namespace credence::report {

namespace {

std::string tiles(const Findings& findings) {
  const Evaluation& ours = findings.scores;
  const Evaluation& linear = findings.linear_scores;
  std::size_t closer = 0;
  for (std::size_t i = 0; i < ours.rmse.size(); ++i) closer += ours.rmse[i] < linear.rmse[i] ? 1 : 0;
  return fmt::format(
      "<div class=\"tiles\">\n{}{}{}</div>\n",
      card(fmt::format("Log-likelihood a row<b>{:.2f}</b>linear model <em>{:.2f}</em>", ours.log_likelihood,
                       linear.log_likelihood)),
      card(fmt::format("90% intervals cover<b>{:.1f}%</b>linear model <em>{:.1f}%</em>",
                       100 * ours.coverage_90, 100 * linear.coverage_90)),
      card(fmt::format("Lower RMSE than the linear model<b>{} of {}</b>outputs", closer, ours.rmse.size())));
}

std::string warnings(const Findings& findings, const Summary& summary) {
  std::vector<Warning> all = summary.warnings;
  all.insert(all.end(), findings.scores.warnings.begin(), findings.scores.warnings.end());
  if (!summary.finished) all.push_back({"unfinished", "", "this model's fit was not finished"});
  if (findings.fan && findings.fan->runaway)
    all.push_back({"unstable", "", describe_runaway(*findings.fan, findings.model.columns())});
  return warning_boxes(all);
}

std::string score_table(const Findings& findings) {
  const Prediction& prediction = findings.prediction;
  const std::vector<std::string> names = findings.model.columns().outputs();
  std::string rows =
      "<tr><th>Output</th><th>RMSE</th><th>RMSE, linear model</th><th>Median model sd</th>"
      "<th>Median noise sd</th></tr>\n";
  for (std::size_t i = 0; i < names.size(); ++i) {
    rows +=
        fmt::format("<tr><td>{}</td><td>{:#.3g}</td><td>{:#.3g}</td><td>{:#.3g}</td><td>{:#.3g}</td></tr>\n",
                    escape(names[i]), findings.scores.rmse[i], findings.linear_scores.rmse[i],
                    detail::median(column_of(prediction.model_sd, names.size(), i)),
                    detail::median(column_of(prediction.noise_sd, names.size(), i)));
  }
  return card("<table>\n" + rows + "</table>");
}

std::string chart_each_output(const Findings& findings, Chart (*chart)(const Findings&, std::size_t)) {
  return cards_of_each(findings.prediction.outputs, "outputs",
                       [&](std::size_t i) { return card(draw(chart(findings, i))); });
}

std::string describe_fit(const ModelOptions& model, const Summary& summary) {
  using detail::name_of;
  const std::string shape =
      model.hidden.empty()
          ? "A linear model"
          : fmt::format("Hidden layers of {} ({})", fmt::join(model.hidden, ", "), name_of(model.activation));
  std::string text = fmt::format("{} with {} {} noise: {} weights, fitted to {} rows in {} steps", shape,
                                 name_of(model.noise.value()), name_of(model.likelihood.value()),
                                 summary.weights, summary.rows, summary.steps);
  const TrainingOptions& training = summary.training;
  if (training.estimator) text += fmt::format(" of the {} estimator", name_of(*training.estimator));
  if (training.temperature) text += fmt::format(" at temperature {:.3g}", *training.temperature);
  if (summary.linear_share > 0) {
    text += fmt::format(". The linear component has {:.0f}% of the mixture", 100 * summary.linear_share);
  }
  return text + ".";
}

}  // namespace

std::string render_page(const Findings& findings, const Sources& sources) {
  const Summary summary = findings.model.summary();
  std::string body =
      tiles(findings) + warning_boxes(sources.warnings) + warnings(findings, summary) + score_table(findings);
  body += section(
      "Predictions",
      "Bands are two standard deviations. More data would remove the model's part, but not the noise.",
      chart_each_output(findings, prediction_chart));
  if (findings.fan) {
    body += section("Rollout",
                    "The logged actions, replayed with noise. Each trajectory follows one posterior draw.",
                    chart_each_output(findings, fan_chart));
  }
  body += section("Calibration and training", describe_fit(findings.model.model(), summary),
                  card(draw(calibration_chart(findings))) + card(draw(training_chart(summary.curve))));
  return document(sources, findings.scores.rows, body);
}

}  // namespace credence::report
