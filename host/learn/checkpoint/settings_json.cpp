#include "host/learn/checkpoint/settings_json.hpp"

#include "host/base/options/json.hpp"
#include "host/base/options/table.hpp"
#include "host/learn/checkpoint/training_options.hpp"
#include "host/log/column_fields.hpp"

namespace credence::detail {

using nlohmann::json;

// Each `fields` lists a struct's keys once, for reading and for writing.

void fields(Saturation& s, const auto& field) {
  field("low", s.low);
  field("high", s.high);
}

void fields(CurvePoint& p, const auto& field) {
  field("step", p.step);
  field("elbo", p.elbo);
  field("log_likelihood", p.log_likelihood);
}

void fields(SearchState& s, const auto& field) {
  field("open_layers", s.open_layers);
  field("hidden", s.hidden);
  field("steps", s.steps);
  field("blocks", s.blocks);
  field("length_gain", s.length_gain);
  field("width_gain", s.width_gain);
  field("next_temperature", s.next_temperature);
  field("temperature_matters", s.temperature_matters);
  field("settles", s.settles);
}

void fields(RunState& r, const auto& field) {
  field("training", r.stated);
  field("seed", r.seed);
  field("rows", r.rows);
  field("fingerprint", r.fingerprint);
  field("origin_is_prior", r.origin_is_prior);
  field("stage", r.stage);
  field("step", r.step);
  field("steps", r.steps);
  field("evaluations", r.evaluations);
  field("round", r.round);
  field("best_score", r.best_score);
  field("chosen_steps", r.chosen_steps);
  field("chosen_temperature", r.chosen_temperature);
  field("chosen_linear_share", r.chosen_linear_share);
  field("held_out_coverage", r.held_out_coverage);
  field("search", r.search);
  field("learning_rate", r.learning_rate);
  field("log_likelihood", r.log_likelihood);
  field("first", r.first);
  field("curve", r.curve);
  field("warnings", r.warnings);
}

struct GroupSize {
  int components = 0;
  std::size_t step = 0;
};

void fields(GroupSize& g, const auto& field) {
  field("components", g.components);
  field("step", g.step);
}

struct Settings {
  Columns columns;
  ModelOptions model;
  double usual_dt = 1;
  std::vector<Saturation> saturation;
  std::array<GroupSize, kGroupNames.size()> groups;
  GroupSize origin;
  RunState run;
};

void fields(Settings& s, const auto& field) {
  field("columns", s.columns);
  field("model", s.model);
  field("usual_dt", s.usual_dt);
  field("saturation", s.saturation);
  for (std::size_t g = 0; g < s.groups.size(); ++g) field(kGroupNames.at(g), s.groups.at(g));
  field("origin", s.origin);
  field("run", s.run);
}

namespace {

GroupSize size_of(const Group& group, const GroupTraining& training) { return {group.size(), training.step}; }

void resize_group(const GroupSize& size, int least, Group& group, GroupTraining& training) {
  require_range("a number of components", size.components, least, limits::kComponents);
  group.q.components = size.components;
  training.step = size.step;
}

}  // namespace

std::string write_settings(const Checkpoint& checkpoint) {
  const NetworkModel& model = checkpoint.posterior.model;
  Settings settings{.columns = model.columns,
                    .model = model.options,
                    .usual_dt = model.transform.standardiser.usual_dt,
                    .saturation = model.saturation,
                    .origin = size_of(checkpoint.origin.group, checkpoint.origin.training),
                    .run = checkpoint.run};
  for (std::size_t g = 0; g < checkpoint.training.size(); ++g)
    settings.groups.at(g) = size_of(checkpoint.posterior.groups[g], checkpoint.training[g]);
  try {
    return to_value(settings).dump();
  } catch (const json::type_error& error) {
    throw InputError(fmt::format("column names must be UTF-8: {}", error.what()));
  }
}

Checkpoint read_settings(const std::string& text) {
  Settings settings;
  settings.run.stated.optimizer = Optimizer::adam;  // of a file that names none
  try {
    const json source = json::parse(text);
    require(source.contains("columns"), "its settings cannot be read: they name no columns");
    from_value(source, settings);
    if (const int steps = source.value(json::json_pointer("/run/training/correction_horizon"), 0);
        steps > 0) {
      settings.run.warnings.push_back(
          {"option", "",
           fmt::format(
               "this fit asked for a correction of {}-step roll-outs. Its weights keep what was corrected, "
               "but resuming or training it further corrects nothing; for long simulations, use identify",
               steps)});
    }
  } catch (const json::exception& error) {
    throw InputError(fmt::format("its settings cannot be read: {}", error.what()));
  }
  Checkpoint checkpoint(NetworkModel(settings.columns, settings.model));
  NetworkModel& model = checkpoint.posterior.model;
  for (std::size_t g = 0; g < checkpoint.training.size(); ++g)
    resize_group(settings.groups.at(g), 1, checkpoint.posterior.groups[g], checkpoint.training[g]);
  resize_group(settings.origin, 0, checkpoint.origin.group, checkpoint.origin.training);
  model.transform.standardiser.usual_dt = settings.usual_dt;
  require(settings.saturation.size() == model.saturation.size(),
          "its saturation is not one for each observation");
  model.saturation = settings.saturation;
  checkpoint.run = std::move(settings.run);
  checkpoint.run.stated = with_defaults(checkpoint.run.stated, model);
  return checkpoint;
}

}  // namespace credence::detail
