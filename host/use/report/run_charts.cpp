#include "host/use/report/run_charts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/use/report/figures.hpp"
#include "host/use/report/layout.hpp"
#include "host/use/score/correlation.hpp"

namespace credence::report {

namespace {

constexpr std::size_t kPointsDrawn = 400;
constexpr std::size_t kLagsDrawn = 50;

std::size_t outputs_of(const Fan& fan) { return fan.q50.size() / std::max(fan.horizon, 1); }
std::size_t whole_stride(const Fan& fan) {
  return std::max<std::size_t>(1, (fan.horizon + kPointsDrawn - 1) / kPointsDrawn);
}

/// Every `stride`-th value of one output, up to as many as are drawn.
std::vector<double> thinned(const Fan& fan, const std::vector<double>& values, std::size_t output,
                            std::size_t stride) {
  std::vector<double> some = column_of(values, outputs_of(fan) * stride, output);
  some.resize(std::min(some.size(), kPointsDrawn));
  return some;
}

std::vector<double> places(std::size_t first, std::size_t count, std::size_t stride) {
  std::vector<double> x;
  for (std::size_t step = 0; step < count && x.size() < kPointsDrawn; step += stride)
    x.push_back(static_cast<double>(first + step));
  return x;
}

Chart run_chart(const Findings& findings, const Fan& fan, std::size_t output) {
  const std::size_t stride = smooth_stride(fan, output);
  const auto of = [&](const std::vector<double>& values) { return thinned(fan, values, output, stride); };
  Extent extent;  // a linear model that runs away would flatten the rest
  for (const auto* values : {&fan.logged, &fan.q05, &fan.q95}) extent.include(of(*values));
  Chart chart{plain_name(findings.model.columns(), output),
              fmt::format("steps from row {}", fan.start),
              places(1, fan.horizon, stride),
              {{"90% band", Series::Mark::band, kPaleBlue, of(fan.q05), of(fan.q95)},
               {"50%", Series::Mark::band, kMidBlue, of(fan.q25), of(fan.q75)}},
              extent};
  if (findings.linear_fan)
    chart.series.push_back({"linear model", Series::Mark::line, kOrange, of(findings.linear_fan->q50)});
  chart.series.push_back({"logged", Series::Mark::dots, kInk, of(fan.logged)});
  chart.series.push_back({"simulated", Series::Mark::line, kBlue, of(fan.q50)});
  return chart;
}

Chart error_chart(const std::string& name, const Fan& fan, std::size_t output) {
  const std::vector<double> middle = thinned(fan, fan.q50, output, whole_stride(fan));
  const auto about_middle = [&](const std::vector<double>& values) {
    std::vector<double> offsets = thinned(fan, values, output, whole_stride(fan));
    std::ranges::transform(offsets, middle, offsets.begin(), std::minus{});
    return offsets;
  };
  return {"Logged less simulated: " + name,
          fmt::format("steps from row {}", fan.start),
          places(1, fan.horizon, whole_stride(fan)),
          {{"90% band", Series::Mark::band, kPaleBlue, about_middle(fan.q05), about_middle(fan.q95)},
           {"residual", Series::Mark::dots, kInk, about_middle(fan.logged)}}};
}

/// With the residuals themselves for `partner` 0, and otherwise with the action before that number.
Chart correlation_chart(const Columns& columns, const Log& log, const Fan& fan, std::size_t obs,
                        std::size_t partner) {
  const std::size_t lags = std::min<std::size_t>(kLagsDrawn, fan.horizon / 2);
  std::vector<double> residuals = column_of(fan.logged, outputs_of(fan), obs);
  std::ranges::transform(residuals, column_of(fan.q50, outputs_of(fan), obs), residuals.begin(),
                         std::minus{});
  std::vector<double> other = residuals;
  // Bartlett's variance of the correlation between two signals that are independent, but each correlated.
  double variance = 1;
  if (partner > 0) {
    std::copy_n(log.action[partner - 1].begin() + fan.start + 1, fan.horizon, other.begin());
    const std::vector<double> a = detail::lagged_correlation(residuals, residuals, lags),
                              b = detail::lagged_correlation(other, other, lags);
    variance = std::max(1.0, 2 * std::inner_product(a.begin(), a.end(), b.begin(), 0.0) - 1);
  }
  const auto count =
      static_cast<double>(std::ranges::count_if(residuals, [](double value) { return !std::isnan(value); }));
  const double limit = 2 * std::sqrt(variance / count);
  return {partner == 0 ? "Autocorrelation of the residuals of " + columns.obs[obs]
                       : fmt::format("Correlation of the residuals of {} with {}", columns.obs[obs],
                                     columns.action[partner - 1]),
          "lag in rows",
          places(0, lags + 1, 1),
          {{"", Series::Mark::dashes, kGrey, std::vector<double>(lags + 1, -limit)},
           {"chance", Series::Mark::dashes, kGrey, std::vector<double>(lags + 1, limit)},
           {"correlation", Series::Mark::line, kBlue, detail::lagged_correlation(residuals, other, lags)}}};
}

}  // namespace

std::size_t smooth_stride(const Fan& fan, std::size_t output) {
  constexpr double kSmoothCorrelation = 0.98;
  const std::vector<double> values = column_of(fan.q50, outputs_of(fan), output);
  const std::vector<double> correlation = detail::lagged_correlation(values, values, whole_stride(fan));
  std::size_t stride = 1;
  while (stride < whole_stride(fan) && correlation[stride + 1] > kSmoothCorrelation) ++stride;
  return stride;
}

std::string run_sections(const Findings& findings, const Log& log) {
  const Fan& fan = findings.fan.value();
  const Columns& columns = findings.model.columns();
  if (!findings.free_run) {
    return section("Rollout",
                   "The logged actions, replayed with noise from the middle of the longest episode.",
                   cards_of_each(outputs_of(fan), "outputs",
                                 [&](std::size_t j) { return card(draw(run_chart(findings, fan, j))); }));
  }
  const std::size_t partners = 1 + columns.action.size();
  const Fan& missed = findings.row_ahead ? findings.row_ahead->fan : fan;
  return section(
             "Free run",
             fmt::format("The longest episode, simulated from its actions alone after a warm-up of {} rows.",
                         findings.free_run->warm_up),
             cards_of_each(columns.obs.size(), "observations",
                           [&](std::size_t j) {
                             return card(draw(run_chart(findings, fan, j))) +
                                    card(draw(error_chart(columns.obs[j], fan, j)));
                           })) +
         section(findings.row_ahead ? "Residuals one row ahead" : "Residuals",
                 "Correlation with their own past is a disturbance, or dynamics that the model lacks. "
                 "Correlation with an action's past is something that a better model could explain. Chance "
                 "stays within the dashes 95% of the time.",
                 cards_of_each(columns.obs.size() * partners, "correlations", [&](std::size_t i) {
                   return card(draw(correlation_chart(columns, log, missed, i / partners, i % partners)));
                 }));
}

}  // namespace credence::report
