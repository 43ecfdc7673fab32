// The report of an agent.
#include "host/use/report/agent_page.hpp"

#include <credence/history.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/base/file/whole_file.hpp"
#include "host/use/report/layout.hpp"

namespace credence {

namespace report {

Chart learning_chart(std::string_view environment, const std::vector<double>& returns) {
  const std::size_t window = std::max<std::size_t>(1, returns.size() / 20);
  std::vector<double> episodes, mean;
  double sum = 0;
  for (std::size_t i = 0; i < returns.size(); ++i) {
    sum += returns[i] - (i >= window ? returns[i - window] : 0);
    episodes.push_back(static_cast<double>(i + 1));
    mean.push_back(sum / std::min(i + 1, window));
  }
  Chart chart{fmt::format("Learning curve: {}", environment), "episode", episodes};
  if (window > 1) chart.series.push_back({"return", Series::Mark::dots, kMidBlue, returns});
  chart.series.push_back(
      {window > 1 ? fmt::format("mean of the last {}", window) : "return", Series::Mark::line, kBlue, mean});
  return chart;
}

namespace {

using Check = std::optional<double> ModelCheck::*;

Chart curve_by_steps(const History& history) {
  std::vector<double> returns, steps;
  for (const Episode& episode : history.episodes) {
    returns.push_back(episode.total_reward);
    steps.push_back(static_cast<double>(episode.step));
  }
  Chart chart = learning_chart("", returns);
  chart.title = "Return of each episode, while exploring";
  chart.x_label = "steps";
  chart.x = steps;
  return chart;
}

/// Those checks that have a value, as the x of a chart and the y of a series.
std::pair<std::vector<double>, std::vector<double>> checks_of(const History& history, Check member) {
  std::vector<double> steps, values;
  for (const ModelCheck& check : history.checks) {
    if (!(check.*member)) continue;
    steps.push_back(static_cast<double>(check.step));
    values.push_back(*(check.*member));
  }
  return {steps, values};
}

/// Of the last quarter.
double recent_mean(const std::vector<double>& values) {
  const std::size_t first = values.size() * 3 / 4;
  double sum = 0;
  for (std::size_t i = first; i < values.size(); ++i) sum += values[i];
  return sum / static_cast<double>(values.size() - first);
}

std::string figure_tile(std::string_view title, const std::string& value) {
  return card(fmt::format("{}<b>{}</b>in the last quarter", title, value));
}

std::string agent_page(const History& history) {
  std::string tiles, lead, charts, sections;
  if (!history.episodes.empty()) {
    std::vector<double> returns;
    for (const Episode& episode : history.episodes) returns.push_back(episode.total_reward);
    tiles += figure_tile("Mean return of an episode", fmt::format("{:.4g}", recent_mean(returns)));
    lead = "Without exploring, an agent usually earns more.";
    charts = card(draw(curve_by_steps(history)));
  }
  if (const auto [steps, real] = checks_of(history, &ModelCheck::real_return); !steps.empty()) {
    const std::vector<double> imagined = checks_of(history, &ModelCheck::imagined_return).second;
    tiles += figure_tile(fmt::format("Imagined and real, over {} steps", History::kCheckedSteps),
                         fmt::format("{:.3g} and {:.3g}", recent_mean(imagined), recent_mean(real)));
    const Chart chart{
        fmt::format("Reward in the next {} steps", History::kCheckedSteps),
        "steps",
        steps,
        {{"imagined", Series::Mark::line, kMidBlue, imagined}, {"real", Series::Mark::dots, kInk, real}}};
    lead +=
        " After each round of learning it imagines its next steps, and then takes them. Where it "
        "imagines more than it gets, the policy is leaning on an error of the model.";
    charts += card(draw(chart));
  }
  if (!charts.empty()) sections = section("Learning curve", lead, charts);
  if (const auto [steps, coverage] = checks_of(history, &ModelCheck::coverage); !steps.empty()) {
    constexpr double kNominal = 0.9;
    tiles += figure_tile("90% intervals cover", fmt::format("{:.1f}%", 100 * recent_mean(coverage)));
    const Chart chart{"Share within the 90% intervals",
                      "steps",
                      steps,
                      {{"nominal", Series::Mark::dashes, kGrey, std::vector(steps.size(), kNominal)},
                       {"next observations", Series::Mark::dots, kBlue, coverage}},
                      Extent{0, 1}};
    sections += section("Coverage of the model", "Each step is scored before the model has learned from it.",
                        card(draw(chart)));
  }
  return document(
      history.environment.empty() ? "Agent" : history.environment,
      fmt::format("An agent after {} steps and {} episodes.", history.steps, history.episodes.size()),
      "<div class=\"tiles\">\n" + tiles + "</div>\n" + sections);
}

}  // namespace
}  // namespace report

void History::report(const std::filesystem::path& path) const {
  detail::write_file(path, credence::report::agent_page(*this));
}

}  // namespace credence
