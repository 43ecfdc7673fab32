// How `identify` and its models behave: determinism, checkpoints, files, stepping and refusals.
#include <credence/evaluate.hpp>

#include <gmock/gmock.h>

#include <future>
#include <numbers>

#include "bench/identify/zoo.hpp"
#include "host/base/file/archive.hpp"
#include "host/learn/identify/candidate.hpp"
#include "host/learn/identify/identification.hpp"
#include "host/learn/identify/segments.hpp"
#include "kernels/common/state_space_step.hpp"
#include "kernels/common/thread_pool.hpp"
#include "kernels/trajectory.hpp"
#include "tests/allocations/counter.hpp"
#include "tests/host/learn/identify/plants.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/thread_rank.hpp"

namespace credence::test {
namespace {

const IdentifyOptions kSmallNetwork{.states = 1, .hidden = 2, .seed = 3, .compute = {BackendKind::cpu, 1}};

TEST(Identify, GivesOneResultOnAnyThreadsAndRanks_Long) {
  const Log log = lag_log(200);
  const auto bytes_with = [&](int threads, Cluster* cluster, std::uint64_t seed = kSmallNetwork.seed) {
    IdentifyOptions options = kSmallNetwork;
    options.seed = seed;
    options.compute = {BackendKind::cpu, threads, false, cluster};
    return saved_bytes(identify(log, options));
  };
  const std::string alone = bytes_with(1, nullptr);
  EXPECT_EQ(bytes_with(3, nullptr), alone);
  EXPECT_NE(bytes_with(1, nullptr, 4), alone);
  ThreadRank::Shared shared;
  ThreadRank first(shared, 0), second(shared, 1);
  auto other = std::async(std::launch::async, [&] { return bytes_with(1, &second); });
  EXPECT_EQ(bytes_with(2, &first), alone);
  EXPECT_EQ(other.get(), alone);
}

TEST(Identify, ResumesFromASavedCheckpointToTheSameBytes) {
  const Log log = lag_log(200);
  const std::string whole = saved_bytes(identify(log, kSmallNetwork));
  const Scratch folder;
  for (const std::string_view stage : {"states", "all rows"}) {
    double fraction = 0;
    const StateSpaceModel stopped = identify(log, kSmallNetwork, [&](const Progress& progress) {
      EXPECT_GE(progress.fraction, std::exchange(fraction, progress.fraction));
      return progress.stage != stage;
    });
    ASSERT_FALSE(stopped.summary().finished);
    stopped.save(folder.path("model"));
    const StateSpaceModel loaded = StateSpaceModel::load(folder.path("model"));
    EXPECT_LT(evaluate_free_run(loaded, log).rmse[0], 2 * kLagNoise);
    EXPECT_EQ(saved_bytes(resume(loaded, log, kSmallNetwork.compute)), whole);
    EXPECT_REFUSED(resume(loaded, lag_log(200, 2)), "not the one");
  }
}

TEST(Identify, CallsBackBeforeItsFirstModelAndAStopThenWaitsForThat) {
  int calls = 0;
  const StateSpaceModel stopped = identify(lag_log(200), kSmallNetwork, [&](const Progress& progress) {
    if (calls++ > 0) return true;
    EXPECT_FALSE(progress.model);
    return false;
  });
  EXPECT_FALSE(stopped.summary().finished);
}

TEST(Identify, HearsItsCallbackWhileALogIsPrepared) {
  std::promise<void> asked;
  const std::future<void> was_asked = asked.get_future();
  int calls = 0;
  const ProgressCallback stops_once = [&](const Progress&) {
    if (calls++ > 0) return true;
    asked.set_value();
    return false;
  };
  const ProgressCallback rest = detail::prepare({}, stops_once, "", [&] { was_asked.wait(); });
  EXPECT_FALSE(rest({}));

  const ProgressCallback throws = [](const Progress&) -> bool { throw std::logic_error("mine"); };
  const auto endless = [] {
    while (true) detail::stop_if_told();
  };
  EXPECT_THROW((void)detail::prepare({}, throws, "", endless), std::logic_error);
}

// One call of the back end takes minutes for the largest models.
TEST(Identify, AStopEndsACallOfTheBackEnd) {
  const detail::StateSpace shape{.states = 1, .outputs = 1};
  const std::unique_ptr<detail::TrajectoryBackend> backend = detail::make_cpu_trajectories(1);
  backend->write_rows(std::vector<float>(100 * shape.row_size()));
  const std::vector<float> theta(shape.weights());
  const std::array<detail::Segment, 1> segments{{{0, 99}}};
  std::array<double, 1> sums{};
  {
    const detail::BackgroundWork work(1, [&](int /*part*/) {
      while (true) backend->squared_errors({shape, theta, 1, segments}, sums);
    });
  }
  sums[0] = 1;
  backend->squared_errors({shape, theta, 1, segments}, sums);
  EXPECT_EQ(sums[0], 0);
}

TEST(Identify, LetsACallbacksExceptionThrough) {
  EXPECT_THROW((void)identify(lag_log(200), kSmallNetwork,
                              [](const Progress&) -> bool { throw std::logic_error("mine"); }),
               std::logic_error);
}

TEST(Identify, RefusesWhatItCannotUse) {
  const Log good = lag_log(100);
  const auto changed = [&](const auto& change) {
    Log log = good;
    change(log);
    return log;
  };
  EXPECT_REFUSED(identify(lag_log(20)), "at least 40");
  EXPECT_REFUSED(identify(good, {.states = 0}), "states is 0");
  EXPECT_REFUSED(identify(good, {.states = 30, .hidden = 200}), "weights; the limit");
  EXPECT_REFUSED(identify(good, {.states = 20}), "too short or too few for a model of 20 states");
  EXPECT_REFUSED(identify(good, {.angles = {"z"}}), "the angle 'z'");
  EXPECT_REFUSED(identify(changed([](Log& log) { log.obs[0].pop_back(); })), "'y' has 99 rows");
  EXPECT_REFUSED(identify(changed([](Log& log) { log.obs[0][5] = INFINITY; })), "infinite");
  EXPECT_REFUSED(identify(changed([](Log& log) { std::ranges::fill(log.action[0], NAN); })),
                 "'u' has no value");
  EXPECT_REFUSED(identify(changed([](Log& log) { log.time.assign(100, 1); })), "does not rise");
  EXPECT_REFUSED(identify(changed([](Log& log) { log.episodes = {{0, 50}, {40, 100}}; })), "do not follow");
}

TEST(Identify, CopesWithConstantColumnsAndWithNoInputs) {
  Log log = lag_log(300);
  log.columns = {.obs = {"y", "stuck"}, .action = {"u", "off"}};
  log.obs.emplace_back(300, 7.1);
  log.action.emplace_back(300, 0);
  const FreeRunEvaluation scores = evaluate_free_run(identify(log, {.hidden = 0}), log);
  EXPECT_LT(scores.rmse[0], noise_bound(kLagNoise, 275));
  EXPECT_LT(scores.rmse[1], 1e-4);

  Log ringing{{.obs = {"y"}}, {{}}, {}, {}, {}, {{0, 300}}};
  for (int row = 0; row < 300; ++row) ringing.obs[0].push_back(std::sin(0.3 * row) * std::exp(-0.002 * row));
  EXPECT_LT(evaluate_free_run(identify(ringing, {.hidden = 0}), ringing).rmse[0], 1e-3);
}

TEST(Segments, TheFoldsHoldOutEveryRowOnceAndNeverTrainOnIt) {
  detail::Random random({5});
  for (int trial = 0; trial < 30; ++trial) {
    Log log = lag_log(200 + random.below(4000));
    const std::size_t rows = log.rows();
    log.episodes.clear();
    while (log.rows() < rows)
      log.episodes.push_back({log.rows(), std::min(rows, log.rows() + 1 + random.below(rows / (1 + trial)))});
    const detail::Record record = detail::make_record(log, detail::measure_units(log, {}, {}));
    const int warm_up = detail::choose_warm_up(record);
    std::vector<int> held(rows), trained(rows), wanted(rows);
    for (const Log::Episode& episode : log.episodes) {
      for (std::size_t row = episode.begin + warm_up; row < episode.end; ++row) wanted[row] = 1;
    }
    for (int fold = 0; fold < detail::kFolds; ++fold) {
      const detail::Split split = detail::split_record(record, warm_up, fold);
      for (const auto& [stretches, counts] :
           {std::pair{&split.held_out, &held}, {&split.training, &trained}}) {
        const auto segments =
            detail::cut_segments(record, *stretches, {warm_up, 1 + random.below(300), rows}).list;
        detail::for_each_scored_row(
            segments, warm_up,
            [tally = counts](auto&, std::size_t, std::size_t row, std::size_t) { ++(*tally)[row]; });
      }
    }
    EXPECT_EQ(held, wanted);
    for (int& count : wanted) count *= detail::kFolds - 1;
    EXPECT_EQ(trained, wanted);
  }
}

TEST(Candidate, IsAffineInItsInputOrOddAsItsFormSays) {
  using detail::Form;
  constexpr detail::StateSpace kShape{.states = 3, .inputs = 1, .outputs = 1, .hidden = 4, .angles = 1};
  for (const Form form : {Form::general, Form::affine, Form::odd}) {
    const detail::FreeWeights free({.shape = kShape, .form = form});
    detail::Random random({3});
    std::vector<double> values(free.size());
    for (double& value : values) value = random.normal();
    const std::vector<double> whole = free.whole(values);
    EXPECT_EQ(free.of(whole), values);
    const std::vector<float> theta(whole.begin(), whole.end());
    const auto next = [&](double x, double u) {
      std::vector<double> state{x, 2 * x, -x}, work(kShape.terms() + kShape.results());
      detail::step_state(kShape, theta.data(), &u, nullptr, 1, state.data(), work.data());
      return state[1];
    };
    EXPECT_EQ(std::abs(next(0.4, 1) + next(0.4, -1) - 2 * next(0.4, 0)) < 1e-12, form != Form::general);
    EXPECT_EQ(std::abs(next(0.4, 1) + next(-0.4, -1) - 2 * next(0, 0)) < 1e-12, form == Form::odd);
  }
}

TEST(FreeRun, ReadsNoObservationAfterTheWarmUp) {
  Log log = lag_log(700);
  const StateSpaceModel model = identify(log, {1, 0});
  const FreeRunEvaluation scores = evaluate_free_run(model, log);
  EXPECT_EQ(scores.warm_up, 50);
  EXPECT_EQ(scores.rows, 650);
  const std::size_t start = 49;
  const Fan fan = replay(model, log, {&start, 1}, 1000)[0];
  double squares = 0;
  for (int step = 0; step < fan.horizon; ++step)
    squares += std::pow(fan.q50[step] - std::exchange(log.obs[0][50 + step], 5), 2);
  EXPECT_NEAR(std::sqrt(squares / 650), scores.rmse[0], 1e-6);
  EXPECT_EQ(replay(model, log, {&start, 1}, 1000)[0].q50, fan.q50);
  EXPECT_NEAR(scores.width_90[0], 2 * 1.645 * kLagNoise, 0.6 * kLagNoise);
  EXPECT_REFUSED(evaluate_free_run(model, lag_log(50)), "warm-up of 50 rows");
}

TEST(FreeRun, SaysWhenItRunsAway) {
  Log log = lag_log(700);
  const StateSpaceModel model = identify(log, {1, 0});
  const std::size_t start = 49;
  EXPECT_FALSE(replay(model, log, {&start, 1}, 600)[0].runaway);
  std::fill(log.action[0].begin() + 100, log.action[0].end(), 1e4);
  EXPECT_NEAR(replay(model, log, {&start, 1}, 600)[0].runaway.value_or(Runaway{}).step, 101 - 49, 1);
  const FreeRunEvaluation scores = evaluate_free_run(model, log);
  EXPECT_THAT(scores.warnings, ::testing::Contains(::testing::HasSubstr("runs away")));
  EXPECT_LE(scores.coverage_90, 51.0 / 650);
}

TEST(ModelState, StepsAsTheKernelsDoWithoutAllocating) {
  for (const char* name : {"dead-time", "gaps", "rotor", "short-log"}) {
    const bench::Specimen specimen = bench::make_specimen(name, 0);
    const Log& log = specimen.test;
    const StateSpaceModel model =
        identify(specimen.training, {2, name == std::string("short-log") ? 2 : 0, specimen.angles});
    const std::size_t start = 89, width = log.obs.size();
    const Fan fan = replay(model, log, {&start, 1}, 30)[0];
    std::vector<double> obs, actions(log.action[0].begin(), log.action[0].end()), simulated(fan.q50.size());
    for (std::size_t i = 0; i < (start + 1) * width; ++i) obs.push_back(log.obs[i % width][i / width]);
    ModelState estimated(model), state(model);
    EXPECT_EQ(allocations_in([&] {
                estimated.estimate(obs, std::span(actions).first(start + 1));
                state = estimated;
                for (int step = 0; step < fan.horizon; ++step) {
                  std::ranges::copy(state.step({&actions[start + 1 + step], 1}), &simulated[step * width]);
                }
              }),
              0);
    for (std::size_t i = 0; i < simulated.size(); ++i) {
      EXPECT_NEAR(std::remainder(simulated[i] - fan.q50[i], 2 * std::numbers::pi), 0, 1e-4)
          << name << " " << i;
    }
    EXPECT_REFUSED(state.step({}), "has 0 values");
    EXPECT_REFUSED(state.step({actions.data(), 1}, 0.1), "with a clock");
    EXPECT_REFUSED(state.estimate(obs, actions), "an estimate needs rows");
  }
}

// A file with a right checksum may still come from a faulty writer.
TEST(StateSpaceFile, IsReadBackWholeAndNeverTrustedBlindly) {
  const Log log = lag_log(100);
  const StateSpaceModel model = identify(log, kSmallNetwork);
  const Scratch folder;
  const std::string bytes = saved_bytes(model);
  EXPECT_TRUE(StateSpaceModel::is_in(folder.write("model", bytes)));
  EXPECT_EQ(saved_bytes(StateSpaceModel::load(folder.path("model"))), bytes);
  const std::filesystem::path from_fit = source_path("tests/host/model/files/version1/mixture.safetensors");
  EXPECT_FALSE(StateSpaceModel::is_in(from_fit));
  EXPECT_REFUSED(StateSpaceModel::load(from_fit), "a model from fit");

  detail::Random random({7});
  int refused = 0;
  for (int trial = 0; trial < 200; ++trial) {
    detail::Archive archive = detail::decode_archive(bytes);
    if (trial % 2 == 0) {
      std::string& settings = archive.metadata.begin()->second;
      settings[random.below(settings.size())] = "0123456789-[]\""[random.below(14)];
    } else {
      detail::Tensor& tensor =
          std::next(archive.tensors.begin(), random.below(archive.tensors.size()))->second;
      std::visit(
          [&](auto& values) {
            if (random.below(2) == 0) values.resize(1 + random.below(values.size()));
            values[random.below(values.size())] = std::array{0.F, -1.F, 3.F, 1e30F, NAN}[random.below(5)];
            tensor.shape = {values.size()};
          },
          tensor.values);
    }
    try {
      const StateSpaceModel altered =
          StateSpaceModel::load(folder.write("altered", detail::encode_archive(archive)));
      (void)evaluate_free_run(altered.linear_baseline(), log, kSmallNetwork.compute);
      ModelState(altered).step(std::array{1.0});
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 50);
}

}  // namespace
}  // namespace credence::test
