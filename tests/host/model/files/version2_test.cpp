// The files that the release 6685520 wrote from version2_data.hpp, with what that release made of them.
#include <gmock/gmock.h>

#include "tests/host/model/files/kept.hpp"
#include "tests/host/model/files/version2_data.hpp"

namespace credence {
namespace {

struct Version2Fit : test::KeptFit {
  double speed;           ///< the median of a replay, ten steps on from row 5
  double log_likelihood;  ///< a row, once the fit is finished
  std::size_t warnings;
};

/// The mixtures have a history, and were asked for a correction of their roll-outs.
const std::vector<Version2Fit> kVersion2Fits{{{"mean-field-search",
                                               false,
                                               {-5.499907, -0.04554921, -0.07996193},
                                               {0.04966, 0.01235, 0.02319},
                                               {0.1242, 0.0231, 0.05037}},
                                              0.50175,
                                              6.205,
                                              1},
                                             {{"mean-field-train",
                                               false,
                                               {-5.481715, -0.04598859, -0.05924055},
                                               {0.02591, 0.003123, 0.003633},
                                               {0.1312, 0.0175, 0.01605}},
                                              0.52437,
                                              6.205,
                                              1},
                                             {{"mean-field-done",
                                               true,
                                               {-5.482067, -0.04645781, -0.05817237},
                                               {0.02676, 0.003303, 0.003595},
                                               {0.1312, 0.01751, 0.01534}},
                                              0.52711,
                                              6.205,
                                              1},
                                             {{"mixture-train",
                                               false,
                                               {-5.512442, -0.0632138, -0.1376088},
                                               {0.03315, 0.00563, 0.08159},
                                               {0.133, 0.03232, 0.1072}},
                                              0.46878,
                                              4.712,
                                              1},
                                             {{"mixture-correct",
                                               false,
                                               {-5.512005, -0.0614291, -0.1189586},
                                               {0.0333, 0.005817, 0.08793},
                                               {0.1314, 0.04604, 0.05556}},
                                              0.46952,
                                              4.712,
                                              1},
                                             {{"mixture-done",
                                               true,
                                               {-5.511764, -0.05964038, -0.1189586},
                                               {0.0333, 0.005817, 0.08793},
                                               {0.1314, 0.04604, 0.05556}},
                                              0.47674,
                                              4.712,
                                              1},
                                             {{"mixture-continued",
                                               false,
                                               {-5.504305, -0.07423028, -0.1631766},
                                               {0.0253, 0.01022, 0.02841},
                                               {0.1286, 0.03284, 0.1535}},
                                              0.43238,
                                              5.992,
                                              1},
                                             {{"flow-train",
                                               false,
                                               {-5.479355, -0.04413889, -0.1057854},
                                               {0.0128, 0.003693, 0.01681},
                                               {0.13, 0.04242, 0.1684}},
                                              0.51575,
                                              3.302,
                                              1},
                                             {{"flow-flow",
                                               false,
                                               {-5.483874, -0.0427842, -0.1087784},
                                               {0.0269, 0.004009, 0.03791},
                                               {0.1318, 0.04384, 0.1709}},
                                              0.51003,
                                              3.302,
                                              2},
                                             {{"flow-done",
                                               true,
                                               {-5.480943, -0.04305486, -0.1080201},
                                               {0.02936, 0.003936, 0.03553},
                                               {0.1312, 0.04268, 0.17}},
                                              0.51037,
                                              3.302,
                                              2},
                                             {{"linear-train",
                                               false,
                                               {-5.478008, -0.04246591, -0.1091037},
                                               {0.0176, 0.00385, 0.02312},
                                               {0.1314, 0.05338, 0.1717}},
                                              0.52109,
                                              3.307,
                                              1},
                                             {{"linear-done",
                                               true,
                                               {-5.475529, -0.04191874, -0.1065765},
                                               {0.02081, 0.003875, 0.02768},
                                               {0.1316, 0.07072, 0.1733}},
                                              0.52223,
                                              3.307,
                                              2},
                                             {{"learner",
                                               true,
                                               {-5.478518, -0.04193669, -0.1063276},
                                               {0.02066, 0.003945, 0.02739},
                                               {0.1322, 0.07082, 0.1727}},
                                              0.52263,
                                              3.307,
                                              3}};

TEST(Version2, FitsPredictAndReplayWhatTheyDid) {
  const ReplayBuffer data = test::version2_transitions();
  for (const Version2Fit& kept : kVersion2Fits) {
    SCOPED_TRACE(kept.name);
    test::expect_prediction(2, kept, {0.5, -0.25});
    const Posterior posterior = Posterior::load(test::kept_path(2, kept.name));
    const Fan fan = replay(posterior, data, std::array<std::size_t, 1>{5}, 10,
                           {.count = 64, .compute = test::kOneCpuThread})[0];
    EXPECT_NEAR(fan.q50[9 * 3 + 1], kept.speed, 1e-4);
    const bool corrected = std::string_view(kept.name).starts_with("mixture");
    const std::vector<Warning> warnings = posterior.summary().warnings;
    EXPECT_EQ(warnings.size(), kept.warnings + (corrected ? 1 : 0));
    EXPECT_THAT(
        warnings,
        ::testing::Contains(::testing::HasSubstr("a correction of 16-step")).Times(corrected ? 1 : 0));
  }
}

TEST(Version2, StoppedFitsResume_Long) {
  const ReplayBuffer data = test::version2_transitions();
  for (const Version2Fit& kept : kVersion2Fits) {
    if (kept.finished) continue;
    const Posterior finished =
        resume(Posterior::load(test::kept_path(2, kept.name)), data, test::kOneCpuThread);
    EXPECT_TRUE(finished.summary().finished) << kept.name;
    // Rounding differs between processors, and grows over a fit. The kinds of model are more than 1 apart.
    EXPECT_NEAR(evaluate(finished, data, test::kCpuDraws).log_likelihood, kept.log_likelihood, 0.3)
        << kept.name;
  }
}

TEST(Version2, AFitThatWasStoppedInItsCorrectionEndsAsItStands) {
  const Posterior stopped = Posterior::load(test::kept_path(2, "mixture-correct"));
  const ReplayBuffer data = test::version2_transitions();
  EXPECT_EQ(evaluate(resume(stopped, data, test::kOneCpuThread), data, test::kCpuDraws).rmse,
            evaluate(stopped, data, test::kCpuDraws).rmse);
}

struct Version2Identified {
  std::string name;
  bool finished;
  double median, width_90;  ///< of the last observation of a replay, 20 steps on from row 60
  double stepped;           ///< the first observation at the seventh step from rest, under an action of 0.5
  double rmse;              ///< of a free run, once the model is finished

  [[nodiscard]] Log log() const {
    if (name.starts_with("identified-angle")) return to_log(test::version2_transitions());
    return test::version2_log(name.starts_with("identified-linear") ? 0 : 2);
  }
};

const std::vector<Version2Identified> kVersion2Identified{
    {"identified-linear-linear-models", false, -0.060318, 0.012910, 0.304527, 0.00437},
    {"identified-linear-done", true, -0.060294, 0.014469, 0.303967, 0.00437},
    {"identified-states", false, -0.165268, 0.257631, 0.738051, 0.00542},
    {"identified-starts", false, -0.078654, 0.018907, 0.580556, 0.00542},
    {"identified-all-rows", false, -0.077527, 0.017273, 0.593715, 0.00542},
    {"identified-done", true, -0.078115, 0.019623, 0.590232, 0.00542},
    {"identified-hidden-units", false, -0.079550, 0.015791, 0.580475, 0.00410},
    {"identified-angle-done", true, -0.679758, 0.204129, 210.709689, 4.93641}};

TEST(Version2, IdentifiedModelsSimulateWhatTheyDid) {
  for (const Version2Identified& kept : kVersion2Identified) {
    SCOPED_TRACE(kept.name);
    const StateSpaceModel model = StateSpaceModel::load(test::kept_path(2, kept.name));
    EXPECT_EQ(model.summary().finished, kept.finished);
    const Fan fan = replay(model, kept.log(), std::array<std::size_t, 1>{60}, 20, test::kOneCpuThread)[0];
    EXPECT_NEAR(fan.q50.back(), kept.median, 2e-5);
    EXPECT_NEAR((fan.q95.back() - fan.q05.back()) / kept.width_90, 1, 2e-3);
    ModelState state(model, {.count = 8});
    for (int step = 0; step < 6; ++step) state.step(std::array{0.5});
    EXPECT_NEAR(state.step(std::array{0.5})[0] / kept.stepped, 1, 2e-5);
  }
}

TEST(Version2, StoppedIdentificationsResume_Long) {
  for (const Version2Identified& kept : kVersion2Identified) {
    if (kept.finished) continue;
    SCOPED_TRACE(kept.name);
    const StateSpaceModel finished =
        resume(StateSpaceModel::load(test::kept_path(2, kept.name)), kept.log(), test::kOneCpuThread);
    EXPECT_TRUE(finished.summary().finished);
    EXPECT_THAT(finished.summary().chosen.delays, ::testing::ElementsAre(3));
    // A linear model of the bent valve misses by more than ten times as much.
    EXPECT_NEAR(evaluate_free_run(finished, kept.log(), test::kOneCpuThread).rmse[0] / kept.rmse, 1, 0.2);
  }
}

TEST(Version2, OpensWhole) {
  for (const Version2Fit& kept : kVersion2Fits)
    test::expect_whole<Posterior>(test::kept_path(2, kept.name), "settings");
  for (const Version2Identified& kept : kVersion2Identified)
    test::expect_whole<StateSpaceModel>(test::kept_path(2, kept.name), "state_space");
  EXPECT_THAT(StateSpaceModel::load(test::kept_path(2, "identified-done")).summary().warnings,
              ::testing::ElementsAre(::testing::HasSubstr("1 of 2 episodes were not used")));
}

}  // namespace
}  // namespace credence
