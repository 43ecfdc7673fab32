#include "host/use/report/calibration_page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/model/dynamics.hpp"
#include "host/use/report/figures.hpp"
#include "host/use/report/markup.hpp"
#include "host/use/score/correlation.hpp"

namespace credence::report {

namespace {

constexpr std::size_t kLogRowsDrawn = 800, kDrawsDrawn = 400, kResidualLags = 50, kMostPairs = 28;
constexpr int kHistogramBins = 30;
/// The posterior's chart covers the whole prior, unless that is more than this many times as wide.
constexpr double kMostPriorWidths = 8;

class CalibrationPage {
 public:
  CalibrationPage(const Calibration& calibration, const Log& log)
      : calibration_(calibration), log_(log), stride_((log.rows() + kLogRowsDrawn - 1) / kLogRowsDrawn) {}

  [[nodiscard]] std::string tiles() const {
    const auto identified = std::ranges::count_if(calibration_.parameters, &CalibratedParameter::identified);
    return fmt::format(
        "<div class=\"tiles\">\n{}{}{}</div>\n",
        card(fmt::format("RMSE of {}<b>{:#.3g}</b>before <em>{}</em>", escape(log_.columns.obs[0]),
                         calibration_.noise[0].sd, rmse_text(calibration_.before, 0))),
        card(fmt::format("Identified<b>{} of {}</b>from {} roll-outs", identified,
                         calibration_.parameters.size(), calibration_.rollouts)),
        card(fmt::format("What is left is<b>{}</b>in runs of up to {} rows",
                         calibration_.explained ? "noise" : "more than noise", calibration_.segment)));
  }

  [[nodiscard]] std::string parameter_table() const {
    return table_card(detail::dynamics_of(calibration_).describe().sections.front().table);
  }

  [[nodiscard]] std::string runs() const {
    return section(
        "Before and after",
        "The simulator with its first values and with the calibrated ones, from the same estimated states.",
        cards_of_each(log_.obs.size(), "observations",
                      [&](std::size_t j) { return card(draw(run_chart(j))); }));
  }

  [[nodiscard]] std::string posteriors() const {
    return section("Prior and posterior",
                   "The prior is uniform between the bounds. A narrow posterior is shown close up.",
                   cards_of_each(calibration_.parameters.size(), "parameters", [&](std::size_t i) {
                     return card(draw(posterior_chart(calibration_.parameters[i])));
                   }));
  }

  /// The most correlated first.
  [[nodiscard]] std::string pairs() const {
    struct Pair {
      const Estimate *x, *y;
      double correlation;
    };
    std::vector<Pair> all;
    for (const CalibratedParameter& y : calibration_.parameters) {
      for (const CalibratedParameter* x = calibration_.parameters.data(); x != &y; ++x)
        all.push_back({x, &y, detail::lagged_correlation(x->draws, y.draws, 0)[0]});
    }
    if (all.empty()) return "";
    std::stable_sort(all.begin(), all.end(), [](const Pair& a, const Pair& b) {
      return std::abs(a.correlation) > std::abs(b.correlation);
    });
    const auto some = [](std::vector<double> draws) {
      draws.resize(std::min(draws.size(), kDrawsDrawn));
      return draws;
    };
    return section(
        "Pairs",
        "Posterior draws of the most correlated pairs. A thin line is a combination that the log determines.",
        cards_of_each(std::min(all.size(), kMostPairs), "pairs", [&](std::size_t k) {
          return card(draw({all[k].y->name,
                            all[k].x->name,
                            some(all[k].x->draws),
                            {{fmt::format("correlation {:.2f}", all[k].correlation), Series::Mark::dots,
                              kBlue, some(all[k].y->draws)}}}));
        }));
  }

  [[nodiscard]] std::string residuals() const {
    PlainTable table{{"Observation", "RMSE before", "RMSE after", "Correlation"}};
    for (std::size_t j = 0; j < log_.obs.size(); ++j) {
      table.push_back({log_.columns.obs[j], rmse_text(calibration_.before, j),
                       rmse_text(calibration_.after, j),
                       fmt::format("{:.3f}", calibration_.noise[j].correlation)});
    }
    const auto charts_of = [&](std::size_t j) {
      const std::vector<double> misses = misses_of(calibration_.after, j);
      std::vector<double> lags(std::min(kResidualLags, misses.size() / 2) + 1);
      std::iota(lags.begin(), lags.end(), 0);
      return card(draw({"Logged less simulated: " + log_.columns.obs[j],
                        "row",
                        rows_drawn(),
                        {{"", Series::Mark::dots, kInk, thinned(misses)}}})) +
             card(draw({"Autocorrelation of the residuals of " + log_.columns.obs[j],
                        "lag in rows",
                        lags,
                        {{"", Series::Mark::line, kBlue,
                          detail::lagged_correlation(misses, misses, lags.size() - 1)}}}));
    };
    return section("Residuals",
                   "The intervals allow for their correlation. A pattern that follows the motion is an "
                   "effect that the "
                   "simulator lacks.",
                   cards_of_each(log_.obs.size(), "observations", charts_of)) +
           table_card(table);
  }

 private:
  [[nodiscard]] std::vector<double> misses_of(const std::vector<double>& simulated,
                                              std::size_t output) const {
    std::vector<double> misses = column_of(simulated, log_.obs.size(), output);
    std::ranges::transform(log_.obs[output], misses, misses.begin(), std::minus{});
    return misses;
  }

  [[nodiscard]] std::string rmse_text(const std::vector<double>& simulated, std::size_t output) const {
    std::vector<double> misses = misses_of(simulated, output);
    std::erase_if(misses, [](double miss) { return std::isnan(miss); });
    if (misses.empty()) return "failed";
    return fmt::format(
        "{:#.3g}",
        std::sqrt(std::inner_product(misses.begin(), misses.end(), misses.begin(), 0.0) / misses.size()));
  }

  /// Of each stretch of rows, the first value that there is.
  [[nodiscard]] std::vector<double> thinned(const std::vector<double>& values) const {
    std::vector<double> some((values.size() + stride_ - 1) / stride_, NAN);
    for (std::size_t row = 0; row < values.size(); ++row) {
      if (std::isnan(some[row / stride_])) some[row / stride_] = values[row];
    }
    return some;
  }

  [[nodiscard]] std::vector<double> rows_drawn() const {
    std::vector<double> rows(log_.rows());
    std::iota(rows.begin(), rows.end(), 0);
    return thinned(rows);
  }

  [[nodiscard]] Chart run_chart(std::size_t output) const {
    const auto of = [&](const std::vector<double>& values) {
      return thinned(column_of(values, log_.obs.size(), output));
    };
    const std::vector<double> logged = thinned({log_.obs[output].begin(), log_.obs[output].end()});
    Extent extent;  // the first values may run away
    extent.include(logged);
    extent.include(of(calibration_.after));
    return {log_.columns.obs[output],
            "row",
            rows_drawn(),
            {{"before", Series::Mark::line, kOrange, of(calibration_.before)},
             {"logged", Series::Mark::dots, kInk, logged},
             {"after", Series::Mark::line, kBlue, of(calibration_.after)}},
            extent};
  }

  static Chart posterior_chart(const CalibratedParameter& parameter) {
    auto [least, most] = std::ranges::minmax(parameter.draws);
    const double width = parameter.high - parameter.low;
    if (width < kMostPriorWidths * (most - least) || least == most)
      least = parameter.low, most = parameter.high;
    const double bin = (most - least) / kHistogramBins;
    std::vector<double> densities(kHistogramBins), x, heights;
    for (const double value : parameter.draws)
      densities[std::min(static_cast<int>((value - least) / bin), kHistogramBins - 1)] +=
          1 / (bin * parameter.draws.size());
    for (int edge = 1; edge <= 2 * kHistogramBins; ++edge) {
      const int index = edge / 2;
      x.push_back(least + bin * index);
      heights.push_back(densities[(edge - 1) / 2]);
    }
    return {parameter.name,
            fmt::format("bounds {:.4g} to {:.4g}", parameter.low, parameter.high),
            x,
            {{"posterior", Series::Mark::band, kMidBlue, std::vector<double>(x.size()), heights},
             {"prior", Series::Mark::line, kOrange, std::vector<double>(x.size(), 1 / width)}}};
  }

  const Calibration& calibration_;
  const Log& log_;
  std::size_t stride_;
};

}  // namespace

std::string render_page(const Calibration& calibration, const Log& log, const Sources& sources) {
  const CalibrationPage page(calibration, log);
  return document(sources, log.rows(),
                  page.tiles() + warning_boxes(sources.warnings) + page.parameter_table() + page.runs() +
                      page.posteriors() + page.pairs() + page.residuals());
}

}  // namespace credence::report
