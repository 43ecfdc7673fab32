#include <credence/export.hpp>

#include <algorithm>
#include <cmath>
#include <functional>

#include "host/base/file/whole_file.hpp"
#include "host/log/columns.hpp"
#include "host/model/state_space/drawn_mixture.hpp"
#include "host/model/state_space/identified.hpp"
#include "host/use/export/c_source.hpp"
#include "host/use/export/onnx.hpp"
#include "kernels/common/require.hpp"

namespace credence::io {

namespace {

using credence::detail::CNames;
using credence::detail::require;

/// Single precision keeps 1e-4 of a spread only within about this many spreads of zero.
constexpr double kFarFromZero = 1000;

bool is_onnx(const std::filesystem::path& path, const ExportOptions& options) {
  require(path.extension() == ".c" || path.extension() == ".onnx",
          "cannot export to {}: the name must end in .c or .onnx", path.string());
  const bool onnx = path.extension() == ".onnx";
  require(!onnx || options.prefix.empty(), "a prefix is for a C file, and {} is ONNX", path.string());
  return onnx;
}

std::filesystem::path header_of(std::filesystem::path source) { return source.replace_extension(".h"); }

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_in_identifiers(char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_'; }

CNames names_for(const std::filesystem::path& path, const ExportOptions& options) {
  CNames names{options.prefix, header_of(path).filename().string()};
  require(std::ranges::none_of(
              names.header,
              [](unsigned char c) { return c < ' ' || c == '"' || c == '\'' || c == '\\' || c == '?'; }),
          "C cannot include a header that is named {}: choose a plainer name", names.header);
  if (names.prefix.empty()) {
    names.prefix = path.stem().string();
    std::ranges::replace_if(names.prefix, std::not_fn(is_in_identifiers), '_');
    if (!is_letter(names.prefix.front())) names.prefix.insert(0, "model_");
  }
  require(is_letter(names.prefix.front()) && std::ranges::all_of(names.prefix, is_in_identifiers),
          "the prefix is '{}'; it must be a letter, and then letters, digits or underscores", names.prefix);
  return names;
}

std::vector<std::filesystem::path> write_c(const std::filesystem::path& path,
                                           const credence::detail::CSource& text) {
  const std::filesystem::path header = header_of(path),
                              folder = path.has_parent_path() ? path.parent_path() : ".";
  require(is_directory(folder), "cannot write {}: No such file or directory", path.string());
  credence::detail::write_files({folder, {{path.filename(), text.source}, {header.filename(), text.header}}});
  return {path, header};
}

void note_precision(const std::string& column, double centre, double spread, ExportSummary& summary) {
  if (std::abs(centre) <= kFarFromZero * spread) return;
  summary.warnings.push_back(
      {"export", column,
       fmt::format("'{}' lies {:.0f} standard deviations from zero, so ONNX's single precision rounds it "
                   "coarsely: subtract {:g} in the log, or export to C",
                   column, std::abs(centre) / spread, centre)});
}

}  // namespace

ExportSummary export_model(const Posterior& model, const std::filesystem::path& path,
                           const ExportOptions& options) {
  using namespace credence::detail;
  const bool onnx = is_onnx(path, options);
  const FrozenDraws draws(model, options.draws, options.seed);
  const Standardiser& units = draws.model.transform.standardiser;
  ExportSummary summary{{path}, options.draws, draws.models.theta.size(), draws.warnings()};
  if (!onnx) {
    summary.files = write_c(path, c_source_of(draws, names_for(path, options)));
    return summary;
  }
  const std::vector<InputSource> sources = input_sources(draws.model.transform);
  for (std::size_t k = 0; k < sources.size(); ++k) {
    const auto& [kind, lag, column] = sources[k];
    if (lag > 0 || (kind != InputSource::value && kind != InputSource::action)) continue;
    note_precision((kind == InputSource::value ? model.columns().obs : action_names(model.columns()))[column],
                   units.input_shift[k], units.input_scale[k], summary);
  }
  write_file(path, encode_onnx(graph_of(draws, options.uncertainty), model.columns()));
  return summary;
}

ExportSummary export_model(const StateSpaceModel& model, const std::filesystem::path& path,
                           const ExportOptions& options) {
  using namespace credence::detail;
  const bool onnx = is_onnx(path, options);
  require(!onnx || !options.uncertainty,
          "the ONNX of an identified model has no uncertainty: its C file has");
  const Mixture drawn = drawn_mixture(state_of(model).mixture, {onnx ? 0 : options.draws, options.seed});
  ExportSummary summary{{path}};
  for (const Mixture::Component& component : drawn.components) {
    summary.draws += static_cast<int>(draws_of(component));
    summary.weights += component.particles.size();
  }
  if (!onnx) {
    summary.files = write_c(path, c_source_of(model, drawn, names_for(path, options)));
    return summary;
  }
  const Units& units = state_of(model).units;
  for (int i = 0; i < drawn.ports.inputs; ++i)
    note_precision(model.columns().action[i], units.input_shift[i], units.input_scale[i], summary);
  for (int j = 0; j < drawn.ports.outputs; ++j)
    note_precision(model.columns().obs[units.obs_of_output[j]], units.output_shift[j], units.output_scale[j],
                   summary);
  write_file(path, encode_onnx(graph_of(model), model.columns()));
  return summary;
}

}  // namespace credence::io
