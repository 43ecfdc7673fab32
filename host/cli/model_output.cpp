#include "host/cli/model_output.hpp"

#include <credence/identify.hpp>
#include <credence/posterior.hpp>

#include "host/base/file/draft.hpp"
#include "host/base/file/whole_file.hpp"
#include "host/cli/console.hpp"
#include "host/cli/ranks.hpp"

namespace credence::cli {

namespace {

std::filesystem::path checkpoint_beside(std::filesystem::path output) { return output += ".checkpoint"; }

bool is_worth_keeping(const std::filesystem::path& file) try {
  if (!is_regular_file(file) || is_empty(file)) return false;
  return StateSpaceModel::is_in(file) ? StateSpaceModel::load(file).summary().finished
                                      : Posterior::load(file).summary().finished;
} catch (const InputError&) {
  return true;
}

}  // namespace

std::filesystem::path stopped_run(const std::filesystem::path& output) {
  return exists(checkpoint_beside(output)) ? checkpoint_beside(output) : output;
}

ModelOutput::ModelOutput(std::filesystem::path output)
    : output_(std::move(output)),
      checkpoint_(is_worth_keeping(output_) ? checkpoint_beside(output_) : stopped_run(output_)),
      writes_(is_first_rank()) {
  // This also removes a draft of the checkpoint that a kill left behind.
  if (writes_ && !is_stream()) detail::require_writable(checkpoint_beside(output_));
}

bool ModelOutput::is_stream() const { return !detail::file_to_replace(output_); }

void ModelOutput::note_saved(bool finished, Json& json) const {
  if (finished) {
    if (writes_ && checkpoint_ != output_) std::filesystem::remove(checkpoint_);
    return;
  }
  json["checkpoint"] = checkpoint_.string();
  say(fmt::format("interrupted, and saved to {}; repeat the command with --resume to finish",
                  checkpoint_.string()));
}

}  // namespace credence::cli
