// The public faces of a calibrated simulator.
#include <credence/calibrate.hpp>

#include <algorithm>

#include "host/base/file/whole_file.hpp"
#include "host/log/columns.hpp"
#include "host/log/signals.hpp"
#include "host/model/simulator/hybrid.hpp"
#include "kernels/common/require.hpp"

namespace credence {

namespace {

Model physics_of(const Model& model) {
  const auto* hybrid = dynamic_cast<const calibration::Hybrid*>(&detail::dynamics_of(model));
  return hybrid != nullptr ? hybrid->physics() : model;
}

}  // namespace

const calibration::SimulatorModel& calibration::simulator_of(const Model& model) {
  const auto* simulator = dynamic_cast<const SimulatorModel*>(&detail::dynamics_of(model));
  detail::require(simulator != nullptr, "this model did not come from calibrate");
  return *simulator;
}

Model calibration::model_in(const detail::Archive& archive, const SimulatorSpec& simulator,
                            const Compute& compute) {
  Calibrated calibrated = calibrated_in(archive);
  calibrated.options.compute = compute;
  calibrated.options.compute.cluster = nullptr;
  const auto physics = std::make_shared<SimulatorModel>(std::move(calibrated), simulator);
  physics->require_same_simulator();
  const std::optional<StateSpaceModel> residual = residual_in(archive);
  return residual ? Model(std::make_shared<Hybrid>(Model(physics), *residual)) : Model(physics);
}

Calibration::Calibration(const Model& model)
    : Model(physics_of(model)),
      CalibrationSummary(calibration::simulator_of(physics_of(model)).calibrated().summary) {}

const CalibratedParameter& Calibration::parameter(std::string_view name) const {
  const auto found = std::ranges::find(parameters, name, &CalibratedParameter::name);
  detail::require(found != parameters.end(), "no parameter is named '{}'", name);
  return *found;
}

Log Calibration::residual_log(const Log& log) const {
  Log rows = log;
  const calibration::SimulatorModel& simulator = calibration::simulator_of(*this);
  detail::require(rows.obs.size() == columns().obs.size() && rows.action.size() == columns().action.size(),
                  "the log needs {} observations and {} actions", columns().obs.size(),
                  columns().action.size());
  rows.columns = columns();
  detail::unwrap_counters(rows);
  std::vector<detail::Replay> runs;
  for (const Log::Episode& episode : rows.episodes) {
    const std::size_t read = std::min<std::size_t>(warm_up(), episode.rows() - 1);
    if (read > 0) runs.push_back({episode.begin, read, episode.rows() - read});
  }
  Log residual{{.obs = columns().obs, .action = columns().action, .time = columns().time}};
  residual.columns.keep = detail::kRepairs;  // no sensor measured it
  for (const std::string& name : columns().obs) residual.columns.action.push_back("simulated " + name);
  simulator.trace({rows, runs}, {.count = 0}, /*rows_read=*/0,
                  [&](std::size_t /*first*/, std::span<const calibration::Trace> traces) {
                    for (const calibration::Trace& trace : traces)
                      append_residual(simulator, rows, trace, rows.rows(), residual);
                  });
  return residual;
}

Model Calibration::with_residual(const StateSpaceModel& residual) const {
  return Model(std::make_shared<calibration::Hybrid>(*this, residual));
}

Model load(const std::filesystem::path& path, const SimulatorSpec& simulator, const Compute& compute) {
  const std::string bytes = detail::read_file(path);
  try {
    return calibration::model_in(detail::decode_archive(bytes), simulator, compute);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace credence
