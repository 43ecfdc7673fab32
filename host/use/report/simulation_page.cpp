// The report on a state-space model.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "host/learn/identify/responses.hpp"
#include "host/use/report/figures.hpp"
#include "host/use/report/markup.hpp"
#include "host/use/report/page.hpp"
#include "host/use/report/structure_text.hpp"

namespace credence::report {

namespace {

constexpr std::size_t kPointsDrawn = 400;
constexpr std::size_t kLagsDrawn = 50;
constexpr int kFrequenciesDrawn = 60;
constexpr std::size_t kMostStepRows = 2000;

class SimulationPage {
 public:
  explicit SimulationPage(const SimulationFindings& findings)
      : findings_(findings),
        obs_(findings.model.columns().obs),
        actions_(findings.model.columns().action),
        steps_(findings.fan.horizon) {}

  [[nodiscard]] std::string tiles() const {
    const FreeRunEvaluation &ours = findings_.scores, &linear = findings_.linear_scores;
    const ModelStructure& chosen = findings_.model.summary().chosen;
    return fmt::format(
        "<div class=\"tiles\">\n{}{}{}</div>\n",
        card(fmt::format("Free-run RMSE of {}<b>{:#.3g}</b>linear model <em>{:#.3g}</em>", escape(obs_[0]),
                         ours.rmse[0], linear.rmse[0])),
        card(fmt::format("90% bands cover<b>{:.1f}%</b>linear model <em>{:.1f}%</em>", 100 * ours.coverage_90,
                         100 * linear.coverage_90)),
        card(fmt::format("States<b>{}</b>with {} hidden units", chosen.states, chosen.hidden)));
  }

  [[nodiscard]] std::string score_table() const {
    std::string rows =
        "<tr><th>Observation</th><th>RMSE</th><th>RMSE, linear model</th><th>Width of the 90% "
        "band</th></tr>\n";
    for (std::size_t j = 0; j < obs_.size(); ++j) {
      rows += fmt::format("<tr><td>{}</td><td>{:#.3g}</td><td>{:#.3g}</td><td>{:#.3g}</td></tr>\n",
                          escape(obs_[j]), findings_.scores.rmse[j], findings_.linear_scores.rmse[j],
                          findings_.scores.width_90[j]);
    }
    return card("<table>\n" + rows + "</table>");
  }

  [[nodiscard]] std::string free_run() const {
    return section(
        "Free run",
        fmt::format("The longest episode, simulated from its actions alone after a warm-up of {} rows.",
                    findings_.scores.warm_up),
        cards_of_each(obs_.size(), "observations",
                      [&](std::size_t j) { return card(draw(run_chart(j))) + card(draw(error_chart(j))); }));
  }

  [[nodiscard]] std::string residuals() const {
    return section(
        "Residuals",
        "Correlation with their own past is a disturbance, or dynamics that the model lacks. Correlation "
        "with an "
        "action's past is something that a better model could explain. Chance stays within the dashes 95% of "
        "the time.",
        cards_of_each(obs_.size() * (1 + actions_.size()), "correlations", [&](std::size_t i) {
          return card(draw(correlation_chart(i / (1 + actions_.size()), i % (1 + actions_.size()))));
        }));
  }

  [[nodiscard]] std::string responses() const {
    if (actions_.empty()) return "";
    const std::size_t stride = std::min(smooth_stride(0), kMostStepRows / (kPointsDrawn / 4)),
                      rows = stride * kPointsDrawn / 4;
    const double dt = findings_.model.summary().usual_dt, lowest = std::numbers::pi / (10.0 * rows);
    std::vector<double> frequencies, decades;
    for (int k = 0; k < kFrequenciesDrawn; ++k) {
      frequencies.push_back(lowest * std::pow(std::numbers::pi / lowest, (k + 0.5) / kFrequenciesDrawn));
      decades.push_back(std::log10(frequencies.back() / (2 * std::numbers::pi * (dt > 0 ? dt : 1))));
    }
    const std::string frequency_label =
        dt > 0 ? "log₁₀ of cycles per unit of time" : "log₁₀ of cycles per row";
    detail::Response step;
    detail::FrequencyResponse bode;
    const auto cards_of_pair = [&](std::size_t pair) {
      const std::size_t i = pair / obs_.size(), j = pair % obs_.size();
      if (j == 0) {
        step = detail::step_response(findings_.model, static_cast<int>(i), static_cast<int>(rows));
        bode = detail::frequency_response(findings_.model, static_cast<int>(i), frequencies);
      }
      const auto chart = [&](std::string_view what, const std::string& x_label, const std::vector<double>& x,
                             const detail::Response& response, std::size_t every) {
        const auto of = [&](const std::vector<double>& values) { return thinned(values, j, every); };
        return card(draw({fmt::format("{}: {} to {}", what, actions_[i], obs_[j]),
                          x_label,
                          x,
                          {{"90% band", Series::Mark::band, kPaleBlue, of(response.low), of(response.high)},
                           {"median", Series::Mark::line, kBlue, of(response.median)}}}));
      };
      return chart("Step response", "rows", places(rows, stride), step, stride) +
             chart("Gain (dB)", frequency_label, decades, bode.gain, 1) +
             chart("Phase (degrees)", frequency_label, decades, bode.phase, 1);
    };
    return section("Step and frequency responses",
                   "From the state in which every column has stood at its training mean. The step is one "
                   "standard deviation of "
                   "the action, and the frequency response is that of small signals.",
                   cards_of_each(actions_.size() * obs_.size(), "pairs", cards_of_pair));
  }

  [[nodiscard]] std::string choice() const {
    const IdentifySummary& summary = findings_.model.summary();
    std::string rows = "<tr><th>Structure</th><th>Weights</th><th>Held-out error</th></tr>\n";
    const std::string chosen = describe_structure(summary.chosen);
    std::vector<ModelStructure> tried = summary.tried;
    std::stable_sort(tried.begin(), tried.end(),
                     [](const auto& a, const auto& b) { return a.error < b.error; });
    for (const ModelStructure& structure : tried) {
      const std::string text = describe_structure(structure);
      rows += fmt::format("<tr><td>{}</td><td>{}</td><td>{:#.3g}%</td></tr>\n",
                          text == chosen ? "<b>" + text + "</b>" : text, structure.weights,
                          100 * structure.error);
    }
    const IdentifyOptions& options = findings_.model.options();
    return fmt::format(
        "<h2>Why this order</h2>\n<p>Each structure was trained on four fifths of the training log, and ran "
        "free on the rest. Its error "
        "is a share of the observations' standard deviation. A larger or less restricted one has to be "
        "clearly better to win, and the error on the training rows counts a little too. "
        "The choice was {}.{}{} "
        "The prediction is the median of {} of the best starts.</p>\n{}",
        chosen, options.states ? " The number of states was stated." : "",
        options.hidden ? " The number of hidden units was stated." : "", summary.components,
        card("<table>\n" + rows + "</table>"));
  }

 private:
  /// Every `stride`-th value of one observation, up to as many as are drawn.
  [[nodiscard]] std::vector<double> thinned(const std::vector<double>& values, std::size_t obs,
                                            std::size_t stride) const {
    std::vector<double> some = column_of(values, obs_.size() * stride, obs);
    some.resize(std::min(some.size(), kPointsDrawn));
    return some;
  }

  static std::vector<double> places(std::size_t count, std::size_t stride) {
    std::vector<double> x;
    for (std::size_t step = 0; step < count && x.size() < kPointsDrawn; step += stride)
      x.push_back(static_cast<double>(step));
    return x;
  }

  [[nodiscard]] std::size_t whole_stride() const { return (steps_ + kPointsDrawn - 1) / kPointsDrawn; }

  /// The longest stride, up to that of the whole run, over which the simulation still moves smoothly.
  [[nodiscard]] std::size_t smooth_stride(std::size_t obs) const {
    constexpr double kSmoothCorrelation = 0.98;
    const std::vector<double> values = column_of(findings_.fan.q50, obs_.size(), obs);
    const std::vector<double> correlation = lagged_correlation(values, values, whole_stride());
    std::size_t stride = 1;
    while (stride < whole_stride() && correlation[stride + 1] > kSmoothCorrelation) ++stride;
    return stride;
  }

  [[nodiscard]] Chart run_chart(std::size_t obs) const {
    const std::size_t stride = smooth_stride(obs);
    const auto of = [&](const std::vector<double>& values) { return thinned(values, obs, stride); };
    Extent extent;  // a linear model that runs away would flatten the rest
    for (const auto* values : {&findings_.logged, &findings_.fan.q05, &findings_.fan.q95})
      extent.include(of(*values));
    return {obs_[obs],
            "rows after the warm-up",
            places(steps_, stride),
            {{"90% band", Series::Mark::band, kPaleBlue, of(findings_.fan.q05), of(findings_.fan.q95)},
             {"linear model", Series::Mark::line, kOrange, of(findings_.linear_fan.q50)},
             {"logged", Series::Mark::dots, kInk, of(findings_.logged)},
             {"simulated", Series::Mark::line, kBlue, of(findings_.fan.q50)}},
            extent};
  }

  [[nodiscard]] Chart error_chart(std::size_t obs) const {
    const std::vector<double> middle = thinned(findings_.fan.q50, obs, whole_stride());
    const auto about_middle = [&](const std::vector<double>& values) {
      std::vector<double> offsets = thinned(values, obs, whole_stride());
      std::ranges::transform(offsets, middle, offsets.begin(), std::minus{});
      return offsets;
    };
    return {"Logged less simulated: " + obs_[obs],
            "rows after the warm-up",
            places(steps_, whole_stride()),
            {{"90% band", Series::Mark::band, kPaleBlue, about_middle(findings_.fan.q05),
              about_middle(findings_.fan.q95)},
             {"residual", Series::Mark::dots, kInk, about_middle(findings_.logged)}}};
  }

  /// With the residuals themselves for `partner` 0, and otherwise with the action before that number.
  [[nodiscard]] Chart correlation_chart(std::size_t obs, std::size_t partner) const {
    const std::size_t lags = std::min(kLagsDrawn, steps_ / 2);
    const std::vector<double> residuals = column_of(findings_.residuals, obs_.size(), obs);
    const std::vector<double> other =
        partner == 0 ? residuals : column_of(findings_.actions, actions_.size(), partner - 1);
    // Bartlett's variance of the correlation between two signals that are independent, but each correlated.
    double variance = 1;
    if (partner > 0) {
      const std::vector<double> a = lagged_correlation(residuals, residuals, lags),
                                b = lagged_correlation(other, other, lags);
      variance = std::max(1.0, 2 * std::inner_product(a.begin(), a.end(), b.begin(), 0.0) - 1);
    }
    const double count = static_cast<double>(
        std::ranges::count_if(residuals, [](double value) { return !std::isnan(value); }));
    const double limit = 2 * std::sqrt(variance / count);
    return {partner == 0
                ? "Autocorrelation of the residuals of " + obs_[obs]
                : fmt::format("Correlation of the residuals of {} with {}", obs_[obs], actions_[partner - 1]),
            "lag in rows",
            places(lags + 1, 1),
            {{"", Series::Mark::dashes, kGrey, std::vector<double>(lags + 1, -limit)},
             {"chance", Series::Mark::dashes, kGrey, std::vector<double>(lags + 1, limit)},
             {"correlation", Series::Mark::line, kBlue, lagged_correlation(residuals, other, lags)}}};
  }

  const SimulationFindings& findings_;
  const std::vector<std::string>&obs_, &actions_;
  std::size_t steps_;
};

}  // namespace

std::string render_page(const SimulationFindings& findings, const Sources& sources) {
  const SimulationPage page(findings);
  const IdentifySummary& summary = findings.model.summary();
  std::vector<Warning> warnings = summary.warnings;
  warnings.insert(warnings.end(), findings.scores.warnings.begin(), findings.scores.warnings.end());
  if (!summary.finished)
    warnings.push_back({"unfinished", "", "this model's identification was not finished"});
  return document(sources, findings.scores.rows,
                  page.tiles() + warning_boxes(sources.warnings) + warning_boxes(warnings) +
                      page.score_table() + page.free_run() + page.residuals() + page.responses() +
                      page.choice());
}

}  // namespace credence::report
