// The command line's HTML report, as a method of both kinds of model.
#include <nanobind/stl/filesystem.h>

#include "host/base/file/whole_file.hpp"
#include "host/use/report/page.hpp"
#include "python/module/logs.hpp"
#include "python/module/module.hpp"
#include "python/module/rows.hpp"

namespace credence::python {

using namespace nb::literals;

namespace {

using Path = std::filesystem::path;

/// `examine` is called without the GIL. The page takes its title from its own name.
void write_report(const Path& path, nb::handle data, const std::vector<Warning>& warnings,
                  const auto& examine) {
  Path source = "the data that it was given";
  if (nb::isinstance<nb::str>(data) || nb::hasattr(data, "__fspath__")) source = nb::cast<Path>(data);
  std::error_code absent;
  detail::require(!equivalent(path, source, absent), "the report would overwrite its data, {}",
                  path.string());
  const auto findings = without_gil(examine);
  write_or_raise([&] {
    detail::write_file(path, report::render_page(findings, {path.stem(), {&source, 1}, warnings}));
  });
  issue_warnings(findings.scores.warnings);
}

void report_fit(const Posterior& model, const Path& path, const nb::args& arguments,
                const nb::kwargs& given) {
  if (arguments.size() > 4) nb::raise_type_error("give the data as to fit, and then keywords");
  const auto argument = [&](std::size_t i) {
    return i < arguments.size() ? arguments[i] : nb::handle(Py_None);
  };
  Keywords keywords(given);
  const auto array = [&](std::size_t i, const char* name) {
    return i < arguments.size() || is_source(argument(0)) ? nb::borrow(argument(i)) : keywords.take(name);
  };
  Rows rows(array(0, "obs"), array(1, "action"), array(2, "next_obs"), array(3, "reward"), keywords);
  const ReplayBuffer data = rows.buffer(rows.columns(model));
  int horizon = report::kUsualHorizon;
  DrawOptions draws;
  keywords.take("horizon", horizon);
  keywords.take(draws);
  keywords.finish();
  write_report(path, argument(0), rows.warnings(),
               [&] { return report::examine(model, data, horizon, draws); });
}

void report_identified(const StateSpaceModel& model, const Path& path, const nb::args& arguments,
                       const nb::kwargs& given) {
  Keywords keywords(given);
  std::vector<Warning> warnings;
  const Log log = take_log(arguments, keywords, &model, &warnings);
  int horizon = std::numeric_limits<int>::max();
  Compute compute;
  keywords.take("horizon", horizon);
  keywords.take(compute);
  keywords.finish();
  write_report(path, arguments.empty() ? nb::handle(Py_None) : arguments[0], warnings,
               [&] { return report::examine(model, log, horizon, compute); });
}

}  // namespace

void bind_reports(nb::module_& /*module*/) {
  constexpr const char* kDoc =
      "Writes one HTML page of the model's scores and predictions on the data that follows the path.";
  bound<Posterior>().def("report", report_fit, "path"_a, "data"_a, "options"_a, kDoc);
  bound<StateSpaceModel>().def("report", report_identified, "path"_a, "data"_a, "options"_a, kDoc);
}

}  // namespace credence::python
