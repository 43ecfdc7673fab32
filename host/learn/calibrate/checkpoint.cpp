#include "host/learn/calibrate/checkpoint.hpp"

#include "host/base/file/whole_file.hpp"
#include "host/base/options/table.hpp"
#include "host/log/fingerprint.hpp"

namespace credence::calibration {

namespace {

void add_matrix(detail::Fingerprint& fingerprint, const Matrix& values) {
  fingerprint.add(std::span(values.data(), values.size()));
}

}  // namespace

JournaledRollouts::JournaledRollouts(const SimulatorSpec& simulator, std::vector<Parameter> parameters,
                                     const Record& record, const CalibrateOptions& options)
    : Rollouts(simulator, std::move(parameters), record.columns, options),
      settings_(options),
      setup_(simulator.setup) {
  detail::Fingerprint log, problem;
  for (const Matrix& values : {record.obs, record.actions, Matrix(record.time)}) add_matrix(log, values);
  for (const auto* names : {&record.columns.obs, &record.columns.action}) {
    for (const std::string& name : *names) log.add(name);
  }
  for (const Log::Episode& episode : record.episodes) log.add(std::to_string(episode.end));
  problem.add(simulator.setup);
  for (const Parameter& parameter : this->parameters()) {
    problem.add(parameter.name);
    add_matrix(problem, Eigen::Vector3d(parameter.low, parameter.high, parameter.guess.value_or(0)));
  }
  for (const SimulatorState& state : states()) {
    for (const std::string& name : {state.name, state.measured_by, state.rate_of}) problem.add(name);
    add_matrix(problem, Eigen::Vector4d(state.guess, state.spread, state.low, state.high));
  }
  log_fingerprint_ = fmt::format("{:08x}", log.value());
  problem_fingerprint_ = fmt::format("{:08x}", problem.value());
}

std::optional<detail::Archive> JournaledRollouts::open() {
  using detail::require;
  if (!settings_.checkpoint.empty()) detail::require_writable(settings_.checkpoint);
  CalibrateOptions options = settings_;
  std::string setup = setup_, log = log_fingerprint_, problem = problem_fingerprint_;
  const auto origin = [&](const auto& field) {
    field("options", options);
    field("setup", setup);
    field("log_fingerprint", log);
    field("problem_fingerprint", problem);
  };
  detail::Listed<decltype(origin)> listed{origin};
  detail::store_as(journal_, kJournalKey, listed);
  if (settings_.resume.empty()) return std::nullopt;
  const std::string source = settings_.resume.string();
  journal_ = detail::decode_archive(detail::read_file(settings_.resume));
  const bool finished = journal_.metadata.contains(kCalibrationKey);
  require(finished || journal_.metadata.contains(kJournalKey), "{} is not from calibrate", source);
  detail::fetch_from(journal_, finished ? kCalibrationKey : kJournalKey, listed);
  detail::require_same_options(settings_, options, source);
  require(log == log_fingerprint_, "{} was begun on other data or other columns", source);
  require(problem == problem_fingerprint_,
          "{} was begun with other parameters, bounds or states, or with another simulator", source);
  unconfirmed_ = !finished;
  return finished ? std::optional(journal_) : std::nullopt;
}

std::string JournaledRollouts::key_of(const Matrix& input) const {
  detail::Fingerprint fingerprint;
  add_matrix(fingerprint, input);
  return fmt::format("step.{}.{:08x}", count(), fingerprint.value());
}

/// The first key is made of outputs that have just been simulated again.
bool JournaledRollouts::has(const std::string& key) {
  const bool found = journal_.metadata.contains(key);
  detail::require(found || !unconfirmed_,
                  "the simulator does not give the outputs that it gave when {} was begun",
                  settings_.resume.string());
  unconfirmed_ = false;
  return found;
}

void JournaledRollouts::save() {
  if (unsaved_) save(journal_);
}

void JournaledRollouts::save(const detail::Archive& archive) {
  const Cluster* cluster = settings_.compute.cluster;
  if (settings_.checkpoint.empty() || (cluster != nullptr && cluster->rank() > 0)) return;
  try {
    detail::write_file(settings_.checkpoint, detail::encode_archive(archive));
    unsaved_ = false;
  } catch (const Error& error) {
    // The disk may have room again by the end, and the work so far would be lost by stopping here.
    trouble_ = {"checkpoint", "", fmt::format("a checkpoint was not written: {}", error.what())};
  }
  saved_ = std::chrono::steady_clock::now();
}

}  // namespace credence::calibration
