// Test log-likelihood on the UCI regression sets, with `fit`'s automatic choices and the published
// protocol's one hidden layer, or with `--hidden auto` the default layers.
#include <credence/credence.hpp>

#include <cmath>
#include <fstream>
#include <map>
#include <sstream>

#include "bench/support/program.hpp"
#include "bench/uci/sets.hpp"
#include "host/base/options/names.hpp"

namespace credence::bench {

namespace {

struct Result {
  double log_likelihood = 0, rmse = 0, coverage = 0, seconds = 0, temperature = 0, steps = 0,
         linear_share = 0;
};

/// One line a split, written as soon as it is known, so that a run can be stopped and taken up again.
class ResultFile {
 public:
  explicit ResultFile(std::string path) : path_(std::move(path)) {
    std::ifstream file(path_);
    for (std::string line; std::getline(file, line);) {
      std::istringstream fields(line);
      std::string key;
      Result r;
      fields >> key >> r.log_likelihood >> r.rmse >> r.coverage >> r.seconds >> r.temperature >> r.steps >>
          r.linear_share;
      if (fields) results_[key] = r;
    }
  }

  const Result& find_or_run(const std::string& key, const auto& run) {
    if (results_.contains(key)) return results_[key];
    const Result r = run();
    std::ofstream file(path_, std::ios::app);
    file << fmt::format("{}\t{:.4f}\t{:.5g}\t{:.3f}\t{:.1f}\t{}\t{}\t{}", key, r.log_likelihood, r.rmse,
                        r.coverage, r.seconds, r.temperature, r.steps, r.linear_share)
         << '\n'
         << std::flush;
    if (!file) throw Error("cannot write " + path_);
    return results_[key] = r;
  }

 private:
  std::string path_;
  std::map<std::string, Result> results_;
};

Result run_split(const Split& split, const FitOptions& options) {
  const std::clock_t start = std::clock();
  const Posterior posterior = fit(split.training, options);
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  const Evaluation scores = evaluate(posterior, split.test, {.compute = options.compute});
  const Summary summary = posterior.summary();
  return {scores.log_likelihood,
          scores.rmse[0],
          scores.coverage_90,
          seconds,
          *summary.training.temperature,
          static_cast<double>(summary.steps),
          summary.linear_share};
}

/// The mean and its standard error.
std::pair<double, double> average(const std::vector<Result>& results, double Result::*field) {
  const auto count = static_cast<double>(results.size());
  double mean = 0, squares = 0;
  for (const Result& result : results) mean += result.*field / count;
  for (const Result& result : results) squares += std::pow(result.*field - mean, 2);
  return {mean, std::sqrt(squares / (count * (count - 1)))};
}

FitOptions options_from(const Flags& flags) {
  FitOptions options{
      .model = {.likelihood = detail::parse_name<Likelihood>("--likelihood", flags.text("likelihood"))},
      .training = {.estimator = detail::parse_name<Estimator>("--estimator", flags.text("estimator"))},
      .compute = {detail::parse_name<BackendKind>("--backend", flags.text("backend")),
                  flags.count("threads")}};
  detail::require(flags.text("hidden") == "published" || flags.text("hidden") == "auto",
                  "--hidden must be published or auto");
  if (flags.text("steps") != "auto") options.training.steps = flags.count("steps");
  if (flags.text("temperature") != "auto") options.training.temperature = flags.number("temperature");
  return options;
}

int run(const Flags& flags) {
  FitOptions options = options_from(flags);
  const std::string variant =
      fmt::format("hidden={}/{}/{}/steps={}/temperature={}/{}", flags.text("hidden"), flags.text("estimator"),
                  flags.text("likelihood"), flags.text("steps"), flags.text("temperature"),
                  flags.is_set("inner") ? "inner" : "test");
  ResultFile file(flags.text("results"));
  fmt::print("{}, with the linear path and per-input noise\n", variant);
  fmt::print("{:<9} {:>6} {:>15} {:>9} {:>11} {:>12}\n", "set", "splits", "log-likelihood", "rmse",
             "coverage_90", "CPU s a fit");

  const std::vector<std::string> names = flags.list("sets");
  double sum = 0, variance = 0;
  for (const std::string& name : names) {
    const UciSet set(data_path("uci"), name);
    if (flags.text("hidden") == "published") options.model.hidden = {name == "protein" ? 100 : 50};
    std::vector<Result> results;
    for (int index = 0; index < std::min(set.splits(), flags.count("splits")); ++index) {
      options.seed = index;
      results.push_back(file.find_or_run(fmt::format("{}/{}/{}", variant, name, index), [&] {
        return run_split(set.split(index, flags.is_set("inner")), options);
      }));
    }
    const auto [mean, error] = average(results, &Result::log_likelihood);
    fmt::print("{:<9} {:>6} {:>7.3f} ± {:.3f} {:>9.4g} {:>11.3f} {:>12.1f}\n", name, results.size(), mean,
               error, average(results, &Result::rmse).first, average(results, &Result::coverage).first,
               average(results, &Result::seconds).first);
    sum += mean;
    variance += error * error;
  }
  const auto count = static_cast<double>(names.size());
  fmt::print("{:<16} {:>7.3f} ± {:.3f}\n", "mean", sum / count, std::sqrt(variance) / count);
  return 0;
}

}  // namespace

}  // namespace credence::bench

int main(int argc, char** argv) {
  return credence::bench::run_program(
      argc, argv,
      {{"sets", "boston,concrete,energy,kin8nm,naval,power,protein,wine-red,yacht"},
       {"splits", "20"},
       {"inner", "false"},
       {"estimator", "tangent"},
       {"hidden", "published"},
       {"likelihood", "student-t"},
       {"steps", "auto"},
       {"temperature", "auto"},
       {"backend", "auto"},
       {"threads", "0"},
       {"results", "uci-results.tsv"}},
      credence::bench::run);
}
