#include "host/use/report/page.hpp"

#include <fmt/format.h>

#include "host/base/file/whole_file.hpp"
#include "host/base/statistics.hpp"
#include "host/model/dynamics.hpp"
#include "host/use/report/figures.hpp"
#include "host/use/report/markup.hpp"
#include "host/use/report/poles.hpp"
#include "host/use/report/responses.hpp"
#include "host/use/report/run_charts.hpp"
#include "host/use/score/suspects.hpp"

namespace credence::report {

namespace {

std::string three_digits(double value) { return fmt::format("{:#.3g}", value); }
std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

/// All text is plain.
std::string tile(std::string_view title, std::string_view value, std::string_view linear) {
  return card(fmt::format("{}<b>{}</b>{}", escape(title), escape(value),
                          linear.empty() ? "" : "linear model <em>" + escape(linear) + "</em>"));
}

/// The tiles, and then the table.
std::pair<std::string, std::string> headlines(const OneStep& findings) {
  const Evaluation &ours = findings.scores, &linear = findings.linear_scores;
  const std::vector<std::string> names = findings.columns.outputs();
  PlainTable table{{"Output", "RMSE", "RMSE, linear model", "Median model sd", "Median noise sd"}};
  std::size_t closer = 0;
  for (std::size_t i = 0; i < names.size(); ++i) {
    closer += ours.rmse[i] < linear.rmse[i] ? 1 : 0;
    const auto middle = [&](const std::vector<double>& values) {
      return three_digits(detail::median(column_of(values, names.size(), i)));
    };
    table.push_back({names[i], three_digits(ours.rmse[i]), three_digits(linear.rmse[i]),
                     middle(findings.prediction.model_sd), middle(findings.prediction.noise_sd)});
  }
  return {
      tile("Log-likelihood a row", fmt::format("{:.2f}", ours.log_likelihood),
           fmt::format("{:.2f}", linear.log_likelihood)) +
          tile("90% intervals cover", percent(ours.coverage_90), percent(linear.coverage_90)) +
          card(fmt::format("Lower RMSE than the linear model<b>{} of {}</b>outputs", closer, names.size())),
      table_card(table)};
}

/// Of free runs, or of predictions one row ahead.
template <typename Scores>
std::pair<std::string, std::string> headlines(const std::string& kind, const Scores& ours,
                                              const Scores* linear, const Columns& columns) {
  PlainTable table{{"Observation", "RMSE", "Width of the 90% band"}};
  if (linear) table[0].emplace_back("RMSE, linear model");
  for (std::size_t j = 0; j < columns.obs.size(); ++j) {
    table.push_back({columns.obs[j], three_digits(ours.rmse[j]), three_digits(ours.width_90[j])});
    if (linear) table.back().push_back(three_digits(linear->rmse[j]));
  }
  return {tile(fmt::format("{} RMSE of {}", kind, columns.obs[0]), three_digits(ours.rmse[0]),
               linear ? three_digits(linear->rmse[0]) : "") +
              tile("90% bands cover", percent(ours.coverage_90), linear ? percent(linear->coverage_90) : ""),
          table_card(table)};
}

std::pair<std::string, std::string> headlines(const Findings& findings) {
  const FreeRunEvaluation& ours = findings.free_run.value();
  const std::optional<FreeRunEvaluation>& linear = findings.linear_free_run;
  const std::optional<RowAhead>& ahead = findings.row_ahead;
  const Columns& columns = findings.model.columns();
  const auto [tiles, table] = ahead ? headlines("Next-row", ahead->scores, &ahead->linear_scores, columns)
                                    : headlines("Free-run", ours, linear ? &*linear : nullptr, columns);
  return {tiles + card(fmt::format("Warm-up<b>{} rows</b>are read, and not scored", ours.warm_up)), table};
}

}  // namespace

std::string render_page(const Findings& findings, const Log& log, const RunOptions& options,
                        const Sources& sources) {
  detail::Description description = detail::dynamics_of(findings.model).describe();
  if (!description.finished)
    description.warnings.push_back({"unfinished", "", "this model's training was not finished"});
  std::erase_if(description.warnings,
                [&](const Warning& warning) { return std::ranges::count(sources.warnings, warning) > 0; });
  const std::optional<OneStep>& one_step = findings.one_step;
  const auto [tiles, table] = one_step ? headlines(*one_step) : headlines(findings);
  std::string body = "<div class=\"tiles\">\n" + tiles + "</div>\n" + warning_boxes(sources.warnings) +
                     warning_boxes(description.warnings) + warning_boxes(findings.warnings) + table;
  const std::string suspects = one_step ? detail::describe_suspects(one_step->scores)
                                        : detail::describe_suspects(findings.free_run.value());
  if (!suspects.empty()) body += "<p>" + escape(suspects) + "</p>\n";
  if (one_step) {
    body += section(
        "Predictions",
        "Bands are two standard deviations. More data would remove the model's part, but not the noise.",
        cards_of_each(one_step->prediction.outputs, "outputs",
                      [&](std::size_t i) { return card(draw(prediction_chart(*one_step, i))); }));
  }
  if (findings.fan)
    body += run_sections(findings, log) +
            response_section(findings.model, log, smooth_stride(*findings.fan, 0), options.draws);
  if (one_step) {
    body +=
        section("Calibration and training", "An interval of any width should hold that share of the values.",
                card(draw(calibration_chart(*one_step))) + card(draw(training_chart(one_step->curve))));
  }
  body += pole_section(description.poles);
  for (const detail::Description::Section& part : description.sections)
    body += fmt::format("<h2>{}</h2>\n<p>{}</p>\n{}", escape(part.title), escape(part.lead),
                        table_card(part.table, part.chosen));
  if (one_step) return document(sources, one_step->scores.rows, body);
  return document(sources, findings.free_run.value().rows, body, description.name);
}

}  // namespace credence::report

std::vector<credence::Warning> credence::Model::report(const std::filesystem::path& path, const Log& log,
                                                       const RunOptions& options) const {
  const report::Findings findings = report::examine(*this, log, nullptr, std::nullopt, options);
  const std::filesystem::path source = "the data that it was given";
  detail::write_file(path, render_page(findings, log, options, {path.stem(), {&source, 1}}));
  return findings.warnings;
}
