#pragma once

#include <nlohmann/json.hpp>

#include <array>
#include <string>
#include <vector>

#include "host/base/file/archive.hpp"
#include "host/base/file/whole_file.hpp"
#include "tests/support/files.hpp"
#include "tests/support/samples.hpp"

// Files that releases wrote. Every later release must agree with them: neither the files nor the numbers that
// were recorded beside them may be changed.
namespace credence::test {

/// A fit, and what it predicted when it was written.
struct KeptFit {
  const char* name;
  bool finished;
  std::vector<double> mean, model_sd, noise_sd;
};

inline std::filesystem::path kept_path(int version, const std::string& name) {
  return source_path("tests/host/model/files") / ("version" + std::to_string(version)) /
         (name + ".safetensors");
}

inline void expect_prediction(int version, const KeptFit& kept, const std::array<double, 2>& obs) {
  SCOPED_TRACE(kept.name);
  const Posterior posterior = Posterior::load(kept_path(version, kept.name));
  EXPECT_EQ(posterior.summary().finished, kept.finished);
  const Prediction now = posterior.predict({obs, std::array{0.3}}, {.count = 64, .compute = kOneCpuThread});
  ASSERT_EQ(now.outputs, kept.mean.size());
  for (std::size_t j = 0; j < now.outputs; ++j) {
    EXPECT_NEAR(now.mean[j], kept.mean[j], 2e-5);
    EXPECT_NEAR(now.model_sd[j] / kept.model_sd[j], 1, 2e-3);
    EXPECT_NEAR(now.noise_sd[j] / kept.noise_sd[j], 1, 2e-3);
  }
}

/// Saved again, a file may gain settings, and a warning that was text alone gains a kind. It loses nothing.
template <typename Model>
void expect_whole(const std::filesystem::path& path, const std::string& key) {
  SCOPED_TRACE(path.filename());
  const Scratch folder;
  Model::load(path).save(folder.path("again"));
  const detail::Archive before = detail::decode_archive(detail::read_file(path));
  const detail::Archive after = detail::decode_archive(detail::read_file(folder.path("again")));
  EXPECT_TRUE(after.tensors == before.tensors);
  const nlohmann::json old = nlohmann::json::parse(before.metadata.at(key));
  for (const nlohmann::json& change :
       nlohmann::json::diff(old, nlohmann::json::parse(after.metadata.at(key)))) {
    // A warning tells of this option instead.
    if (change["op"] == "add" || change["path"] == "/run/training/correction_horizon") continue;
    const nlohmann::json& was = old.at(nlohmann::json::json_pointer(change["path"]));
    EXPECT_TRUE(change.contains("value") && change["value"].contains("message") &&
                change["value"]["message"] == was)
        << change;
  }
}

}  // namespace credence::test
