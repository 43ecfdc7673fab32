#include "host/cli/query_flags.hpp"

#include <credence/limits.hpp>

#include "host/cli/console.hpp"
#include "host/cli/files.hpp"
#include "host/log/with_columns.hpp"

namespace credence::cli {

Json by_output(const std::vector<std::string>& outputs, const std::vector<double>& values) {
  Json object = Json::object();
  for (std::size_t i = 0; i < values.size(); ++i) object[outputs[i]] = values[i];
  return object;
}

io::ReadOptions read_options_for(const StateSpaceModel& model, const LayoutFlags& layout) {
  io::ReadOptions options =
      layout.read_options(model.columns(), {.angles = model.options().angles}, model.summary().usual_dt);
  options.checks.degrees = model.options().degrees;
  options.checks.quaternion = model.options().quaternion;
  return options;
}

void QueryFlags::declare(Flags& flags) {
  flags.required("MODEL", "", model, "A model file, which remembers its columns");
  flags.data(data);
  flags.option("--draws", "N", draws,
               fmt::format("Models drawn from the posterior of a fit (default: {})", draws));
  layout.declare(flags);
  computing.declare(flags);
}

void QueryFlags::declare_dt(Flags& flags) {
  flags.option("--dt", "STEP", dt, "The time step of every row, in place of the data's time column");
}

void QueryFlags::check_output(const std::filesystem::path& output) const {
  std::vector<std::filesystem::path> inputs = data;
  inputs.push_back(model);
  cli::check_output(output, inputs);
}

Query QueryFlags::load(bool inputs_only) const {
  detail::require_range("--draws", draws, 1, limits::kParticles);
  if (dt) detail::require_positive("--dt", *dt);
  const DrawOptions options{
      .count = draws, .seed = computing.seed.value_or(0), .compute = computing.compute()};
  const Posterior posterior = load_model(model);
  io::ReadOptions reading =
      layout.read_options(posterior.columns(), posterior.model(), dt ? 0 : posterior.summary().usual_dt);
  reading.inputs_only = inputs_only;
  reading.checks.experiment = false;
  require(!dt || !reading.columns.time.empty(), "--dt needs a model that was fitted with --time");
  if (dt) reading.columns.time.clear();
  io::Dataset read = read_data(data, reading);
  if (dt) {
    Columns timed = read.buffer.columns();
    timed.time = posterior.columns().time;
    read.buffer = detail::with_columns(read.buffer, timed, dt);
  }
  return {posterior, std::move(read.buffer), options, read.findings};
}

LogQuery QueryFlags::load_identified() const {
  if (dt) detail::require_positive("--dt", *dt);
  const Compute compute = computing.compute();
  const StateSpaceModel identified = load_identified_model(model);
  io::ReadOptions reading = read_options_for(identified, layout);
  reading.checks.experiment = false;
  require(!dt || !reading.columns.time.empty(), "--dt needs a model that was identified with --time");
  if (dt) reading.columns.time.clear();
  io::LogSet read = cli::read_log(data, reading);
  for (std::size_t row = 0; dt && row < read.log.rows(); ++row)
    read.log.time.push_back(*dt * static_cast<double>(row));
  return {identified, std::move(read.log), compute, read.findings};
}

}  // namespace credence::cli
