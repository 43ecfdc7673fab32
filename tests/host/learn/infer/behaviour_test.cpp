#include <array>
#include <atomic>
#include <mutex>
#include <set>

#include "tests/host/learn/infer/targets.hpp"
#include "tests/support/errors.hpp"

namespace credence::test {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

const Chain kTarget{{3, -1}, {0.5, 2}, 0.5};

double skewed(Theta t, const Call& call) {
  return t[0] - std::exp(t[0]) - square(t[1]) + call.seed % 10 * 0.01;
}

TEST(InferFailures, OneInEightIsCountedAndDoesNoHarm) {
  std::atomic<std::uint64_t> calls = 0, failures = 0;
  const Inference fit = infer(reals(2),
                              [&](Theta t) {
                                if (++calls % 8 != 0) return kTarget(t);
                                ++failures;
                                return std::nan("");
                              },
                              {.compute = {.threads = 1}});
  expect_moments(fit, kTarget.mean, kTarget.sd);
  EXPECT_EQ(fit.failures(), failures);
  EXPECT_EQ(fit.evaluations(), calls);
}

TEST(InferFailures, AllFailingIsAnErrorWheneverItBegins) {
  for (const int working : {0, 100, 400, 2000}) {
    std::atomic<int> calls = 0;
    const auto density = [&](Theta t) {
      return calls++ < working ? t[0] - std::exp(t[0]) - square(t[1]) : NAN;
    };
    EXPECT_THAT([&] { (void)infer(reals(2), density); }, ThrowsMessage<Error>(HasSubstr("finite")))
        << working;
  }
}

TEST(InferFailures, AnExceptionReachesTheCaller) {
  std::atomic<int> calls = 0;
  const auto density = [&](Theta t) {
    return ++calls == 50 ? throw std::domain_error("jammed") : kTarget(t);
  };
  EXPECT_THAT([&] { (void)infer(reals(2), density, {.compute = {.threads = 3}}); },
              ThrowsMessage<std::domain_error>(HasSubstr("jammed")));
}

TEST(InferBudget, OneStepIsNotConvergence) {
  const Inference fit = infer(reals(1), Chain{{100}, {1}}, {.max_steps = 1});
  EXPECT_FALSE(fit.converged());
  EXPECT_EQ(fit.steps(), 1);
  EXPECT_THAT(fit.reason(), HasSubstr("max_steps"));
  EXPECT_THAT(fit.warnings(), warns_of("did not converge"));
}

TEST(InferBudget, EvaluationsNeverPassTheLimit) {
  for (const Family family : {Family::mixture, Family::flow}) {
    const Inference fit =
        infer(reals(1), Chain{{1e6}, {1}}, {.family = family, .draws = 100, .max_evaluations = 300});
    EXPECT_LE(fit.evaluations(), 300);
    EXPECT_FALSE(fit.converged());
    EXPECT_THAT(fit.reason(), HasSubstr("max_evaluations"));
  }
}

TEST(InferBudget, AnImproperPosteriorIsNamed) {
  const Inference fit = infer(reals(2), [](Theta t) { return -square(t[0]); });
  EXPECT_FALSE(fit.converged());
  EXPECT_THAT(fit.reason(), HasSubstr("improper"));
}

TEST(InferCalls, OneSeedGivesOneResultOnAnyThreads) {
  const auto draws = [](std::uint64_t seed, int threads) {
    return infer(reals(2), skewed, {.seed = seed, .draws = 200, .compute = {.threads = threads}}).draws("0");
  };
  EXPECT_EQ(draws(1, 1), draws(1, 3));
  EXPECT_NE(draws(1, 1), draws(2, 1));
}

TEST(InferCalls, WorkersDoNotOverlapAndSeedsDoNotRepeat) {
  std::array<std::mutex, 3> busy;
  std::array<std::set<std::uint64_t>, 3> seeds;
  const auto density = [&](Theta t, const Call& call) {
    const std::unique_lock lock(busy.at(call.worker), std::try_to_lock);
    EXPECT_TRUE(lock.owns_lock());
    seeds[call.worker].insert(call.seed);
    return kTarget(t);
  };
  const Inference fit = infer(reals(2), density, {.compute = {.threads = 3}});
  seeds[0].merge(seeds[1]), seeds[0].merge(seeds[2]);
  EXPECT_EQ(seeds[0].size(), fit.evaluations());
}

TEST(InferCalls, ValuesStayInsideTheirIntervals) {
  std::atomic<bool> inside = true;
  // Both are improper, so q runs as far towards the ends as it can.
  const auto density = [&](Theta t) {
    if (!(t[0] > 0 && std::isfinite(t[0]) && t[1] > 2 && t[1] < 3)) inside = false;
    return -2 * std::log(3 - t[1]);
  };
  (void)infer({positive("a"), bounded("b", 2, 3)}, density);
  EXPECT_TRUE(inside);
}

TEST(InferenceLoop, GivesTheResultOfTheCallback) {
  const InferOptions options{.seed = 5, .draws = 200, .temperature = 2};
  InferenceLoop loop(reals(2), options);
  EXPECT_REFUSED(loop.result(), "not done");
  EXPECT_REFUSED(loop.tell(std::array{1.0}), "1 log-densities were told for 32 particles");
  while (!loop.done()) {
    const Request request = loop.ask();
    std::vector<double> values(request.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = skewed(request.theta.subspan(2 * i, 2), {0, request.seeds[i]});
    }
    loop.tell(values);
  }
  EXPECT_EQ(loop.result().draws("1"), infer(reals(2), skewed, options).draws("1"));
  EXPECT_REFUSED(loop.ask(), "is done");
}

TEST(InferenceLoop, CanBeLeftHalfWayAndReportsTotalFailure) {
  EXPECT_EQ(InferenceLoop(reals(2), {.particles = 50}).ask().size(), 50);
  InferenceLoop loop(reals(2));
  const auto fail_all = [&] {
    while (!loop.done()) loop.tell(std::vector(loop.ask().size(), -HUGE_VAL));
  };
  EXPECT_THAT(fail_all, ThrowsMessage<Error>(HasSubstr("not finite")));
}

TEST(InferInput, BadArgumentsAreNamed) {
  EXPECT_REFUSED(infer({}, kTarget), "the number of parameters is 0");
  EXPECT_REFUSED(infer(reals(501), kTarget), "from 1 to 500");
  EXPECT_REFUSED(infer({real("a"), real("a")}, kTarget), "two parameters are named 'a'");
  EXPECT_REFUSED(infer({real("")}, kTarget), "has no name");
  EXPECT_REFUSED(infer({bounded("a", 1, 1)}, kTarget), "empty interval");
  EXPECT_REFUSED(infer({bounded("a", NAN, 1)}, kTarget), "empty interval");
  EXPECT_REFUSED(infer({positive("a", -1)}, kTarget), "the guess -1 for 'a'");
  EXPECT_REFUSED(infer(reals(2), LogDensity{}), "is empty");
  EXPECT_REFUSED(infer(reals(2), kTarget, {.particles = 3}), "particles is 3");
  EXPECT_REFUSED(infer(reals(2), kTarget, {.max_evaluations = 1000}), "max_evaluations is 1000");
  EXPECT_REFUSED(infer(reals(2), kTarget, {.temperature = 0}), "temperature");
  EXPECT_REFUSED(infer(reals(2), kTarget, {.compute = {BackendKind::cuda}}), "runs on the CPU");
  const Inference fit = infer(reals(2), kTarget);
  EXPECT_REFUSED(fit.mean("mass"), "no parameter is named 'mass'");
  EXPECT_REFUSED(fit.quantile("0", 1.5), "from 0 to 1");
}

}  // namespace
}  // namespace credence::test
