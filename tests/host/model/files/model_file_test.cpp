#include <nlohmann/json.hpp>

#include <array>
#include <cmath>
#include <functional>

#include "host/base/file/archive.hpp"
#include "host/base/file/whole_file.hpp"
#include "host/learn/checkpoint/checkpoint.hpp"
#include "tests/host/model/files/kept.hpp"
#include "tests/host/model/files/version1_data.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"
#include "tests/support/samples.hpp"

namespace credence {
namespace {

using test::KeptFit;

const std::array<KeptFit, 3> kVersion1{
    KeptFit{"mixture",
            true,
            {0.448872, -1.01477, 0.876478},
            {5.559e-05, 0.005767, 0.0009575},
            {0.0009938, 0.05469, 0.009691}},
    KeptFit{"flow", true, {0.449497, -1.00493}, {0.00121, 0.01267}, {0.02075, 0.1858}},
    KeptFit{"searching", false, {0.449339, -1.00206}, {0.001625, 0.02895}, {0.0167, 0.1792}}};

/// A file that the release b91a14a wrote from `version1_data`, with what it predicted there, and the
/// log-likelihood a row at which that release finished it.
struct KeptStage : KeptFit {
  double log_likelihood;
};

const std::vector<KeptStage> kVersion1Stages{
    {{"mean-field-done", true, {0.468808, -0.188506}, {3.326e-05, 0.002442}, {0.0002621, 0.01477}}, 9.723},
    {{"mean-field-search", false, {0.468856, -0.188972}, {4.946e-05, 0.003814}, {0.0003044, 0.01574}}, 9.723},
    {{"mean-field-train", false, {0.468783, -0.173466}, {3.611e-05, 0.002715}, {0.0002641, 0.02024}}, 9.723},
    {{"mixture-done", true, {0.472114, -0.088013}, {0.008806, 0.2337}, {0.05886, 0.3029}}, 9.672},
    {{"mixture-train", false, {0.471092, 0.0283511}, {0.0007444, 0.03988}, {0.0003483, 0.01668}}, 9.672},
    {{"mixture-correct", false, {0.472114, -0.088013}, {0.008806, 0.2337}, {0.05886, 0.3029}}, 9.672},
    {{"mixture-continued", false, {0.470747, 0.0803584}, {0.001702, 0.1582}, {0.0002876, 0.02885}}, 9.680},
    {{"flow-train", false, {0.468862, -0.183782}, {7.393e-05, 0.004505}, {0.0002828, 0.01893}}, 9.667},
    {{"flow-flow", false, {0.468798, -0.186279}, {6.522e-05, 0.005265}, {0.0002665, 0.016}}, 9.667},
    {{"linear-done", true, {0.468833, -0.175499}, {0.00012, 0.007455}, {0.0003153, 0.02199}}, 9.241},
    {{"linear-train", false, {0.468858, -0.176231}, {7.238e-05, 0.004584}, {0.0002854, 0.02084}}, 9.241}};

TEST(Version1, PredictsWhatItDid) {
  for (const KeptFit& kept : kVersion1) test::expect_prediction(1, kept, {0.5, -1.0});
  for (const KeptFit& kept : kVersion1Stages) test::expect_prediction(1, kept, {0.5, -0.25});
}

TEST(Version1, CheckpointsResumeAndFinishedModelsTrainFurther_Long) {
  const ReplayBuffer data = test::version1_data();
  for (const KeptStage& kept : kVersion1Stages) {
    const Posterior old = Posterior::load(test::kept_path(1, kept.name));
    const Posterior finished = kept.finished
                                   ? fit({old}, data, {.steps = 500}, /*seed=*/1, test::kOneCpuThread)
                                   : resume(old, data, test::kOneCpuThread);
    EXPECT_TRUE(finished.summary().finished) << kept.name;
    // The models without a hidden layer are 0.4 below the others, so this tells a network that has learned.
    EXPECT_NEAR(evaluate(finished, data, test::kCpuDraws).log_likelihood, kept.log_likelihood, 0.12)
        << kept.name;
  }
}

TEST(Version1, OpensWhole) {
  for (const auto& file : std::filesystem::directory_iterator(test::kept_path(1, "flow").parent_path())) {
    if (file.path().extension() == ".safetensors") test::expect_whole<Posterior>(file, "settings");
  }
}

/// Loads the mixture after a change, under a checksum that is right.
Posterior load_changed(const std::function<void(detail::Archive&)>& change) {
  detail::Archive archive = detail::decode_archive(detail::read_file(test::kept_path(1, "mixture")));
  change(archive);
  const test::Scratch scratch;
  return Posterior::load(scratch.write("model", detail::encode_archive(archive)));
}

TEST(ModelFile, ContentsThatDoNotFitTogetherAreRefused) {
  const auto values = [](detail::Archive& file, const char* name) -> std::vector<double>& {
    return std::get<std::vector<double>>(file.tensors.at(name).values);
  };
  EXPECT_REFUSED(load_changed([](auto& file) { file.tensors.erase("linear.mean"); }),
                 "no tensor 'linear.mean'");
  EXPECT_REFUSED(
      load_changed([](auto& file) { file.tensors["networks.mean"] = file.tensors["linear.mean"]; }),
      "wrong type or shape");
  EXPECT_REFUSED(load_changed([](auto& file) { file.metadata["settings"] = "{}"; }),
                 "settings cannot be read");
  EXPECT_REFUSED(load_changed([&](auto& file) { values(file, "shares")[0] = NAN; }), "not finite");
  EXPECT_REFUSED(load_changed([&](auto& file) { values(file, "shares")[0] += 1; }), "do not sum to 1");
  EXPECT_REFUSED(load_changed([&](auto& file) { values(file, "standardiser.input_scale")[0] = 0; }),
                 "not positive");
}

TEST(ModelFile, AnOptionThatItDoesNotNameHasItsDefault) {
  const Posterior posterior = load_changed([](detail::Archive& file) {
    nlohmann::json settings = nlohmann::json::parse(file.metadata["settings"]);
    ASSERT_EQ(settings["run"]["training"].erase("batch") + settings["model"].erase("saturate"), 2);
    file.metadata["settings"] = settings.dump();
  });
  EXPECT_EQ(posterior.summary().training.batch, 128);
  EXPECT_TRUE(posterior.model().saturate);
}

TEST(ModelFile, NaNIsNeverSavedOverAModel) {
  const test::Scratch scratch;
  const std::filesystem::path path = scratch.write("model", "old");
  detail::Checkpoint state = detail::checkpoint_of(Posterior::load(test::kept_path(1, "mixture")));
  state.posterior.groups[0].q.mean[0] = NAN;
  EXPECT_THROW(detail::make_posterior(state).save(path), Error);
  EXPECT_EQ(detail::read_file(path), "old");
}

}  // namespace
}  // namespace credence
