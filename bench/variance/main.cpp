// The estimator ladder: the variance of each estimator's gradient, on a trained network and fixed batches.
#include <credence/credence.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#include "bench/support/program.hpp"
#include "host/base/options/names.hpp"
#include "host/learn/fit/training.hpp"
#include "kernels/common/random.hpp"

namespace credence::bench {

namespace {

/// Random torques on the pendulum that Gymnasium defines, which has 4 inputs and, with the reward, 4 outputs.
ReplayBuffer random_swings() {
  const auto pendulum = make_pendulum();
  detail::Random random({1, detail::Purpose::simulation});
  ReplayBuffer data(Columns::transitions(3, 1, true));
  for (int episode = 0; episode < 25; ++episode) {
    for (Outcome now{pendulum->reset(episode)}; !now.truncated;) {
      const std::array torque{random.uniform(-2, 2)};
      const Outcome next = pendulum->step(torque);
      data.append({now.obs, torque, next.obs, next.reward});
      now = next;
    }
    data.end_episode();
  }
  return data;
}

/// Of one particle's gradient by μ/σ, averaged over the weights: N times that of an estimate from N
/// particles.
double particle_variance(detail::Training& training, Estimator estimator, int particles, int repeats,
                         int batch_number) {
  const detail::Checkpoint& checkpoint = training.checkpoint();
  const detail::Group& group = checkpoint.posterior.groups[detail::kNetworks];
  detail::GroupTrainer& networks = training.networks();
  detail::GroupTraining probe = checkpoint.training[detail::kNetworks];
  probe.step += batch_number;
  const detail::Batch batch =
      networks.draw_batch(group, probe, {checkpoint.run, {}, training.sample(), 0, 1});
  std::vector<double> sums(group.q.mean.size()), squares(sums.size());
  detail::Trainer trainer(group.network);
  for (int repeat = 0; repeat < repeats; ++repeat, ++probe.step) {
    const detail::Gradient gradient = trainer.estimate(
        networks.backend(), group.q, probe, batch, {estimator, particles, 1, 0, networks.entropy_weight()});
    for (std::size_t k = 0; k < sums.size(); ++k) {
      const double whitened = gradient.mean[k] * std::exp(group.q.log_sd[k]);
      sums[k] += whitened;
      squares[k] += whitened * whitened;
    }
  }
  double variance = 0;
  for (std::size_t k = 0; k < sums.size(); ++k)
    variance += (squares[k] - sums[k] * sums[k] / repeats) / (repeats - 1);
  return particles * variance / static_cast<double>(sums.size());
}

void print_ladder(const Flags& flags, int steps) {
  FitOptions options{.model = {.hidden = {},
                               .activation = Activation::relu,
                               .likelihood = Likelihood::gaussian,
                               .noise = Noise::constant},
                     .training = {.steps = steps, .family = Family::mean_field, .temperature = 1},
                     .compute = {detail::parse_name<BackendKind>("--backend", flags.text("backend")),
                                 flags.count("threads")}};
  for (const std::string& width : flags.list("hidden")) options.model.hidden.push_back(std::stoi(width));
  const ReplayBuffer data = random_swings();
  const Posterior posterior = fit(data, options);
  detail::Training training(detail::checkpoint_of(posterior), options.compute);
  training.store(data, 0, data.size(), 0);

  fmt::print("hidden {}, {} weights, after {} steps on {} rows\n{:<11} {:>15} {:>20}  {}\n",
             flags.text("hidden"), posterior.summary().weights, steps, data.size(), "estimator",
             "median variance", "median plain / this", "its range over the batches");
  std::vector<double> plain;
  for (const auto estimator : {Estimator::plain, Estimator::baseline, Estimator::antithetic,
                               Estimator::per_unit, Estimator::tangent, Estimator::pathwise}) {
    std::vector<double> variances(flags.count("batches")), ratios(variances.size());
    for (int b = 0; b < std::ssize(variances); ++b) {
      variances[b] =
          particle_variance(training, estimator, flags.count("particles"), flags.count("repeats"), b);
    }
    if (estimator == Estimator::plain) plain = variances;
    std::ranges::transform(plain, variances, ratios.begin(), std::divides());
    std::ranges::sort(variances);
    std::ranges::sort(ratios);
    fmt::print("{:<11} {:>15.3g} {:>20.0f}  {:.0f} to {:.0f}\n", detail::name_of(estimator),
               variances[variances.size() / 2], ratios[ratios.size() / 2], ratios.front(), ratios.back());
  }
}

int run(const Flags& flags) {
  detail::require_range("--batches", flags.count("batches"), 1, 10000);
  for (const std::string& steps : flags.list("steps")) print_ladder(flags, std::stoi(steps));
  return 0;
}

}  // namespace

}  // namespace credence::bench

int main(int argc, char** argv) {
  return credence::bench::run_program(argc, argv,
                                      {{"hidden", "32,32"},
                                       {"steps", "3000,10000"},
                                       {"batches", "15"},
                                       {"particles", "32"},
                                       {"repeats", "200"},
                                       {"backend", "auto"},
                                       {"threads", "0"}},
                                      credence::bench::run);
}
