#include <fmt/ranges.h>

#include <cmath>
#include <numbers>
#include <random>

#include "host/base/file/draft.hpp"
#include "host/base/file/whole_file.hpp"
#include "host/cli/command.hpp"
#include "host/cli/compute_flags.hpp"
#include "host/cli/console.hpp"
#include "host/cli/table.hpp"

namespace credence::cli {

namespace {

/// The log of a pendulum with air drag and a motor that saturates, in gusts that grow with its speed.
Table simulate_pendulum(int episodes, std::mt19937_64& random) {
  constexpr int kSteps = 200;
  constexpr double kStep = 0.05;  // s
  std::normal_distribution<double> normal;
  Table log{.names = {"episode", "angle", "velocity", "torque"}};
  for (int episode = 0; episode < episodes; ++episode) {
    double angle = 2 * normal(random);
    double velocity = normal(random);
    double torque = 0;
    for (int step = 0; step < kSteps; ++step) {
      angle = std::remainder(angle, 2 * std::numbers::pi);
      torque = 0.9 * torque + 0.6 * normal(random);
      log.values.insert(log.values.end(), {static_cast<double>(episode), angle, velocity, torque});
      const double gust = (0.6 + 0.3 * std::abs(velocity)) * normal(random);
      const double drag = 0.2 * velocity * std::abs(velocity);
      velocity += kStep * (-9.81 * std::sin(angle) + 5 * std::tanh(2 * torque) - drag + gust);
      angle += kStep * (velocity + 0.2 * normal(random));
    }
  }
  return log;
}

class DemoCommand final : public Command {
 public:
  explicit DemoCommand(Flags& flags) {
    flags.option("-o,--output", "FOLDER", folder_,
                 fmt::format("Where the files go (default: {})", folder_.string()));
    computing_.declare(flags);
  }

  Result run() override {
    const Compute compute = computing_.compute();
    const std::uint64_t seed = computing_.seed.value_or(0);
    shared_flags_ = {"--seed",    std::to_string(seed),
                     "--threads", std::to_string(compute.threads),
                     "--backend", detail::name_of(compute.backend)};
    if (compute.tf32) shared_flags_.emplace_back("--tf32");

    std::mt19937_64 random(seed);
    detail::FileSet set{folder_,
                        {{"train.csv", to_csv(simulate_pendulum(6, random))},
                         {"test.csv", to_csv(simulate_pendulum(5, random))},
                         {kModel, ""},
                         {kPage, ""}},
                        "demo"};
    std::error_code error;
    std::filesystem::create_directories(folder_, error);
    if (error) detail::throw_unwritable(folder_, error, /*begun=*/false);
    detail::require_writable(set);
    say("Simulated a pendulum in gusts of wind: train.csv to learn from, and test.csv to test on.");

    Result result{.json = Json::object()};
    result.failed = !make_model_and_page(set, result);
    if (result.failed) {
      say(fmt::format("the demo keeps nothing of an interrupted run, so {} is as it was", folder_.string()));
      return result;
    }
    detail::write_files(set);
    result.json["fit"]["output"] = (folder_ / kModel).string();
    result.json["report"]["output"] = (folder_ / kPage).string();
    result.text = fmt::format("\nOpen {} in a browser.\n", (folder_ / kPage).string());
    return result;
  }

 private:
  static constexpr const char* kModel = "pendulum.safetensors";
  static constexpr const char* kPage = "report.html";

  /// The commands run in a folder of their own, so that an earlier demo stays whole meanwhile.
  bool make_model_and_page(detail::FileSet& set, Result& result) const try {
    const std::filesystem::path home = std::filesystem::current_path();
    const detail::Draft work(home / folder_ / "demo-work", detail::Draft::folder);
    work.clear();
    current_path(work.path());
    for (const char* log : {"train.csv", "test.csv"}) detail::write_file(log, set.files[log]);
    const bool done = show({"fit", "train.csv", "--obs", "angle,velocity", "--action", "torque", "--angles",
                            "angle", "--episode", "episode", "-o", kModel},
                           result) &&
                      show({"eval", kModel, "test.csv", "--horizon", "20"}, result) &&
                      show({"report", kModel, "test.csv", "-o", kPage}, result);
    if (done) {
      for (const char* made : {kModel, kPage}) set.files[made] = detail::read_file(made);
    }
    current_path(home);
    return done;
  } catch (const std::system_error& error) {
    detail::throw_unwritable(folder_, error.code(), /*begun=*/true);
  }

  /// Runs a command as a user would type it, and tells whether it succeeded.
  bool show(std::vector<std::string> arguments, Result& result) const {
    say(fmt::format("\n$ credence {}", fmt::join(arguments, " ")));
    arguments.insert(arguments.end(), shared_flags_.begin(), shared_flags_.end());
    const Result part = parse_command(arguments)->execute();
    if (!json) write_output(part.text);
    result.json[arguments[0]] = part.json;
    return !part.failed;
  }

  std::filesystem::path folder_ = "credence-demo";
  ComputeFlags computing_;
  std::vector<std::string> shared_flags_;
};

}  // namespace

std::unique_ptr<Command> make_demo(Flags& flags) { return std::make_unique<DemoCommand>(flags); }

}  // namespace credence::cli
