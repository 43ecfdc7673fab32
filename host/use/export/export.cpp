#include <credence/export.hpp>

#include <algorithm>

#include "host/base/file/whole_file.hpp"
#include "host/model/dynamics.hpp"
#include "host/model/equations/equations.hpp"
#include "host/use/export/onnx.hpp"
#include "kernels/common/require.hpp"

namespace credence::io {

namespace {

using credence::detail::CNames;
using credence::detail::require;

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

CNames names_for(const std::filesystem::path& header, const std::string& prefix) {
  CNames names{prefix, header.filename().string()};
  require(std::ranges::none_of(
              names.header,
              [](unsigned char c) { return c < ' ' || c == '"' || c == '\'' || c == '\\' || c == '?'; }),
          "C cannot include a header that is named {}: choose a plainer name", names.header);
  if (prefix.empty()) {
    names.prefix = credence::detail::c_identifier(header.stem().string());
    if (!is_letter(names.prefix.front())) names.prefix.insert(0, "model_");
  }
  require(is_letter(names.prefix.front()) && credence::detail::c_identifier(names.prefix) == names.prefix,
          "the prefix is '{}'; it must be a letter, and then letters, digits or underscores", names.prefix);
  return names;
}

}  // namespace

ExportSummary export_model(const Model& model, const std::filesystem::path& path,
                           const ExportOptions& options) {
  using namespace credence::detail;
  const bool onnx = path.extension() == ".onnx";
  require(onnx || path.extension() == ".c", "cannot export to {}: the name must end in .c or .onnx",
          path.string());
  require(!onnx || options.prefix.empty(), "a prefix is for a C file, and {} is ONNX", path.string());
  const std::filesystem::path header = std::filesystem::path(path).replace_extension(".h");
  const Equations equations =
      dynamics_of(model).equations({options.draws, options.seed, options.uncertainty,
                                    onnx ? std::nullopt : std::optional(names_for(header, options.prefix))});
  ExportSummary summary{{path}, equations.draws, equations.weights, equations.warnings};
  if (onnx) {
    if (equations.needs_double) {
      summary.warnings.push_back(
          {"export", *equations.needs_double,
           fmt::format(
               "'{}' lies too far from zero for single precision, so this ONNX file takes and gives doubles",
               *equations.needs_double)});
    }
    write_file(path, encode_onnx(equations.graph, model.columns(), equations.needs_double.has_value()));
    return summary;
  }
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  require(is_directory(folder), "cannot write {}: No such file or directory", path.string());
  write_files({folder, {{path.filename(), equations.c.source}, {header.filename(), equations.c.header}}});
  summary.files.push_back(header);
  return summary;
}

}  // namespace credence::io
