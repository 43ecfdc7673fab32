#include "host/use/report/page.hpp"

#include <fmt/ranges.h>
#include "host/base/file/whole_file.hpp"
#include "host/cli/command.hpp"
#include "host/cli/console.hpp"
#include "host/cli/query_flags.hpp"

#include "host/use/report/logged.hpp"

namespace credence::cli {

namespace {

class ReportCommand final : public Command {
 public:
  explicit ReportCommand(Flags& flags) {
    flags.required("-o,--output", "FILE", output_, "The HTML file to write");
    flags.option("--horizon", "H", horizon_,
                 fmt::format("Steps of the rollout (default: {}; for a model from identify, all)",
                             report::kUsualHorizon));
    query_.declare(flags);
  }

  Result run() override {
    query_.check_output(output_);
    if (query_.is_identified()) return report_identified();
    const auto [model, data, draws, warnings] = query_.load();
    require(!horizon_ || !model.columns().is_regression(), "--horizon needs a model of transitions");
    const report::Findings findings =
        report::examine(model, data, horizon_.value_or(report::kUsualHorizon), draws);
    detail::write_file(output_, report::render_page(findings, {query_.model, query_.data, warnings}));
    warn(findings.scores.warnings);
    if (findings.fan && findings.fan->runaway)
      warn({"unstable", "", report::describe_runaway(*findings.fan, model.columns())});
    return {.json = {{"rows", findings.scores.rows},
                     {"log_likelihood", findings.scores.log_likelihood},
                     {"linear_log_likelihood", findings.linear_scores.log_likelihood},
                     {"output", output_.string()}},
            .text = fmt::format("{}: log-likelihood {:.3f} a row, against {:.3f} for a linear model\n",
                                output_.string(), findings.scores.log_likelihood,
                                findings.linear_scores.log_likelihood)};
  }

 private:
  [[nodiscard]] Result report_identified() const {
    const auto [model, log, compute, warnings] = query_.load_identified();
    const report::SimulationFindings findings =
        report::examine(model, log, horizon_.value_or(std::numeric_limits<int>::max()), compute);
    detail::write_file(output_, report::render_page(findings, {query_.model, query_.data, warnings}));
    warn(findings.scores.warnings);
    const std::vector<std::string> outputs = model.columns().outputs();
    return {.json = {{"rows", findings.scores.rows},
                     {"rmse", by_output(outputs, findings.scores.rmse)},
                     {"linear_rmse", by_output(outputs, findings.linear_scores.rmse)},
                     {"output", output_.string()}},
            .text = fmt::format("{}: free-run RMSE {:#.4g}, against {:#.4g} for a linear model\n",
                                output_.string(), fmt::join(findings.scores.rmse, ", "),
                                fmt::join(findings.linear_scores.rmse, ", "))};
  }

  QueryFlags query_;
  std::filesystem::path output_;
  std::optional<int> horizon_;
};

}  // namespace

std::unique_ptr<Command> make_report(Flags& flags) { return std::make_unique<ReportCommand>(flags); }

}  // namespace credence::cli
