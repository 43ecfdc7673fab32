#include <credence/credence.hpp>

#include <array>
#include <cmath>

#include "host/base/file/whole_file.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace credence {
namespace {

const Compute kOneThread{BackendKind::cpu, 1};

/// x runs from 1 to 3, so slope and bias correlate at about −0.96.
ReplayBuffer line_data() {
  ReplayBuffer data(Columns::regression(1, 1));
  for (int i = 0; i <= 40; ++i) data.append(std::array{1 + i / 20.0}, std::array{0.5 + i / 40.0});
  return data;
}

TEST(NetworkFlow, LearnsTheCorrelationThatMeanFieldMisses) {
  const ReplayBuffer data = line_data();
  // The exact posterior precision of (slope, bias), with noise 0.5 and a prior of N(0, 1).
  double xx = 1, x1 = 0, ones = 1;
  for (std::size_t i = 0; i < data.size(); ++i) {
    xx += 4 * std::pow(data[i].action[0], 2), x1 += 4 * data[i].action[0], ones += 4;
  }
  const auto exact_sd = [&](double x) {
    return std::sqrt((ones * x * x - 2 * x1 * x + xx) / (xx * ones - x1 * x1));
  };
  const auto model_sd = [&](Family family) {
    const FitOptions options{.model = {.hidden = {}, .noise_scale = 0.5, .standardize = false},
                             .training = {.steps = 1500, .family = family, .prior_sd = 1, .temperature = 1},
                             .compute = kOneThread};
    return fit(data, options).predict({.action = std::array{0.0, 2.0}}, {4000, 0, kOneThread}).model_sd;
  };
  const std::vector<double> flow = model_sd(Family::flow);
  EXPECT_NEAR(flow[0] / exact_sd(0), 1, 0.06);
  EXPECT_NEAR(flow[1] / exact_sd(2), 1, 0.06);
  EXPECT_LT(model_sd(Family::mean_field)[0] / exact_sd(0), 0.5);
}

TEST(NetworkFlow, ResumesFromAFileToTheSameBytes) {
  const ReplayBuffer data = line_data();
  const FitOptions options{.model = {.hidden = {4}},
                           .training = {.batch = 16, .steps = 30, .family = Family::flow, .temperature = 1},
                           .compute = kOneThread};
  const test::Scratch scratch;
  const Posterior whole = fit(data, options);
  whole.save(scratch.path("whole"));
  fit(data, options, [](const Progress& progress) {
    return progress.stage != "flow" || progress.step < 11;
  }).save(scratch.path("resumed"));
  const Posterior stopped = Posterior::load(scratch.path("resumed"));
  EXPECT_FALSE(stopped.summary().finished);
  resume(stopped, data, kOneThread).save(scratch.path("resumed"));
  EXPECT_TRUE(detail::read_file(scratch.path("resumed")) == detail::read_file(scratch.path("whole")));

  const auto predict = [](const Posterior& posterior) {
    return posterior.predict({.action = std::array{2.0}}, {.compute = kOneThread}).model_sd;
  };
  EXPECT_EQ(predict(Posterior::load(scratch.path("whole"))), predict(whole));
}

TEST(NetworkFlow, RefusesWhatItCannotFit) {
  EXPECT_REFUSED(fit(line_data(), {.model = {.hidden = {64, 64}}, .training = {.family = Family::flow}}),
                 "at most 1024 weights");
  EXPECT_REFUSED(fit(line_data(), {.model = {.hidden = {4}},
                                   .training = {.family = Family::flow, .prior = Prior::uniform}}),
                 "uniform prior");
}

}  // namespace
}  // namespace credence
