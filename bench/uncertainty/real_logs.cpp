#include <credence/credence.hpp>
#include <credence/io.hpp>

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "bench/support/program.hpp"
#include "bench/uncertainty/studies.hpp"

namespace credence::bench {

namespace {

ReplayBuffer arm_runs(const std::vector<std::string>& runs, bool timed = false) {
  std::vector<std::filesystem::path> paths;
  paths.reserve(runs.size());
  for (const std::string& run : runs)
    paths.push_back(data_path("measured/double_pendulum/20220812-" + run + "-PM_measured.csv"));
  const Columns columns{
      .obs = {"pos1", "pos2", "vel1", "vel2"}, .action = {"tau1", "tau2"}, .time = timed ? "time" : ""};
  return io::read(paths, {columns}).buffer;
}

ReplayBuffer tank_run(const std::string& name) {
  return io::read(std::array{data_path("measured/cascaded_tanks/dataBenchmark.csv")},
                  {{.obs = {"y" + name}, .action = {"u" + name}}})
      .buffer;
}

/// With Gaussian noise and a flat prior, its mean is least squares.
FitOptions linear_options(FitOptions options, Likelihood likelihood) {
  options.model.hidden.clear();
  options.model.likelihood = likelihood;
  options.training = {.steps = 4000, .prior = Prior::uniform, .temperature = 1};
  return options;
}

/// The error of the median trajectory over the whole log, from its first row and its actions alone.
double free_run_error(const Posterior& posterior, const ReplayBuffer& log, const Compute& compute) {
  const Fan fan = replay(posterior, log, std::array<std::size_t, 1>{0}, static_cast<int>(log.size()),
                         {.compute = compute})[0];
  double squares = 0;
  for (std::size_t row = 0; row < log.size(); ++row)
    squares += std::pow(fan.q50[row] - log[row].next_obs[0], 2);
  return std::sqrt(squares / static_cast<double>(log.size()));
}

}  // namespace

void held_out_runs(const FitOptions& base) {
  const std::vector<std::string> runs{"060143", "060245", "060329", "060440"};
  const DrawOptions draws{.compute = base.compute};
  fmt::print(
      "held out  defaults  least squares  linear Student-t  coverage_90  temperature  linear share  "
      "seconds\n");
  std::array<double, 4> means{};
  for (const std::string& held_out : runs) {
    std::vector<std::string> others = runs;
    std::erase(others, held_out);
    const ReplayBuffer training = arm_runs(others), test = arm_runs({held_out});
    const auto linear_score = [&](Likelihood likelihood) {
      return evaluate(fit(training, linear_options(base, likelihood)), test, draws).log_likelihood;
    };
    const Stopwatch watch;
    const Posterior posterior = fit(training, base);
    const double seconds = watch.seconds();
    const Evaluation scores = evaluate(posterior, test, draws);
    const std::array row{scores.log_likelihood, linear_score(Likelihood::gaussian),
                         linear_score(Likelihood::student_t), scores.coverage_90};
    fmt::print("{:<8} {:>9.2f} {:>14.2f} {:>17.2f} {:>12.3f} {:>12} {:>13} {:>8.1f}\n", held_out, row[0],
               row[1], row[2], row[3], *posterior.summary().training.temperature,
               posterior.summary().linear_share, seconds);
    for (std::size_t k = 0; k < row.size(); ++k) means[k] += row[k] / static_cast<double>(runs.size());
  }
  fmt::print("{:<8} {:>9.2f} {:>14.2f} {:>17.2f} {:>12.3f}\n", "mean", means[0], means[1], means[2],
             means[3]);
}

void mixed_clocks(const FitOptions& base) {
  const std::vector<std::string> slow{"060143", "060245", "060329"};
  const std::vector<std::string> all{"055640", "055903", "060143", "060245", "060329"};
  fmt::print("trained on              rmse of pos1, pos2 on 060440\n");
  const auto report = [&](std::string_view label, const std::vector<std::string>& runs, bool timed) {
    const Evaluation scores =
        evaluate(fit(arm_runs(runs, timed), base), arm_runs({"060440"}, timed), {.compute = base.compute});
    fmt::print("{:<23} {:.3e}  {:.3e}\n", label, scores.rmse[0], scores.rmse[1]);
  };
  report("5 ms runs", slow, false);
  report("both rates, with time", all, true);
  report("both rates, without", all, false);
}

void hidden_state(const FitOptions& base) {
  const ReplayBuffer training = tank_run("Est"), test = tank_run("Val");
  const DrawOptions draws{.compute = base.compute};
  fmt::print("model                      1-step coverage  20-step coverage  free-run rmse\n");
  const auto report = [&](std::string_view label, FitOptions options, int history, bool saturate) {
    options.model.history = history;
    options.model.saturate = saturate;
    const Posterior posterior = fit(training, options);
    fmt::print("{:<26} {:>15.3f} {:>17.3f} {:>14.3f}\n", label, evaluate(posterior, test, draws).coverage_90,
               evaluate_horizon(posterior, test, 20, draws).coverage_90,
               free_run_error(posterior, test, base.compute));
  };
  report("no history", base, 0, true);
  report("history 3", base, 3, true);
  report("  without saturation", base, 3, false);
  report("least squares, history 3", linear_options(base, Likelihood::gaussian), 3, false);
  report("  with saturation", linear_options(base, Likelihood::gaussian), 3, true);
}

}  // namespace credence::bench
