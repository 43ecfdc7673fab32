// The trajectory kernels of every back end, against closed forms and the reference.
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <thread>

#include "kernels/cuda/gpu.hpp"
#include "kernels/reference/trajectory_check.hpp"
#include "tests/kernels/suite/subjects.hpp"

namespace credence::test {
namespace {

using namespace detail;

struct TrajectorySubject {
  std::string name;
  std::function<std::unique_ptr<TrajectoryBackend>(int threads)> make;

  friend std::ostream& operator<<(std::ostream& out, const TrajectorySubject& subject) {
    return out << subject.name;
  }
};

std::vector<TrajectorySubject> trajectory_subjects() {
  std::vector<TrajectorySubject> all;
  if (!is_emulated()) {
    all.push_back({"reference", [](int) { return make_reference_trajectories(); }});
    for (const std::string& set : cpu_instruction_sets()) {
      all.push_back({"cpu_" + set, [set](int threads) { return make_cpu_trajectories(threads, set); }});
    }
  }
  all.push_back({"cuda", [](int) { return make_cuda_trajectories({}); }});
  // One processor gives a block many segments, and little shared memory cuts the particles into panels or
  // leaves the weights outside. A launch takes about ten steps.
  all.push_back(
      {"cuda_small", [](int) {
         return make_cuda_trajectories(
             {.processors = 1, .shared_bytes = 32 << 10, .work_bytes = 24 << 10, .launch_work = 1 << 20});
       }});
  return all;
}

class OnEachTrajectoryBackend : public ::testing::TestWithParam<TrajectorySubject> {
 protected:
  void SetUp() override {
    if (GetParam().name.starts_with("cuda")) need_gpu();
  }
};

// x ← x + (u − x)/2 and ŷ = x + d. The observer's gain of 1/2 takes x from E y₀ = 0 to 1/2 + (3 − d)/2.
TEST_P(OnEachTrajectoryBackend, FollowsAFirstOrderLagExactly) {
  constexpr int kRows = 6;
  std::vector<float> rows{1, 3, 1}, particles;
  for (int row = 0; row < kRows; ++row) rows.insert(rows.end(), {1, row == 2 ? NAN : 1.F, 1});
  for (const float offset : {0.F, 1.F})
    particles.insert(particles.end(), {0, -0.5, 0.5, offset, 1, 0, 0.5, 0});
  const Segment segment{0, kRows};
  const detail::Simulation simulation{{.states = 1, .inputs = 1, .outputs = 1}, particles, 1, {&segment, 1}};
  const auto backend = GetParam().make(1);
  backend->write_rows(rows);
  std::vector<float> outputs(kRows), spread(kRows), weight{2};
  std::vector<double> errors(2), gram(4), expected_gram(4);
  backend->trace(simulation, outputs, spread);
  backend->squared_errors(simulation, errors);
  backend->gram(simulation, weight, gram);
  for (int row = 0; row < kRows; ++row) {
    const double columns[] = {std::ldexp(1, -row), 1 - std::ldexp(0.5, -row)};
    EXPECT_EQ(outputs[row], 1 + columns[0]);
    EXPECT_EQ(spread[row], columns[1] * columns[1]);
    for (int i = 0; i < 4 && row != 2; ++i) expected_gram[i] += 4 * columns[i / 2] * columns[i % 2];
  }
  EXPECT_EQ(gram, expected_gram);
  // The particles differ by 1 in d, on which the outputs depend linearly.
  std::vector<double> gradient(8);
  const detail::Simulation first{simulation.shape, std::span(particles).first(8), 1, {&segment, 1}};
  EXPECT_EQ(backend->gradient(first, weight, gradient), gram[0] / 2);
  EXPECT_NEAR(gradient[3], gram[1], 1e-9);
  EXPECT_EQ(errors[0], gram[0] / 4);
  EXPECT_EQ(errors[1], (gram[0] + 2 * gram[1] + gram[3]) / 4);
}

// x ← x + (y − ŷ) with ŷ = x, so each prediction is the last value that was logged.
TEST_P(OnEachTrajectoryBackend, AnObserverCanActOnEveryRow) {
  const std::vector<float> rows{1, 1, 4, 1, NAN, 1, 2, 1, 8, 1}, theta{0, 0, 0, 1, 1, 0};
  const Segment segment{0, 4};
  const auto backend = GetParam().make(1);
  backend->write_rows(rows);
  std::vector<float> outputs(4), spread(4);
  backend->trace({{.states = 1, .outputs = 1}, theta, 1, {&segment, 1}, /*observes=*/true}, outputs, spread);
  EXPECT_EQ(outputs, (std::vector<float>{1, 4, 4, 2}));
}

TEST_P(OnEachTrajectoryBackend, AgreesWithTheReference) {
  const auto backend = GetParam().make(2);
  EXPECT_TRUE(holds(check_trajectories(*backend)));
  for (const TrajectoryTrialShape& shape :
       {TrajectoryTrialShape{.shape = {1, 0, 1, 1, 0}, .particles = 1, .segments = 1, .warm_up = 1},
        {.shape = {4, 1, 3, 7, 2}, .particles = 70, .segments = 9, .rows = 20},
        {.shape = {3, 2, 2, 4, 1}, .particles = 21, .segments = 7, .rows = 60, .observes = true},
        {.shape = {2, 1, 1, 4, 0}, .particles = 33, .segments = 4, .rows = 120, .ragged = false}}) {
    EXPECT_TRUE(holds(check_trajectories(*backend, TrajectoryTrial(shape))))
        << shape.particles << " particles";
  }
}

TEST_P(OnEachTrajectoryBackend, KeepsAParticleThatRunsAwayFinite) {
  TrajectoryTrial trial({.particles = 2, .segments = 1, .rows = 100, .ragged = false});
  trial.particles[trial.shape.weights() + trial.shape.readout() + 1] = 10;
  const auto backend = GetParam().make(1);
  backend->write_rows(trial.rows);
  std::vector<double> errors(4);
  backend->squared_errors(trial.simulation(), errors);
  EXPECT_LT(errors[0], 1e3);
  EXPECT_GT(errors[2], 1e9);
  EXPECT_TRUE(std::isfinite(errors[2]));
}

// ŷ = tanh(b + 2u), from small sums to those whose exponential no float can hold.
TEST_P(OnEachTrajectoryBackend, SaturatesAUnitAtAnySum) {
  std::vector<float> inputs, rows{0, 0, 1};
  for (int power = -25; power < 150; ++power) {
    const auto size = static_cast<float>(std::pow(1.2, power));
    inputs.insert(inputs.end(), {size, -size});
  }
  for (const float input : inputs) rows.insert(rows.end(), {input, 0, 1});
  const Segment segment{0, static_cast<std::uint32_t>(inputs.size())};
  const auto backend = GetParam().make(1);
  backend->write_rows(rows);
  for (const float bias : {0.F, 30.F, -60.F}) {
    const std::vector<float> theta{bias, 0, 2, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0};
    std::vector<float> outputs(inputs.size()), spread(inputs.size());
    backend->trace({{.states = 1, .inputs = 1, .outputs = 1, .hidden = 1}, theta, 1, {&segment, 1}}, outputs,
                   spread);
    // The error of tanh itself, and the rounding of two terms that cancel.
    const double tolerance = 5e-7 + 2e-7 * std::abs(bias);
    for (std::size_t i = 0; i < inputs.size(); ++i)
      EXPECT_NEAR(outputs[i], std::tanh(bias + 2.0 * inputs[i]), tolerance) << bias << ", " << inputs[i];
  }
}

TEST_P(OnEachTrajectoryBackend, SumsNothingWithoutSegments) {
  TrajectoryTrial trial({.particles = 2});
  trial.segments.clear();
  const auto backend = GetParam().make(1);
  backend->write_rows(trial.rows);
  std::vector<double> errors(4, 1), gram(4, 1);
  backend->squared_errors(trial.simulation(), errors);
  backend->gram(trial.simulation(), trial.output_weights, gram);
  EXPECT_EQ(errors, std::vector<double>(4));
  EXPECT_EQ(gram, std::vector<double>(4));
}

// The Gram matrix has one, two and three kinds of pairs of panels here, and a trace takes two passes.
TEST_P(OnEachTrajectoryBackend, AgreesOnManyParticles) {
  const auto backend = GetParam().make(1);
  for (const int particles : {176, 177, 270}) {
    const TrajectoryTrial trial({.shape = {2, 1, 2, 3, 1}, .particles = particles, .segments = 2, .rows = 5});
    EXPECT_TRUE(holds(check_trajectories(*backend, trial))) << particles << " particles";
  }
}

// The CPU tapes such segments in stages.
TEST(CpuTrajectories, GiveTheGradientOfSegmentsLongerThanTheirTape) {
  for (const std::string& set : cpu_instruction_sets()) {
    const TrajectoryTrial trial({.shape = {1, 1, 1, 1, 0}, .particles = 1, .segments = 2, .rows = 40'000});
    EXPECT_TRUE(holds(check_trajectories(*make_cpu_trajectories(1, set), trial))) << set;
  }
}

// The CPU skips the states whose weights are 0 in every particle.
TEST_P(OnEachTrajectoryBackend, AgreesWhereStatesActInPairs) {
  TrajectoryTrial trial({.shape = {11, 2, 2, 3, 0}, .particles = 19, .segments = 5, .rows = 8});
  const StateSpace& shape = trial.shape;
  for (int k = 0; k < 19; ++k) {
    for (int row = 0; row <= shape.states; ++row) {
      for (int state = 0; state < shape.states; ++state) {
        // The first output sees no state, and the last particle alone has one weight more.
        const bool stays =
            (row < shape.states && row / 2 == state / 2) || (k == 18 && row == 4 && state == 9);
        if (!stays)
          trial.particles[k * shape.weights() + shape.readout() + row * shape.terms() + 1 + state] = 0;
      }
    }
  }
  EXPECT_TRUE(holds(check_trajectories(*GetParam().make(1), trial)));
}

TEST_P(OnEachTrajectoryBackend, AgreesOnTheMostColumns) {
  const auto backend = GetParam().make(1);
  for (const StateSpace& shape : {StateSpace{1, 300, 1, 0, 0}, {1, 1, 200, 0, 0}}) {
    const TrajectoryTrial trial({.shape = shape, .particles = 10, .segments = 2, .rows = 3, .warm_up = 1});
    EXPECT_TRUE(holds(check_trajectories(*backend, trial))) << shape.inputs << " inputs";
  }
}

TEST_F(OnGpu, ATeamsMembersGetTheBitsThatEachGetsAlone) {
  // Each member begins with another kind of call, and makes another number of them.
  const auto results_of = [](int member, TrajectoryBackend& backend) {
    const TrajectoryTrial trial({.shape = {1 + member, 1, 2, 30 * (member % 2), member % 2},
                                 .particles = 3 + 20 * member,
                                 .segments = 5 - member,
                                 .rows = 4 + 3 * member});
    const std::size_t count = trial.simulation().count(), cells = 2 * scored_rows(trial.segments);
    backend.write_rows(trial.rows);
    std::vector<double> errors(2 * count), gram(count * count);
    std::vector<float> outputs(cells), spread(cells);
    std::vector<double> gradient(trial.shape.weights());
    detail::Simulation first = trial.simulation();
    first.particles = first.particles.first(gradient.size());
    for (int call = member; call < 4 + member + member % 2; ++call) {
      if (call % 4 == 0) backend.squared_errors(trial.simulation(), errors);
      if (call % 4 == 1) backend.gram(trial.simulation(), trial.output_weights, gram);
      if (call % 4 == 2) backend.trace(trial.simulation(), outputs, spread);
      if (call % 4 == 3) backend.gradient(first, trial.output_weights, gradient);
    }
    return std::tuple{errors, gram, outputs, spread, gradient};
  };
  constexpr int kMembers = 4;
  std::vector<decltype(results_of(0, std::declval<TrajectoryBackend&>()))> together(kMembers);
  std::vector<std::jthread> threads;
  for (auto& own : make_cuda_teams({}, 2)(kMembers)) {
    threads.emplace_back([&, member = static_cast<int>(threads.size()), backend = std::move(own)] {
      together[member] = results_of(member, *backend);
    });
  }
  threads.clear();
  for (int member = 0; member < kMembers; ++member)
    EXPECT_TRUE(together[member] == results_of(member, *make_cuda_trajectories({}))) << member;
}

TEST(CpuTrajectories, HaveTheSameBitsOnAnyNumberOfThreads) {
  const TrajectoryTrial trial({.particles = 5, .segments = 91, .rows = 400});
  const auto gram_on = [&](int threads) {
    const auto backend = make_cpu_trajectories(threads);
    backend->write_rows(trial.rows);
    std::vector<double> gram(25);
    backend->gram(trial.simulation(), trial.output_weights, gram);
    detail::Simulation first = trial.simulation();
    first.particles = first.particles.first(trial.shape.weights());
    std::vector<double> gradient(trial.shape.weights());
    const double loss = backend->gradient(first, trial.output_weights, gradient);
    return std::tuple{gram, gradient, loss};
  };
  EXPECT_EQ(gram_on(1), gram_on(2));
  EXPECT_EQ(gram_on(1), gram_on(5));
  EXPECT_TRUE(holds(check_trajectories(*make_cpu_trajectories(3), trial)));
}

INSTANTIATE_TEST_SUITE_P(, OnEachTrajectoryBackend, ::testing::ValuesIn(trajectory_subjects()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace credence::test
