// The errors of `identify` with default options, on public benchmarks and on simulated plants.
// docs/identify-figures.md has the figures.
#include <credence/credence.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <limits>
#include <map>
#include <utility>

#include "bench/identify/loops.hpp"
#include "bench/identify/records.hpp"
#include "bench/identify/shifts.hpp"
#include "bench/identify/zoo.hpp"
#include "bench/support/program.hpp"
#include "host/base/statistics.hpp"
#include "host/model/state_space/structure_text.hpp"

namespace credence::bench {

namespace {

double seconds_on(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

double cpu_seconds() { return seconds_on(CLOCK_PROCESS_CPUTIME_ID); }
double thread_seconds() { return seconds_on(CLOCK_THREAD_CPUTIME_ID); }

/// An error as a multiple of the sensor's noise, so 1 is the least possible.
double excess(const Specimen& specimen, const FreeRunEvaluation& scores) {
  double squares = 0;
  for (std::size_t j = 0; j < scores.rmse.size(); ++j)
    squares += std::pow(scores.rmse[j] / specimen.noise_sd[j], 2);
  return std::sqrt(squares / static_cast<double>(scores.rmse.size()));
}

class Study {
 public:
  explicit Study(const Flags& flags) : compute_{.threads = flags.count("threads")} {
    for (const std::string& seed : flags.list("seeds")) seeds_.push_back(std::stoull(seed));
  }

  void free_runs(const std::string& name) const {
    const Records records = read_records(name);
    std::map<std::string, std::vector<double>> errors;
    for (const std::uint64_t seed : seeds_) {
      const StateSpaceModel model = timed_identify(name, records.training, records.angles, seed);
      for (const auto& [test, log] : records.tests) {
        const FreeRunEvaluation scores = evaluate_free_run(model, log, compute_);
        fmt::print("  {}: rmse {:.3g}, linear {:.3g}, coverage {:.3f}, width {:.3g}\n", test, scores.rmse[0],
                   evaluate_free_run(model.linear_baseline(), log, compute_).rmse[0], scores.coverage_90,
                   scores.width_90[0]);
        errors[test].push_back(scores.rmse[0]);
      }
    }
    for (auto& [test, all] : errors)
      fmt::print("{}, {}: median rmse {:.3g}\n", name, test, detail::median(all));
  }

  /// Stops at the first model, finished or not, with that error on the first test record. Scoring is not
  /// timed.
  void time_to_reach(const std::string& name, double error) const {
    const Records records = read_records(name);
    for (const std::uint64_t seed : seeds_) {
      double start = cpu_seconds(), scored_error = 0, reached = std::numeric_limits<double>::infinity();
      const auto falls_short = [&](const Model& model) {
        const double now = cpu_seconds(), own = thread_seconds();
        if (evaluate_free_run(model, records.tests[0].second, {BackendKind::cpu, 1}).rmse[0] <= error)
          reached = now - start;
        start += thread_seconds() - own;
        return std::isinf(reached);
      };
      const StateSpaceModel model =
          identify(records.training, {.angles = records.angles, .seed = seed, .compute = compute_},
                   [&](const Progress& progress) {
                     return std::exchange(scored_error, progress.leader.error) == progress.leader.error ||
                            falls_short(progress.model());
                   });
      if (model.summary().finished) falls_short(model);
      fmt::print("{}, seed {}: {} after {:.2f} s of CPU\n", name, seed, error, reached);
    }
  }

  /// Beside `fit` with its defaults, and the linear model.
  void horizon(const std::string& name, int steps) const {
    const Records records = read_records(name);
    const Log& test = records.tests[0].second;
    const auto show = [](const char* what, const HorizonEvaluation& scores) {
      fmt::print("  {:<9} rmse {:.3g}, coverage {:.3f}\n", what, fmt::join(scores.rmse, " "),
                 scores.coverage_90);
    };
    for (const std::uint64_t seed : seeds_) {
      const StateSpaceModel model = timed_identify(name, records.training, records.angles, seed);
      show("identify", evaluate_horizon(model, test, steps, compute_));
      show("linear", evaluate_horizon(model.linear_baseline(), test, steps, compute_));
      const Posterior fitted = fit(transitions_of(records.training),
                                   {.model = {.angles = records.angles}, .seed = seed, .compute = compute_});
      // Without the rows that only start a state-space model's warm-up, so that both are scored on the same
      // ones.
      const ReplayBuffer all = transitions_of(test);
      ReplayBuffer later(all.columns());
      for (std::size_t row = model.summary().warm_up - 1; row < all.size(); ++row) {
        later.append({all[row].obs, all[row].action, all[row].next_obs, 0, all[row].dt});
      }
      show("fit", evaluate_horizon(fitted, later, steps, {.count = 64, .compute = compute_}));
    }
  }

  void plants(const std::vector<std::string>& names) const {
    double coverage = 0;
    for (const std::string& name : names) {
      for (const std::uint64_t seed : seeds_) {
        const Specimen specimen = make_specimen(name, seed);
        const StateSpaceModel model = timed_identify(name, specimen.training, specimen.angles, seed);
        const FreeRunEvaluation scores = evaluate_free_run(model, specimen.test, compute_);
        fmt::print("  error {:.2f}, linear {:.2f}, coverage {:.3f}\n", excess(specimen, scores),
                   excess(specimen, evaluate_free_run(model.linear_baseline(), specimen.test, compute_)),
                   scores.coverage_90);
        coverage += scores.coverage_90 / static_cast<double>(names.size() * seeds_.size());
      }
    }
    if (names.size() > 1) fmt::print("zoo: coverage {:.3f}\n", coverage);
  }

  /// The plant's actions become a fifth stronger. Its first test run, or the start of that, is the new log.
  void renewal(const std::string& name) const {
    constexpr double kDrift = 1.2;
    constexpr std::size_t kShortRows = 300;
    for (const std::uint64_t seed : seeds_) {
      Specimen specimen = make_specimen(name, seed);
      const StateSpaceModel old = timed_identify(name, specimen.training, specimen.angles, seed);
      for (Signal& action : specimen.test.action) {
        for (double& value : action) value /= kDrift;
      }
      const std::vector<Log::Episode>& runs = specimen.test.episodes;
      const Log test = rows_of(specimen.test, {runs.begin() + 1, runs.end()});
      const auto show = [&](const std::string& what, const std::function<StateSpaceModel()>& learn) {
        const double before = cpu_seconds();
        const StateSpaceModel model = learn();
        const double seconds = cpu_seconds() - before;
        const FreeRunEvaluation scores = evaluate_free_run(model, test, compute_);
        fmt::print("  {}: error {:.2f}, coverage {:.3f}, {:.2f} s of CPU\n", what, excess(specimen, scores),
                   scores.coverage_90, seconds);
      };
      show("as it was", [&] { return StateSpaceModel(old); });
      const IdentifyOptions options{.angles = specimen.angles, .seed = seed, .compute = compute_};
      const Log whole = rows_of(specimen.test, {runs[0]}),
                part = rows_of(specimen.test, {{0, std::min(kShortRows, runs[0].end)}});
      show("renewed on a whole run", [&] { return identify(old, whole, options); });
      show("renewed on its start", [&] { return identify(old, part, options); });
      show("afresh on its start", [&] { return identify(part, options); });
    }
  }

  /// Medians over the seeds.
  void loop(const std::string& name) const {
    std::vector<double> step_misses, misses;
    int held = 0;
    for (const std::uint64_t seed : seeds_) {
      const LoopLog made = make_loop(name, seed);
      const StateSpaceModel model = identify(made.log, {.seed = seed, .compute = compute_});
      step_misses.push_back(step_miss(model, made.step));
      if (!made.gain && !made.pole) continue;
      const double truth = made.gain ? *made.gain : made.pole.value();
      const Interval found = made.gain ? model.summary().channels[0].gain.value_or(Interval{})
                                       : model.summary().poles[0].magnitude;
      misses.push_back(std::abs(found.value - truth));
      held += found.q05 <= truth && truth <= found.q95 ? 1 : 0;
    }
    fmt::print("{}: the step response misses by {:.3f}", name, detail::median(step_misses));
    if (!misses.empty())
      fmt::print(", and the gain or the pole by {:.2g}; {} of {} intervals hold it", detail::median(misses),
                 held, misses.size());
    fmt::print("\n");
  }

  void shift(const std::string& name) const {
    for (const std::uint64_t seed : seeds_) {
      const ShiftedLogs logs = make_shift(name, seed);
      const StateSpaceModel model = identify(logs.training, {.seed = seed, .compute = compute_});
      const FreeRunEvaluation alike = evaluate_free_run(model, logs.alike, compute_),
                              shifted = evaluate_free_run(model, logs.shifted, compute_);
      fmt::print(
          "{}, seed {}: alike, coverage {:.3f} and width {:.3g}; shifted, coverage {:.3f} and a half-width "
          "of {:.1f} errors\n",
          name, seed, alike.coverage_90, alike.width_90[0], shifted.coverage_90,
          shifted.width_90[0] / 2 / shifted.rmse[0]);
    }
  }

 private:
  [[nodiscard]] StateSpaceModel timed_identify(const std::string& name, const Log& log,
                                               const std::vector<std::string>& angles,
                                               std::uint64_t seed) const {
    const Stopwatch watch;
    const double before = cpu_seconds();
    StateSpaceModel model = identify(log, {.angles = angles, .seed = seed, .compute = compute_});
    fmt::print("{}, seed {}: {}; {} components; held-out error {:.3g}; {:.1f} s, {:.1f} s of CPU\n", name,
               seed, detail::describe_structure(model.summary().chosen), model.summary().components,
               model.summary().chosen.error, watch.seconds(), cpu_seconds() - before);
    return model;
  }

  Compute compute_;
  std::vector<std::uint64_t> seeds_;
};

int run(const Flags& flags) {
  // Two seconds of the car, and half a second of the arm's runs at 5 ms.
  constexpr int kCarSteps = 50, kArmSteps = 100;
  const Study study(flags);
  for (const std::string& name : flags.list("cases")) {
    if (flags.number("reach") > 0) {
      study.time_to_reach(name, flags.number("reach"));
    } else if (name == "zoo") {
      study.plants(zoo_names());
    } else if (std::ranges::count(zoo_names(), name) > 0) {
      study.plants({name});
    } else if (name.starts_with("renew:")) {
      study.renewal(name.substr(name.find(':') + 1));
    } else if (name == "loops") {
      for (const std::string& each : loop_names()) study.loop(each);
    } else if (name == "shifts") {
      for (const std::string& each : shift_names()) study.shift(each);
    } else if (name == "car" || name.starts_with("arm:")) {
      study.horizon(name, name == "car" ? kCarSteps : kArmSteps);
    } else {
      study.free_runs(name);
    }
  }
  return 0;
}

}  // namespace
}  // namespace credence::bench

int main(int argc, char** argv) {
  return credence::bench::run_program(
      argc, argv,
      {{"cases", "tanks,silverbox,bouc-wen,emps"}, {"seeds", "1,2,3,4,5"}, {"threads", "0"}, {"reach", "0"}},
      credence::bench::run);
}
