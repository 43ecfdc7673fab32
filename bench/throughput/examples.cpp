#include "bench/throughput/examples.hpp"

#include "bench/throughput/cases.hpp"
#include "host/base/file/archive.hpp"
#include "host/base/file/whole_file.hpp"
#include "host/compute/select.hpp"
#include "kernels/common/random.hpp"

namespace credence::bench {
namespace {

/// pairs × weights
std::vector<float> pair_noise(const detail::Particles& particles) {
  std::vector<float> noise;
  for (int pair = 0; pair < particles.count / 2; ++pair) {
    detail::Random random(particles.key, 0, pair);
    for (std::size_t k = 0; k < particles.mean.size(); ++k)
      noise.push_back(static_cast<float>(random.normal()));
  }
  return noise;
}

void add_example(detail::Archive& archive, const std::string& name, detail::TrialShape shape,
                 const Compute& compute) {
  shape.particles = 8;
  const detail::Trial trial(shape);
  const detail::Particles particles = trial.particles(true);
  const auto backend = detail::make_backend(trial.setup.network, {}, compute);
  backend->write_rows(0, trial.inputs, trial.targets);
  std::vector<double> w(shape.particles), mean_w(1);
  std::vector<float> by_mean(trial.mean.size()), by_log_sd(trial.mean.size());
  backend->log_likelihood(particles, trial.batch(1), w);
  backend->gradient(Estimator::per_unit, particles, trial.batch(1), {}, {by_mean, by_log_sd, mean_w});

  const auto add = [&](const char* part, const auto& values) {
    archive.tensors[name + "/" + part] = {{values.size()}, values};
  };
  add("mean", trial.mean);
  add("sd", trial.sd);
  add("noise", pair_noise(particles));
  add("inputs", trial.inputs);
  add("targets", trial.targets);
  add("rows", std::vector<double>(trial.rows.begin(), trial.rows.end()));
  add("w", w);
  add("by_mean", by_mean);
  add("by_log_sd", by_log_sd);
}

}  // namespace

void write_examples(const std::filesystem::path& path, const Compute& compute) {
  detail::Archive archive;
  for (const char letter : {'S', 'M', 'L'})
    add_example(archive, std::string("forward/") + letter, benchmark_shape(letter), compute);
  for (const char letter : {'S', 'M'})
    add_example(archive, std::string("step/per-unit/") + letter, step_shape(letter), compute);
  detail::write_file(path, detail::encode_archive(archive));
}

}  // namespace credence::bench
