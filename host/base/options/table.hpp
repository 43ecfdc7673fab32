#pragma once

#include <credence/limits.hpp>
#include <credence/options.hpp>

#include "host/base/options/names.hpp"
#include "host/base/options/option.hpp"

// Every option of a fit, declared once. The flags and their help, Python's keywords and their types, the keys
// of the model file, the checks of ranges and what a continued fit keeps all follow from these rows.
namespace credence::detail {

/// Steps of one run: a step's number keys its noise in 32 bits.
inline constexpr long kMostSteps = 2'000'000'000;

/// Calls `visit(option)` for each row. The first argument only picks the table.
void for_each_option(const ModelOptions& /*table*/, const auto& visit) {
  using M = ModelOptions;
  visit(
      option(&M::hidden, {.name = "hidden",
                          .value = "WIDTHS|none|auto",
                          .help = "Hidden layers; none is a linear model (default: two, with a chosen width)",
                          .automatic = true}));
  visit(option(&M::activation, {.name = "activation", .help = "Of the hidden units (default: silu)"}));
  visit(option(&M::likelihood,
               {.name = "likelihood", .help = "Default: student-t, or gaussian if the noise is known"}));
  visit(option(&M::noise, {.name = "noise",
                           .value = "constant|per-input|SCALE",
                           .help = "Learned, or a known scale in the data's units"}));
  visit(option(&M::noise_scale, {.name = "noise_scale", .audience = Audience::file}));
  visit(option(&M::standardize, {.name = "standardize", .help = "The weights act on the raw columns"}));
  visit(option(&M::angles, {.name = "angles",
                            .value = "NAMES",
                            .help = "Those observations that are angles in radians",
                            .audience = Audience::columns}));
  visit(option(&M::degrees, {.name = "degrees",
                             .value = "NAMES",
                             .help = "Those observations that are angles in degrees",
                             .audience = Audience::columns}));
  visit(option(&M::quaternion, {.name = "quaternion",
                                .value = "W,X,Y,Z",
                                .help = "Those observations that are an attitude, whose sign may flip",
                                .audience = Audience::columns}));
  visit(option(&M::history, {.name = "history",
                             .value = "K",
                             .help = "Past steps that are also inputs",
                             .audience = Audience::columns}));
  visit(option(&M::saturate,
               {.name = "saturate", .help = "Rollouts may pass a limit where the data piles up"}));
}

void for_each_option(const TrainingOptions& /*table*/, const auto& visit) {
  using T = TrainingOptions;
  visit(option(&T::estimator,
               {.name = "estimator", .help = "Of the gradient (default: tangent, or baseline for a flow)"}));
  visit(option(&T::optimizer,
               {.name = "optimizer",
                .help = "Default: soap for a network under tangent or pathwise, otherwise adam"}));
  visit(option(&T::particles, {.name = "particles",
                               .value = "N",
                               .help = "Particles of each component in a step",
                               .range = Range{1, limits::kParticles}}));
  visit(option(&T::batch, {.name = "batch",
                           .value = "N",
                           .help = "Rows in a step",
                           .fallback = 128,
                           .range = Range{1, limits::kBatch}}));
  visit(option(&T::steps, {.name = "steps",
                           .value = "N",
                           .help = "Default: chosen on held-out rows",
                           .range = Range{1, kMostSteps},
                           .carried = false}));
  visit(option(&T::learning_rate,
               {.name = "learning_rate",
                .value = "RATE",
                .help = "The optimiser's peak rate (default: 0.01, and more for soap's short runs)",
                .positive = true}));
  visit(option(
      &T::family,
      {.name = "family", .help = "Of the posterior (default: mixture, or mean-field for a linear model)"}));
  visit(option(&T::components, {.name = "components",
                                .value = "N",
                                .help = "Networks in the mixture (default: 4)",
                                .range = Range{1, limits::kComponents}}));
  visit(option(&T::prior, {.name = "prior", .help = "Of the weights", .fallback = Prior::gaussian}));
  // The precision 1 / sd² must fit in a float.
  visit(option(&T::prior_sd, {.name = "prior_sd",
                              .value = "S",
                              .help = "Every weight and bias is N(0, S^2) (default: scaled by layer)",
                              .range = Range{1e-8, 1e15}}));
  visit(option(&T::temperature, {.name = "temperature",
                                 .value = "BETA|auto",
                                 .help = "1 is Bayes (default: chosen on held-out rows)",
                                 .positive = true,
                                 .automatic = true}));
  visit(option(&T::schedule, {.name = "schedule",
                              .value = "bayes|power[:EXPONENT]|anneal[:START]",
                              .help = "How the temperature moves with the step and the size of the data"}));
}

/// The keys of a table in the model file: see host/base/options/json.hpp.
template <typename Options>
requires std::is_same_v<Options, ModelOptions> || std::is_same_v<Options, TrainingOptions>
void fields(Options& options, const auto& field) {
  for_each_option(options, [&]<typename Member>(const Option<Options, Member>& row) {
    Member& value = options.*row.member;
    if constexpr (std::is_same_v<Member, Schedule>) {
      field(row.name, value.kind);
      field("schedule_parameter", value.parameter);
    } else {
      field(row.name, value);
    }
  });
}

}  // namespace credence::detail
