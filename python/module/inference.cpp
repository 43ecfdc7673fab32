#include <credence/infer.hpp>

#include <nanobind/stl/string_view.h>

#include "python/module/arrays.hpp"
#include "python/module/data.hpp"
#include "python/module/interpreter.hpp"
#include "python/module/keywords.hpp"
#include "python/module/module.hpp"

namespace credence::python {

using namespace nb::literals;

namespace {

InferOptions infer_options(const nb::kwargs& given) {
  Keywords keywords(given);
  InferOptions options;
  keywords.take_table(options);
  keywords.finish();
  return options;
}

Inference infer_vectorised(const std::vector<Parameter>& parameters, const nb::callable& log_density,
                           const nb::kwargs& given) {
  InferenceLoop loop(parameters, infer_options(given));
  while (!loop.done()) {
    check_signals();
    const Request request = loop.ask();
    const nb::object theta =
        to_numpy({request.theta.begin(), request.theta.end()}, {request.size(), parameters.size()});
    const Array answer("the result of log_density", call_python(log_density, nb::make_tuple(theta)),
                       /*must_be_finite=*/false);
    answer.require_shape(request.size(), 1);
    without_gil([&] { loop.tell(answer.values()); });
  }
  Inference inference = loop.result();
  issue_warnings(inference.warnings());
  return inference;
}

}  // namespace

void bind_inference(nb::module_& module) {
  nb::class_<Parameter>(module, "Parameter", "One unknown, in the open interval (low, high).")
      .def_ro("name", &Parameter::name)
      .def_ro("low", &Parameter::low)
      .def_ro("high", &Parameter::high)
      .def_ro("guess", &Parameter::guess, "Where the search starts.");
  module.def("real", real, "name"_a, "guess"_a = nb::none());
  module.def("positive", positive, "name"_a, "guess"_a = nb::none());
  module.def("bounded", bounded, "name"_a, "low"_a, "high"_a, "guess"_a = nb::none());

  const auto draws = [](const Inference& inference, std::string_view name) {
    return to_numpy(inference.draws(name));
  };
  nb::class_<Inference>(module, "Inference", "What infer found, on the parameters' own scale.")
      .def_prop_ro("converged", &Inference::converged)
      .def_prop_ro("reason", &Inference::reason, "Why the run ended, in words.")
      .def_prop_ro("warnings", [](const Inference& self) { return to_list(self.warnings()); })
      .def_prop_ro("elbo", &Inference::elbo)
      .def_prop_ro("pareto_k", &Inference::pareto_k,
                   "Above min(1 - 1/log10(draws), 0.7), part of the posterior was missed.")
      .def_prop_ro("evaluations", &Inference::evaluations)
      .def_prop_ro("failures", &Inference::failures, "Particles whose log-density was not finite.")
      .def("mean", &Inference::mean, "name"_a)
      .def("sd", &Inference::sd, "name"_a)
      .def("quantile", &Inference::quantile, "name"_a, "probability"_a)
      .def("correlation", &Inference::correlation, "first"_a, "second"_a)
      .def("draws", draws, "name"_a, "Equally weighted, and aligned between parameters.");
  module.def(
      "infer", infer_vectorised, "parameters"_a, "log_density"_a, "options"_a,
      "The posterior of any model that can be evaluated. log_density takes particles × parameters, and\n"
      "gives log p(θ, data) of each particle up to a constant. The Jacobians are added for it.");
}

}  // namespace credence::python
