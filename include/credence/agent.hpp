#pragma once

#include <credence/environment.hpp>
#include <credence/history.hpp>
#include <credence/options.hpp>
#include <credence/planner.hpp>
#include <credence/policy.hpp>
#include <credence/posterior.hpp>
#include <credence/progress.hpp>
#include <credence/replay_buffer.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace credence {

namespace detail {
class Course;
}

/// Acts in episodes and learns between them. `run_episodes` makes these calls, in this order; a program with
/// its own loop makes them itself. One thread at a time may use an agent.
class Agent {
 public:
  virtual ~Agent() = default;
  [[nodiscard]] virtual const Spaces& spaces() const = 0;
  /// Draws from the posterior what this episode will act on.
  virtual void begin_episode() = 0;
  /// The action is valid until the next `act`.
  virtual std::span<const double> act(std::span<const double> obs) = 0;
  /// Stores a step. A time limit is not `terminated`. A wrong size or a value that is not finite throws
  /// InputError and stores nothing.
  virtual void observe(const Transition& transition, bool terminated) = 0;
  /// Follows an episode's last step.
  virtual void end_episode() {}
  /// Does the learning that the steps so far have made due.
  virtual void learn() = 0;
  /// Whether `learn` is best called after every step, and not just after every episode.
  [[nodiscard]] virtual bool learns_within_episodes() const { return false; }
};

/// Returns false to stop.
using EpisodeCallback = std::function<bool(const Episode&)>;

/// Gives the return of each episode; `seed` sets the seeds of the resets. If the environment gives a wrong
/// size or a value that is not finite, InputError names the episode and the step, and the agent keeps all
/// that came before.
std::vector<double> run_episodes(Environment& environment, Agent& agent, int episodes, std::uint64_t seed = 0,
                                 const EpisodeCallback& callback = {});

/// Steps that an agent takes in a model that it starts from.
inline constexpr std::size_t kUsualPractice = 4000;

/// How a call that trains an agent is watched.
struct TrainOptions {
  /// Is told after each step and each piece of learning. Stopped by it, the agent goes on in a later call as
  /// if it had not been.
  ProgressCallback progress;
  std::filesystem::path checkpoint;  ///< the agent is saved there now and then; empty: never
  double checkpoint_seconds = 60;
};

/// What Credence's own agents share. One seed gives one result, however the training is cut into calls, saved
/// or evaluated.
class TrainableAgent : public Agent {
 public:
  TrainableAgent(TrainableAgent&& other) noexcept;
  TrainableAgent& operator=(TrainableAgent&& other) noexcept;
  ~TrainableAgent() override;

  /// Acts and learns for so many more steps. A later call with the same object goes on in the open episode.
  /// With another, the episode's actions are first played again from its reset; if they do not give the same
  /// observations, a new one begins. Faults are as in `run_episodes`, and end the episode.
  const History& train(Environment& environment, std::size_t steps, const TrainOptions& options = {});
  /// The same for copies that step together, each of whose steps counts. Another object is reset, and so is
  /// any after loading: a file does not hold their open episodes.
  const History& train(VectorEnvironment& environment, std::size_t steps, const TrainOptions& options = {});
  /// As `train`, until so many more episodes have ended. Gives their returns.
  std::vector<double> run(Environment& environment, int episodes, const TrainOptions& options = {});
  /// Says that the environment has been used for something else since `train` left it.
  void forget_environment();

  /// The returns of episodes without exploring, whose resets follow from the seed alone.
  std::vector<double> evaluate(Environment& environment, int episodes = 10, std::uint64_t seed = 0);

  /// Takes in logged steps. `terminated` marks the rows that ended the task; without it, nothing is assumed
  /// of an episode's last row, and episodes of different lengths get a warning. A ModelAgent that learns a
  /// policy can also use rows without a reward.
  std::vector<Warning> remember(const ReplayBuffer& data, const std::vector<bool>& terminated = {});
  /// Trains in a ModelEnv of any model, from these rows × observations. Its own steps later take the place of
  /// these.
  void practise(const Model& model, std::span<const double> starts, std::size_t steps = kUsualPractice,
                const TrainOptions& options = {});

  /// Throws InputError for an agent that plans.
  [[nodiscard]] Policy policy() const;
  [[nodiscard]] const History& history();
  void name_environment(std::string name);
  /// All that it needs to go on. Replaces the file in one step. A ModelAgent's file is also that of its
  /// model.
  void save(const std::filesystem::path& path) const;

  [[nodiscard]] const Spaces& spaces() const override;
  /// `act` makes this call itself where no episode is open.
  void begin_episode() override;
  /// It explores.
  std::span<const double> act(std::span<const double> obs) override;
  void observe(const Transition& transition, bool terminated) override;
  /// After this form, an agent that learns between episodes lets `learn` wait until the episode is over.
  void observe(const Transition& transition, bool terminated, bool truncated);
  void end_episode() override;
  void learn() override;
  /// The same, in pieces of about a second, after each of which it may be stopped.
  void learn(const TrainOptions& options);
  [[nodiscard]] bool learns_within_episodes() const override;

 protected:
  explicit TrainableAgent(std::unique_ptr<detail::Course> course);
  [[nodiscard]] detail::Course& course() const { return *course_; }

 private:
  std::unique_ptr<detail::Course> course_;
};

/// How a ModelAgent learns its policy. The defaults are meant for every task.
struct PolicyOptions {
  double discount = 0.995;
  std::vector<int> policy_hidden = {64, 64};
  int imagined_steps = 12;  ///< of each roll-out; even
  double effort = 1;        ///< multiplies the learning that a step makes due
  double curiosity = 1;     ///< multiplies the bonuses for what the posterior is unsure of
  /// The penalty on the draws' disagreement, in ranges of the reward. Default: 0, and 2 offline.
  std::optional<double> pessimism;
};

struct ModelAgentOptions {
  /// The defaults, here: Gaussian noise. For a policy, two layers of 128; for planning, constant noise.
  ModelOptions model;
  /// For a policy, `steps` are those of a round of learning: by default 60 pathwise ones at a rate of 0.02,
  /// with 4 components and a temperature of 0.1. For planning they follow each episode, and three times as
  /// many the first: by default 1,000 at 0.003, with 2 components and 0.03. A forward-only estimator takes
  /// three times as many, of 64 particles and 32 rows.
  TrainingOptions training;
  /// Its functions also serve a policy, and are given no `step.reward`. The reward and the task's end are
  /// learned unless they give them.
  PlannerOptions planner;
  /// Models drawn for each episode of planning. 1 is posterior sampling; with more, plans are scored on their
  /// mean.
  int draws = 1;
  std::size_t random_steps = 20;  ///< it acts at random until it has learned from this many steps
  std::uint64_t seed = 0;
  Compute compute;
  /// Whether it plans each action, and learns no policy. Default: if a setting of the planner or `draws` has
  /// been changed, or the model has history, angles or a quaternion.
  std::optional<bool> plan;
  PolicyOptions policy;
};

/// Learns a posterior over the dynamics, the reward and the task's end, and a policy inside it. It can also
/// plan continuous actions in draws from the posterior. Its columns are those of Columns::transitions.
class ModelAgent final : public TrainableAgent {
 public:
  explicit ModelAgent(const Spaces& spaces, const ModelAgentOptions& options = {});

  /// Updates the policy on the data that it has, with no step in the environment, in whole rounds of 200.
  void train_offline(std::size_t updates, const TrainOptions& options = {});

  [[nodiscard]] const ReplayBuffer& data() const;
  /// Empty until it has learned.
  [[nodiscard]] std::optional<Posterior> posterior() const;

  explicit ModelAgent(std::unique_ptr<detail::Course> course);
};

struct ValueAgentOptions {
  std::vector<int> hidden = {32, 32};  ///< empty: Q is linear in the observation
  double discount = 0.99;
  double value_scale = 10;  ///< the prior's standard deviation of Q at an observation of length 1, roughly
  double noise_scale = 1;   ///< of a TD target about Q, in the reward's units
  int components = 16;      ///< each has its own random prior mean and its own targets
  int particles = 4;        ///< for each component
  int batch = 128;
  double learning_rate = 0.01;
  double steps_per_row = 1;  ///< `learn` takes this many steps of Eq. (6) for each newly observed step
  /// If given, it does not sample: it is greedy in the posterior's mean, but for this share of random
  /// actions.
  std::optional<double> epsilon;
  std::uint64_t seed = 0;
  Compute compute;
};

/// For a discrete action: learns a posterior over Q-functions from a TD likelihood, and is greedy in one draw
/// from it for an episode (Thompson sampling). After 1 / (1 − discount) steps, it takes further and shorter
/// draws. Observations are not standardised.
class ValueAgent final : public TrainableAgent {
 public:
  explicit ValueAgent(const Spaces& spaces, const ValueAgentOptions& options = {});

  /// Q at each component's mean: components × choices, row-major.
  [[nodiscard]] std::vector<double> values(std::span<const double> obs);
  /// |D|: the steps observed.
  [[nodiscard]] std::size_t rows() const;

  explicit ValueAgent(std::unique_ptr<detail::Course> course);
};

/// What an agent's file cannot hold.
struct AgentLoadOptions {
  /// Only its functions are read. An agent that was made with some can act without them, but not plan or
  /// learn.
  PlannerOptions functions;
  Compute compute;
  std::optional<std::uint64_t> seed;  ///< of what it does from now on; default: its own
};

/// A ModelAgent or a ValueAgent. Throws InputError for a file that is missing, altered, cut short, of a newer
/// format or no agent's.
[[nodiscard]] std::unique_ptr<TrainableAgent> load_agent(const std::filesystem::path& path,
                                                         const AgentLoadOptions& options = {});
/// Whether `load_agent` is the reader of this file.
[[nodiscard]] bool holds_agent(const std::filesystem::path& path);

}  // namespace credence
