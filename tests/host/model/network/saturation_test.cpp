#include "host/model/network/saturation.hpp"

#include <algorithm>
#include <array>

#include "kernels/common/random.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"
#include "tests/support/samples.hpp"

namespace credence {
namespace {

detail::Saturation saturation_of(const std::vector<double>& levels) {
  detail::SaturationFinder finder;
  for (std::size_t i = 1; i < levels.size(); ++i)
    finder.include({.obs = {&levels[i - 1], 1}, .next_obs = {&levels[i], 1}});
  return finder.of(0);
}

std::vector<double> sampled(double (*level)(double time)) {
  std::vector<double> levels(1000);
  for (std::size_t i = 0; i < levels.size(); ++i) levels[i] = level(0.05 * static_cast<double>(i));
  return levels;
}

TEST(Saturation, IsFoundOnTheSideThatIsClipped) {
  std::vector<double> levels = sampled([](double t) { return std::max(std::sin(t), -0.9); });
  EXPECT_EQ(saturation_of(levels).low, -0.9);
  EXPECT_FALSE(saturation_of(levels).high);
  levels.push_back(-0.91);
  EXPECT_FALSE(saturation_of(levels).low) << "one row beyond it shows that it is no limit";
}

TEST(Saturation, IsNotAHeldStartAConstantOrACoarseSensor) {
  EXPECT_FALSE(saturation_of(sampled([](double t) { return std::max(t - 10, 0.0); })).low);
  EXPECT_FALSE(saturation_of(sampled([](double) { return 3.0; })).high);
  EXPECT_FALSE(saturation_of(sampled([](double t) { return std::round(20 * std::sin(t)); })).high);
}

TEST(Saturation, StopsARolloutOfASavedModelUnlessSwitchedOff) {
  constexpr double kBrim = 1000002;
  detail::Random random({1, detail::Purpose::simulation});
  ReplayBuffer tank(Columns::transitions(1, 1));
  double level = kBrim - 1;
  for (int row = 0; row < 500; ++row) {
    const double inflow = random.uniform(-0.2, 0.22), next = std::min(level + inflow, kBrim);
    tank.append({std::array{level}, std::array{inflow}, std::array{next}});
    level = next;
  }
  const auto level_after_filling = [&](bool saturate) {
    FitOptions options = test::brief_fit({}, 500);
    options.model.saturate = saturate;
    const test::Scratch scratch;
    fit(tank, options).save(scratch.path("model"));
    const Posterior posterior = Posterior::load(scratch.path("model"));
    EXPECT_EQ(posterior.summary().warnings.size(), saturate ? 1 : 0);
    Trajectories trajectories;
    Draws(posterior, test::kCpuDraws)
        .rollout({.obs = std::array{kBrim - 1}, .actions = std::vector(20, 0.2), .horizon = 20},
                 trajectories);
    return trajectories(0, 0, 19, 0);
  };
  EXPECT_NEAR(level_after_filling(true), kBrim, 1e-5);
  EXPECT_GT(level_after_filling(false), kBrim + 1);
}

}  // namespace
}  // namespace credence
