#include <fmt/ranges.h>

#include <cmath>
#include <numbers>
#include <random>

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

    std::error_code error;
    std::filesystem::create_directories(folder_, error);
    require(!error, "cannot create the folder {}: {}", folder_.string(), error.message());
    const std::string train = folder_ / "train.csv";
    const std::string test = folder_ / "test.csv";
    const std::string model = folder_ / "pendulum.safetensors";
    const std::string page = folder_ / "report.html";
    std::mt19937_64 random(seed);
    detail::write_file(train, to_csv(simulate_pendulum(6, random)));
    detail::write_file(test, to_csv(simulate_pendulum(5, random)));
    say(fmt::format("Simulated a pendulum in gusts of wind: {} to learn from, and {} to test on.", train,
                    test));

    Result result{.json = Json::object()};
    const bool done = show({"fit", train, "--obs", "angle,velocity", "--action", "torque", "--angles",
                            "angle", "--episode", "episode", "-o", model},
                           result) &&
                      show({"eval", model, test, "--horizon", "20"}, result) &&
                      show({"report", model, test, "-o", page}, result);
    result.failed = !done;
    if (done) result.text = fmt::format("\nOpen {} in a browser.\n", page);
    return result;
  }

 private:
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
