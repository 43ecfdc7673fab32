#include <credence/evaluate.hpp>

#include "python/module/draws.hpp"
#include "python/module/interpreter.hpp"
#include "python/module/logs.hpp"
#include "python/module/module.hpp"
#include "python/module/rows.hpp"

namespace credence::python {

using namespace nb::literals;

namespace {

DrawOptions last_draw_options(Keywords& keywords) {
  DrawOptions options;
  keywords.take(options);
  keywords.finish();
  return options;
}

ArrayDraws draw(const Posterior& posterior, const nb::kwargs& options) {
  Keywords keywords(options);
  return {posterior, last_draw_options(keywords)};
}

PredictionArrays predict(const Posterior& posterior, nb::handle obs, nb::handle action,
                         const nb::kwargs& options) {
  Keywords keywords(options);
  const nb::object dt = keywords.take("dt");
  const nb::object history = keywords.take("history");
  return ArrayDraws(posterior, last_draw_options(keywords)).predict(obs, action, dt, history);
}

LinearizationArrays linearize(const Posterior& posterior, nb::handle obs, nb::handle action,
                              const nb::kwargs& options) {
  Keywords keywords(options);
  const nb::object dt = keywords.take("dt");
  const nb::object history = keywords.take("history");
  return ArrayDraws(posterior, last_draw_options(keywords)).linearize(obs, action, dt, history, std::nullopt);
}

nb::object rollout(const Posterior& posterior, nb::handle obs, nb::handle actions,
                   const nb::kwargs& options) {
  Keywords keywords(options);
  const nb::object dt = keywords.take("dt");
  const nb::object history = keywords.take("history");
  bool noise = false;
  keywords.take("noise", noise);
  return ArrayDraws(posterior, last_draw_options(keywords)).rollout(obs, actions, dt, history, noise);
}

Evaluation score_steps(const Posterior& posterior, const nb::args& arguments, const nb::kwargs& options) {
  Keywords keywords(options);
  const GivenLog given = take_scored(arguments, keywords, posterior);
  const DrawOptions draws = last_draw_options(keywords);
  detail::require(given.transitions.has_value(), "next_obs is missing");
  Evaluation scores = without_gil([&] { return evaluate(posterior, *given.transitions, draws); });
  issue_warnings(scores.warnings);
  return scores;
}

void bind_results(nb::module_& module) {
  nb::class_<Evaluation>(module, "Evaluation", "One-step scores, in the data's units.")
      .def_ro("rows", &Evaluation::rows)
      .def_ro("log_likelihood", &Evaluation::log_likelihood, "A row, on average.")
      .def_ro("rmse", &Evaluation::rmse, "By output.")
      .def_ro("suspect_share", &Evaluation::suspect_share, "Of the rows: those that training would repair.")
      .def_ro("repaired_rmse", &Evaluation::repaired_rmse, "With those repairs.")
      .def_ro("coverage_90", &Evaluation::coverage_90,
              "The share of values inside the central 90% interval.");

  nb::class_<Summary>(module, "Summary", "How a posterior was learned.")
      .def_ro("rows", &Summary::rows)
      .def_ro("steps", &Summary::steps)
      .def_ro("evaluations", &Summary::evaluations)
      .def_ro("weights", &Summary::weights)
      .def_ro("finished", &Summary::finished)
      .def_prop_ro("warnings", [](const Summary& self) { return to_list(self.warnings); })
      .def_prop_ro("temperature", [](const Summary& summary) { return summary.training.temperature; });
}

}  // namespace

void bind_posterior(nb::module_& module) {
  bind_results(module);
  nb::class_<Posterior, Model> posterior(module, "Posterior",
                                         "A learned distribution over models. It never changes.");
  posterior
      .def("predict", predict, "obs"_a, "action"_a = nb::none(), "options"_a,
           "The outputs of each row, with their uncertainty. A regression takes its inputs alone.")
      .def("rollout", rollout, "obs"_a, "actions"_a, "options"_a,
           "Plays actions ([candidates ×] horizon × action) from obs, each trajectory under one draw.\n"
           "Gives draws × [candidates ×] horizon × outputs.")
      .def("linearize", linearize, "obs"_a, "action"_a = nb::none(), "options"_a,
           "The Jacobians of the mean at one row, with any history held fixed.")
      .def("draws", draw, "options"_a, "Draws models to keep for many calls.")
      .def_prop_ro(
          "outputs", [](const Posterior& self) { return self.columns().outputs(); }, "Their names, in order.")
      .def_prop_ro("summary", &Posterior::summary)
      .def("evaluate", score_steps, "Scores one step ahead on data, given as to fit.");
}

}  // namespace credence::python
