// Runs under mpirun. Each rank compares what the cluster gives with what it gets alone.
#include <credence/credence.hpp>
#include <credence/mpi.hpp>

#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <cstdio>

#include "host/compute/select.hpp"
#include "kernels/common/random.hpp"

namespace credence {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Cluster* world = nullptr;

const std::vector<Parameter> kUnknowns = {real("x"), positive("y")};

double noisy_density(std::span<const double> theta, const Call& call) {
  if (call.seed % 16 == 0) return NAN;
  return -std::pow(theta[0] - theta[1], 2) - theta[1] + 0.1 * detail::Random({call.seed}).normal();
}

Inference infer_on(Cluster* cluster, const SimulatedLogDensity& density) {
  return infer(kUnknowns, density, {.seed = 3, .draws = 500, .compute = {.threads = 1, .cluster = cluster}});
}

TEST(Mpi, KnowsThatItWasLaunched) { EXPECT_TRUE(mpi::launched()); }

TEST(Mpi, InferIsIdenticalAndSharesOutTheParticles) {
  std::array calls{0.0};
  const Inference shared = infer_on(world, [&](std::span<const double> theta, const Call& call) {
    ++calls[0];
    return noisy_density(theta, call);
  });
  const Inference alone = infer_on(nullptr, noisy_density);
  EXPECT_EQ(shared.draws("x"), alone.draws("x"));
  EXPECT_EQ(shared.elbo(), alone.elbo());
  EXPECT_EQ(shared.failures(), alone.failures());
  EXPECT_NEAR(calls[0] * world->size() / alone.evaluations(), 1, 0.05);
  world->sum(calls);
  EXPECT_EQ(calls[0], alone.evaluations());
}

TEST(Mpi, AskAndTellIsIdenticalToo) {
  InferenceLoop loop(kUnknowns, {.seed = 3, .draws = 500, .compute = {.cluster = world}});
  while (!loop.done()) {
    const Request request = loop.ask();
    std::vector<double> values(request.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = noisy_density(request.theta.subspan(2 * i, 2), {0, request.seeds[i]});
    }
    loop.tell(values);
  }
  EXPECT_EQ(loop.result().draws("y"), infer_on(nullptr, noisy_density).draws("y"));
}

TEST(Mpi, AnExceptionOnOneRankReachesEveryRank) {
  const auto density = [](std::span<const double> theta, const Call& call) {
    if (world->rank() == world->size() - 1) throw std::runtime_error("the licence server is down");
    return noisy_density(theta, call);
  };
  EXPECT_THAT([&] { (void)infer_on(world, density); },
              ThrowsMessage<std::runtime_error>(HasSubstr("the licence server is down")));
}

TEST(Mpi, RanksWithDifferentSeedsAreRefused) {
  if (world->size() == 1) GTEST_SKIP() << "one rank cannot disagree";
  const InferOptions options{.seed = static_cast<std::uint64_t>(world->rank()),
                             .compute = {.cluster = world}};
  EXPECT_THAT([&] { (void)infer(kUnknowns, noisy_density, options); },
              ThrowsMessage<Error>(HasSubstr("the same seed")));
}

std::vector<float> normal_floats(detail::Random& random, std::size_t count, double mean, double sd) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(mean + sd * random.normal());
  return values;
}

/// Both gradients, then each component's log-likelihood.
std::vector<double> one_step(Cluster* cluster, Estimator estimator, int size) {
  const detail::Network network = detail::make_network({.inputs = 3, .hidden = std::array{8}, .outputs = 2});
  const auto backend = detail::make_backend(network, {}, {BackendKind::cpu, 1, false, cluster});
  const std::size_t rows = 50, values = 2 * network.weights;
  detail::Random random({1});
  const auto inputs = normal_floats(random, rows * 3, 0, 1), targets = normal_floats(random, rows * 2, 0, 1);
  backend->write_rows(0, inputs, targets);
  std::vector<std::uint32_t> picked(2 * size);
  for (std::uint32_t& row : picked) row = random.below(rows);
  const auto weights = normal_floats(random, 4 * size, 1, 0.1), moved = normal_floats(random, 4 * size, 0, 1);
  const auto mean = normal_floats(random, values, 0, 0.3), sd = normal_floats(random, values, 0.1, 0.01);
  const auto terms = normal_floats(random, values, 0, 0.3);
  const bool sampled = estimator == Estimator::plain || estimator == Estimator::baseline;
  const std::array constants{1.0, -2.0};

  std::vector<float> gradients(2 * values);
  std::array<double, 2> log_likelihood{};
  backend->gradient(estimator, {mean, sd, 2, 8, !sampled, {5}}, {size, picked, weights, moved},
                    sampled ? detail::EntropyTerm{constants, terms, terms} : detail::EntropyTerm{},
                    {std::span(gradients).first(values), std::span(gradients).last(values), log_likelihood});
  std::vector<double> result(gradients.begin(), gradients.end());
  result.insert(result.end(), log_likelihood.begin(), log_likelihood.end());
  return result;
}

TEST(Mpi, AStepOfEveryEstimatorAgreesToRounding) {
  for (const Estimator estimator : {Estimator::plain, Estimator::baseline, Estimator::antithetic,
                                    Estimator::per_unit, Estimator::pathwise}) {
    for (const int size : {1, 37}) {  // one row leaves the other ranks with none
      const std::vector<double> shared = one_step(world, estimator, size),
                                alone = one_step(nullptr, estimator, size);
      double scale = 0;
      for (const double value : alone) scale = std::max(scale, std::abs(value));
      EXPECT_THAT(shared, ::testing::Pointwise(::testing::DoubleNear(1e-5 * scale), alone));
    }
  }
}

TEST(Mpi, AFitEndsWithTheSameBitsOnEveryRank) {
  ReplayBuffer data(Columns::regression(1, 1));
  for (int i = 0; i < 100; ++i) data.append(std::array{i / 50.0}, std::array{std::sin(i / 20.0)});
  const auto predict = [&](Cluster* cluster) {
    const FitOptions options{.model = {.hidden = {4}},
                             .training = {.steps = 10, .family = Family::flow, .temperature = 1},
                             .compute = {BackendKind::cpu, 1, false, cluster}};
    return fit(data, options)
        .predict({.action = std::array{0.5}}, {.compute = {BackendKind::cpu, 1}})
        .mean[0];
  };
  const double mine = predict(world);
  std::array first{world->rank() == 0 ? mine : 0};
  world->sum(first);
  EXPECT_EQ(mine, first[0]);
  EXPECT_NEAR(mine, predict(nullptr), 1e-3);
}

int fail_on_last_rank(Cluster& cluster) {
  if (cluster.rank() == cluster.size() - 1) throw Error("the disk is full");
  std::array value{1.0};
  cluster.sum(value);
  std::puts("went on");
  return 0;
}

}  // namespace
}  // namespace credence

int main(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  if (argc > 1) return credence::mpi::run(credence::fail_on_last_rank);
  return credence::mpi::run([](credence::Cluster& cluster) {
    credence::world = &cluster;
    return RUN_ALL_TESTS();
  });
}
