// From the program's arguments to the command that they ask for.
#include <credence/version.hpp>

#include <CLI/CLI.hpp>

#include <array>
#include <map>

#include "host/cli/command.hpp"

namespace credence::cli {

namespace {

struct CommandEntry {
  const char* name;
  std::unique_ptr<Command> (*make)(Flags&);
  const char* description;
};

constexpr auto kCommands = std::to_array<CommandEntry>({
    {"inspect", make_inspect, "Show what is read from data files, and how"},
    {"fit", make_fit, "Learn a posterior over models of the data"},
    {"identify", make_identify, "Learn a model that simulates the outputs from the inputs alone"},
    {"calibrate", make_calibrate, "Find the parameters of a MuJoCo model or an FMU from a log"},
    {"eval", make_eval, "Score a model on data"},
    {"predict", make_predict, "Predict each row, with its model and noise uncertainty, as CSV"},
    {"rollout", make_rollout, "Replay the logged actions through posterior draws, as CSV of quantiles"},
    {"report", make_report, "Draw a model's scores, predictions and calibration as one HTML page"},
    {"export", make_export, "Write a model as C or ONNX, to run without Credence"},
    {"control", make_control, "Design a controller for a model, and write it as C"},
    {"agent", make_agent, "Train an agent in an environment"},
    {"demo", make_demo, "Simulate a pendulum, then fit, score and report on it"},
    {"doctor", make_doctor, "List the back ends, and check each against the reference"},
});

/// CLI11 finds a missing argument before an unknown one, which is often its cause.
std::string describe_usage_error(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<std::string> unknown = app.remaining(true);
  const std::string cause = unknown.empty() ? error.what() : fmt::format("unknown argument '{}'", unknown[0]);
  const std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name() + " ";
  return fmt::format("{}; see 'credence {}--help'", cause, command);
}

}  // namespace

std::unique_ptr<Command> parse_command(const std::vector<std::string>& arguments) {
  CLI::App app("Credence learns a model of a machine, with its uncertainty, and closes the loop with it.",
               "credence");
  app.set_version_flag("--version", "credence " CREDENCE_VERSION);
  app.require_subcommand(1);
  app.get_formatter()->column_width(34);

  std::map<const CLI::App*, std::unique_ptr<Command>> commands;
  for (const CommandEntry& entry : kCommands) {
    CLI::App* subcommand = app.add_subcommand(entry.name, entry.description);
    Flags flags(*subcommand);
    commands[subcommand] = entry.make(flags);
    flags.group("Options");
    flags.toggle("--json", commands[subcommand]->json, "Print one JSON object, and nothing else");
  }

  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));  // CLI11 takes them from the back
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    throw InputError(describe_usage_error(app, error));
  }
  return std::move(commands.at(app.get_subcommands().front()));
}

}  // namespace credence::cli
