// What `fit` chooses on held-out rows, and what it says of its choices.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "kernels/common/random.hpp"
#include "tests/support/coverage.hpp"
#include "tests/support/files.hpp"
#include "tests/support/samples.hpp"

namespace credence {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// Noise-free targets, each a sine along its own direction, so that every one needs units of its own.
ReplayBuffer ridges(int rows, std::uint64_t seed) {
  constexpr int kInputs = 6, kTargets = 16;
  detail::Random shape({1, detail::Purpose::start}), random({seed, detail::Purpose::simulation});
  std::array<std::array<double, kInputs>, kTargets> directions{};
  for (auto& direction : directions) std::ranges::generate(direction, [&] { return shape.normal(); });
  ReplayBuffer data(Columns::regression(kInputs, kTargets));
  std::array<double, kInputs> x{};
  std::array<double, kTargets> y{};
  for (int row = 0; row < rows; ++row) {
    std::ranges::generate(x, [&] { return random.uniform(-1, 1); });
    std::ranges::transform(directions, y.begin(), [&](const auto& direction) {
      return std::sin(std::inner_product(x.begin(), x.end(), direction.begin(), 0.0));
    });
    data.append(x, y);
  }
  return data;
}

TEST(Search, WidensOnlyTheOpenLayersAndOnlyForDataThatNeedsIt_Long) {
  FitOptions options{.model = {.hidden = {kChosenWidth}},
                     .training = {.batch = 64, .steps = 900, .components = 1},
                     .compute = test::kOneCpuThread};
  const ReplayBuffer data = ridges(5000, 1);
  const Posterior chosen = fit(data, options);
  EXPECT_GT(chosen.model().hidden.at(0), 32);
  EXPECT_THAT(fit(test::wave(5000, 0.2, 1), options).model().hidden, ElementsAre(32));

  const test::Scratch scratch;
  const Posterior stopped = fit(data, options, [](const Progress& progress) {
    return progress.step != 100 || progress.posterior().model().hidden[0] == 32;
  });
  ASSERT_FALSE(stopped.summary().finished);
  stopped.save(scratch.path("model"));
  EXPECT_TRUE(test::saved(resume(Posterior::load(scratch.path("model")), data, options.compute)) ==
              test::saved(chosen));

  options.model.hidden = {32};
  EXPECT_THAT(fit(data, options).model().hidden, ElementsAre(32));
}

TEST(Search, SaysWhenItEndsAtAnEdge_Long) {
  FitOptions options{
      .model = {.hidden = {32}}, .training = {.batch = 32, .components = 1}, .compute = test::kOneCpuThread};
  EXPECT_THAT(fit(ridges(1000, 1), options).summary().warnings, Contains(HasSubstr("still rising")));
  EXPECT_THAT(fit(test::wave(1000, 0.2, 1), options).summary().warnings, IsEmpty());
  // A stated noise that is far too large makes the rows count for too little at any temperature.
  options.model.noise_scale = 1;
  options.training.steps = 900;
  EXPECT_THAT(fit(ridges(200, 1), options).summary().warnings, Contains(HasSubstr("lowest temperature")));
}

TEST(Search, BandsDoNotCountTheComponentsMisfitTwice_Long) {
  const ReplayBuffer data = ridges(5000, 1), fresh = ridges(500, 2);
  FitOptions options{.model = {.hidden = {32}}, .training = {.steps = 900}, .compute = test::kOneCpuThread};
  const Posterior narrowed = fit(data, options);
  // A row's targets are missed together, so it counts once. The fit checks its bands on 1,024 rows.
  EXPECT_TRUE(test::covers_90(evaluate(narrowed, fresh, test::kCpuDraws).coverage_90, 500, 1024));
  options.training = narrowed.summary().training;
  const double unnarrowed = evaluate(fit(data, options), fresh, test::kCpuDraws).coverage_90;
  EXPECT_TRUE(unnarrowed > 0.9 && !test::covers_90(unnarrowed, 500, 1024)) << unnarrowed;
}

TEST(Advice, TellsHiddenStateFromAPoorFit_Long) {
  const auto warnings = [](bool hides_state) {
    detail::Random random({1, detail::Purpose::simulation});
    ReplayBuffer data(Columns::transitions(1, 0));
    double level = 0, load = 0;
    for (int row = 0; row < 3000; ++row) {
      load = 0.9 * load + 0.05 * random.normal();
      const double push = hides_state ? load : 0.3 * std::cos(0.5 * level) + 0.01 * random.normal();
      const double next = hides_state ? 0.9 * level + push : level + push + 0.4;
      data.append({std::array{level}, {}, std::array{next}});
      level = next;
      if (level < 25) continue;
      level = random.uniform();
      data.end_episode();
    }
    return fit(data, {.model = {.hidden = {}}, .compute = test::kOneCpuThread}).summary().warnings;
  };
  EXPECT_THAT(warnings(true), Contains(HasSubstr("not the whole state: use identify")));
  EXPECT_THAT(warnings(false), Contains(HasSubstr("fits poorly")));
}

}  // namespace
}  // namespace credence
