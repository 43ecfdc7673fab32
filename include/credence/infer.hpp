#pragma once

#include <credence/compute.hpp>
#include <credence/options.hpp>
#include <credence/replay_buffer.hpp>
#include <credence/warning.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Posteriors over the parameters of any model that can be evaluated. No derivative is needed.
namespace credence {

class Inference;

namespace detail {
struct InferenceState;
class InferenceRun;
Inference make_inference(std::shared_ptr<const InferenceState> state);
}  // namespace detail

/// One unknown, in the open interval (low, high). Either end may be infinite.
struct Parameter {
  std::string name;
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  std::optional<double> guess;  ///< where the search starts
};

[[nodiscard]] Parameter real(std::string name, std::optional<double> guess = std::nullopt);
[[nodiscard]] Parameter positive(std::string name, std::optional<double> guess = std::nullopt);
[[nodiscard]] Parameter bounded(std::string name, double low, double high,
                                std::optional<double> guess = std::nullopt);

/// What is stated is obeyed; what is left out is chosen.
struct InferOptions {
  std::uint64_t seed = 0;
  /// Default: one Gaussian with a full covariance. A mixture has one for each mode that the starts find, and
  /// a flow bends one with coupling layers.
  std::optional<Family> family;
  std::optional<int> starts;             ///< searches from different places; default: more if they disagree
  std::optional<int> particles;          ///< the fewest in a step; a step that is lost in noise takes more
  int draws = 4000;                      ///< in the result
  std::optional<std::size_t> max_steps;  ///< over all starts
  std::optional<std::uint64_t> max_evaluations;  ///< the result's draws included
  int batch = 128;                               ///< |B|, of the per-row form
  double temperature = 1;                        ///< β
  Schedule schedule;                             ///< runs over the first steps of each start
  Compute compute;
};

/// What `infer` found. Values are on the parameters' own scale, and an unknown name is an InputError.
/// Immutable and cheap to copy: any thread may use it at any time.
class Inference {
 public:
  [[nodiscard]] bool converged() const;
  /// Why the run ended, in words.
  [[nodiscard]] const std::string& reason() const;
  /// Empty when nothing is in doubt.
  [[nodiscard]] const std::vector<Warning>& warnings() const;

  [[nodiscard]] double mean(std::string_view name) const;
  [[nodiscard]] double sd(std::string_view name) const;
  [[nodiscard]] double quantile(std::string_view name, double probability) const;
  [[nodiscard]] double correlation(std::string_view first, std::string_view second) const;
  /// Equally weighted, and aligned between parameters: entry i of each belongs to one θ.
  [[nodiscard]] std::vector<double> draws(std::string_view name) const;

  /// E_q[log p − log q], a lower bound on the log of the density's integral.
  [[nodiscard]] double elbo() const;
  /// The tail shape of p/q. Above min(1 − 1/log₁₀ draws, 0.7), q misses part of the posterior.
  [[nodiscard]] double pareto_k() const;
  /// true: importance weights correct the summaries and draws. false: they are those of q.
  [[nodiscard]] bool weighted() const;

  /// Particles evaluated, on all ranks.
  [[nodiscard]] std::uint64_t evaluations() const;
  /// Those whose log-density was not finite.
  [[nodiscard]] std::uint64_t failures() const;
  [[nodiscard]] std::size_t steps() const;
  [[nodiscard]] const std::vector<Parameter>& parameters() const;

 private:
  friend Inference detail::make_inference(std::shared_ptr<const detail::InferenceState> state);
  explicit Inference(std::shared_ptr<const detail::InferenceState> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::InferenceState> state_;
};

/// What a simulator with state or randomness needs to know about one evaluation.
struct Call {
  int worker = 0;          ///< below resolve(compute).threads; no two calls at the same time share one
  std::uint64_t seed = 0;  ///< new for each particle, and the same whatever the threads and ranks
};

/// log p(θ, data) up to a constant, at values in the order and on the scale of the parameters: the library
/// adds the Jacobians. It is called from several threads. A result that is not finite counts as a failure.
using LogDensity = std::function<double(std::span<const double> theta)>;
using SimulatedLogDensity = std::function<double(std::span<const double> theta, const Call& call)>;
using RowLogLikelihood =
    std::function<double(std::span<const double> theta, const Row& row, const Call& call)>;

/// Throws InputError for bad parameters or options, Error if the density fails everywhere, and whatever the
/// callback throws. In a cluster, the other ranks then throw an Error with the same message.
[[nodiscard]] Inference infer(const std::vector<Parameter>& parameters, const LogDensity& log_density,
                              const InferOptions& options = {});
[[nodiscard]] Inference infer(const std::vector<Parameter>& parameters,
                              const SimulatedLogDensity& log_density, const InferOptions& options = {});

/// The per-row form: each particle is scored on a minibatch of `data`. An empty `log_prior` is uniform.
[[nodiscard]] Inference infer(const std::vector<Parameter>& parameters, const ReplayBuffer& data,
                              const RowLogLikelihood& log_likelihood, const LogDensity& log_prior,
                              const InferOptions& options = {});

/// Particles to evaluate, valid until the next `tell`. In a cluster they are this rank's share, which may be
/// empty.
struct Request {
  std::span<const double> theta;         ///< particles × parameters, row-major
  std::span<const std::uint64_t> seeds;  ///< one a particle, as in Call

  [[nodiscard]] std::size_t size() const { return seeds.size(); }
};

/// `infer` with the loop in the caller's hands, and the same result. One thread at a time may use it.
/// It calls a custom schedule and a cluster from a thread of its own, while the caller waits.
///
///     while (!loop.done()) loop.tell(simulate(loop.ask()));
class InferenceLoop {
 public:
  explicit InferenceLoop(const std::vector<Parameter>& parameters, const InferOptions& options = {});
  InferenceLoop(InferenceLoop&& other) noexcept;
  InferenceLoop& operator=(InferenceLoop&& other) noexcept;
  ~InferenceLoop();

  [[nodiscard]] bool done() const;
  /// The same particles until `tell` answers them.
  [[nodiscard]] Request ask() const;
  /// One log-density for each particle asked for.
  void tell(std::span<const double> log_densities);
  /// Once it is done.
  [[nodiscard]] Inference result() const;

 private:
  std::unique_ptr<detail::InferenceRun> run_;
};

}  // namespace credence
