#include <credence/evaluate.hpp>

#include "python/module/draws.hpp"
#include "python/module/interpreter.hpp"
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

template <typename Scores>
Scores score(const Posterior& posterior, nb::handle obs, nb::handle action, nb::handle next_obs,
             nb::handle reward, const nb::kwargs& options) {
  Keywords keywords(options);
  Rows rows(obs, action, next_obs, reward, keywords);
  const ReplayBuffer data = rows.buffer(rows.columns(posterior));
  int horizon = 0;
  if constexpr (std::is_same_v<Scores, HorizonEvaluation>) horizon = take_horizon(keywords);
  const DrawOptions draws = last_draw_options(keywords);
  Scores scores = without_gil([&] {
    if constexpr (std::is_same_v<Scores, Evaluation>) {
      return evaluate(posterior, data, draws);
    } else if constexpr (std::is_same_v<Scores, HorizonEvaluation>) {
      return evaluate_horizon(posterior, data, horizon, draws);
    } else {
      return evaluate_free_run(posterior, data, draws);
    }
  });
  issue_warnings(scores.warnings);
  return scores;
}

template <typename Scores>
void def_scores(nb::class_<Posterior>& posterior, const char* name, const char* doc) {
  def_on_rows(posterior, name, score<Scores>, doc);
  const auto of_source = [](const Posterior& self, nb::handle data, const nb::kwargs& options) {
    return score<Scores>(self, data, nb::none(), nb::none(), nb::none(), options);
  };
  posterior.def(name, of_source, nb::arg(), "options"_a);
}

void bind_results(nb::module_& module) {
  nb::class_<Evaluation>(module, "Evaluation", "One-step scores, in the data's units.")
      .def_ro("rows", &Evaluation::rows)
      .def_ro("log_likelihood", &Evaluation::log_likelihood, "A row, on average.")
      .def_ro("rmse", &Evaluation::rmse, "By output.")
      .def_ro("coverage_90", &Evaluation::coverage_90,
              "The share of values inside the central 90% interval.");

  nb::class_<HorizonEvaluation>(module, "HorizonEvaluation", "Scores of predictions several steps ahead.")
      .def_ro("starts", &HorizonEvaluation::starts, "Rows that were rolled out from.")
      .def_prop_ro("rmse", [](const HorizonEvaluation& self) { return to_numpy(self.rmse); })
      .def_ro("coverage_90", &HorizonEvaluation::coverage_90)
      .def_prop_ro("width_90", [](const HorizonEvaluation& self) { return to_numpy(self.width_90); });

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
  nb::class_<Posterior> posterior(module, "Posterior",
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
      .def_prop_ro("columns", [](const Posterior& self) { return to_dict(self.columns()); })
      .def_prop_ro(
          "outputs", [](const Posterior& self) { return self.columns().outputs(); }, "Their names, in order.")
      .def_prop_ro("summary", &Posterior::summary);
  def_scores<Evaluation>(posterior, "evaluate", "Scores the model on data, given as to fit.");
  def_scores<HorizonEvaluation>(posterior, "evaluate_horizon",
                                "Scores predictions horizon= steps ahead, under the logged actions.");
  def_scores<FreeRunEvaluation>(posterior, "free_run",
                                "Scores each episode, simulated from its actions alone.");
}

}  // namespace credence::python
