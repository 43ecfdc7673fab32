// The calls of a TrainableAgent that step an environment. An environment's own exceptions pass through; only
// what it returns is checked.
#include <credence/agent.hpp>
#include <credence/model_env.hpp>

#include <cmath>

#include "host/act/course.hpp"
#include "host/act/spaces.hpp"
#include "host/act/task_rules.hpp"
#include "kernels/common/random.hpp"

namespace credence {

namespace detail {
namespace {

/// Streams of Purpose::environment, beside those of `run_episodes` and the built-in tasks.
enum ResetStream : std::uint32_t { kTrainingResets = 2, kEvaluationResets };

std::uint32_t next_reset_seed(Course& course) {
  return Random({course.seed, Purpose::environment, kTrainingResets}, 0, course.resets++).bits();
}

const std::shared_ptr<const char>& token_of(const Identity& environment) { return environment.token(); }

double mark_of(std::span<const double> obs) {
  double mark = 0;
  for (std::size_t j = 0; j < obs.size(); ++j) mark += obs[j] * std::sqrt(2.0 + static_cast<double>(j));
  return mark;
}

std::size_t open_number(const Course& course) { return course.history.episodes.size() + 1; }

/// Plays the open episode again, up to the first observation that is not as it was. The actor sees it too,
/// since a planner remembers its last plan.
bool retrace_episode(Course& course, Environment& environment) {
  OpenEpisode& episode = course.single;
  const Retrace& retrace = course.retrace;
  const std::size_t width = course.columns.action.size();
  std::vector<double> obs = environment.reset(retrace.reset_seed);
  episode.actor.reset();
  for (std::size_t step = 0; step < episode.steps; ++step) {
    if (obs.size() != course.columns.obs.size() || mark_of(obs) != retrace.marks[step]) return false;
    const auto action = std::span(retrace.actions).subspan(step * width, width);
    course.act(episode, obs, 0);
    episode.actor->follow(obs, action);
    Outcome outcome = environment.step(action);
    if (outcome.terminated || outcome.truncated) return false;
    obs = std::move(outcome.obs);
  }
  return obs == episode.obs;
}

void step_single(Course& course, Environment& environment) {
  OpenEpisode& episode = course.single;
  if (!episode.is_open) {
    const std::uint32_t seed = next_reset_seed(course);
    const std::vector<double> start = environment.reset(seed);
    check_returned(course.columns, open_number(course), 0, start);
    course.open(episode, 0);
    episode.obs = start;
    course.retrace = {seed, {}, {mark_of(start)}};
  }
  const std::vector<double> obs = episode.obs, action = course.act(episode, obs, course.history.steps);
  const Outcome outcome = environment.step(action);
  check_returned(course.columns, open_number(course), episode.steps + 1, outcome.obs, outcome.reward);
  course.take(episode, {{obs, action, outcome.obs, outcome.reward}, outcome.terminated}, outcome.truncated);
  course.retrace.actions.insert(course.retrace.actions.end(), action.begin(), action.end());
  course.retrace.marks.push_back(mark_of(outcome.obs));
}

void close_copies(Course& course) {
  for (OpenEpisode& copy : course.copies) course.close(copy);
  course.copies.clear();
  course.spare_steps = 0;
}

void train_single(Course& course, Environment& environment, Watcher& watcher) {
  check_same_spaces(environment.spaces(), course.spaces);
  close_copies(course);
  while (watcher.learn() && !watcher.is_finished()) {
    try {
      const bool has_moved =
          std::exchange(course.environment, token_of(environment)) != token_of(environment);
      if (has_moved && course.single.is_open && !retrace_episode(course, environment)) {
        course.close(course.single);
        continue;
      }
      step_single(course, environment);
    } catch (...) {
      course.close(course.single);
      throw;
    }
    if (!watcher.tell()) return;
  }
}

/// `kind` says what is known of the steps. Every sound copy's step is stored before a faulty one is named.
void step_copies(Course& course, VectorEnvironment& environment, std::vector<OpenEpisode>& copies,
                 AgentStep kind) {
  const std::size_t observed = course.columns.obs.size(), width = course.columns.action.size();
  const auto start = [&](std::size_t copy, std::span<const double> obs) {
    check_returned(course.columns, open_number(course), 0, obs);
    course.open(copies[copy], copy);
    copies[copy].obs.assign(obs.begin(), obs.end());
  };
  if (copies.empty()) {
    const std::vector<double> obs = environment.reset(next_reset_seed(course));
    copies.resize(environment.size());
    require(obs.size() == copies.size() * observed,
            "the environment's reset gave {} values, for {} copies of {} observations", obs.size(),
            copies.size(), observed);
    for (std::size_t copy = 0; copy < copies.size(); ++copy)
      start(copy, std::span(obs).subspan(copy * observed, observed));
  }
  std::vector<double> actions;
  for (OpenEpisode& copy : copies) {
    const std::vector<double> action = copy.is_open
                                           ? course.act(copy, copy.obs, course.stored / copies.size())
                                       : course.spaces.action.choices > 0 ? std::vector{0.0}
                                                                          : course.spaces.action.low;
    actions.insert(actions.end(), action.begin(), action.end());
  }
  const std::vector<CopyOutcome> outcomes = environment.step(actions);
  require(outcomes.size() == copies.size(), "the environment's step gave {} outcomes, for {} copies",
          outcomes.size(), copies.size());
  std::optional<InputError> fault;
  for (std::size_t copy = 0; copy < copies.size(); ++copy) try {
      if (const std::optional<Outcome>& outcome = outcomes[copy].outcome) {
        require(copies[copy].is_open, "the environment stepped on after its episode had ended");
        check_returned(course.columns, open_number(course), copies[copy].steps + 1, outcome->obs,
                       outcome->reward);
        const std::vector<double> obs = copies[copy].obs;
        kind.transition = {obs, std::span(actions).subspan(copy * width, width), outcome->obs,
                           outcome->reward};
        kind.terminated = outcome->terminated;
        course.take(copies[copy], kind, outcome->truncated);
      }
      if (!outcomes[copy].start.empty()) start(copy, outcomes[copy].start);
    } catch (const InputError& error) {
      if (!fault) fault.emplace(fmt::format("copy {}, {}", copy, error.what()));
    }
  if (fault) throw InputError(*fault);
}

}  // namespace
}  // namespace detail

const History& TrainableAgent::train(Environment& environment, std::size_t steps,
                                     const TrainOptions& options) {
  const History& past = course_->history;
  detail::Watcher watcher(*course_, options, "step", steps,
                          [&, first = past.steps] { return past.steps - first; });
  detail::train_single(*course_, environment, watcher);
  return history();
}

std::vector<double> TrainableAgent::run(Environment& environment, int episodes, const TrainOptions& options) {
  detail::require(episodes >= 1, "episodes is {}; it must be at least 1", episodes);
  const std::vector<Episode>& ended = course_->history.episodes;
  const std::size_t first = ended.size();
  detail::Watcher watcher(*course_, options, "episode", episodes, [&] { return ended.size() - first; });
  detail::train_single(*course_, environment, watcher);
  std::vector<double> returns;
  for (const Episode& episode : std::span(ended).subspan(first)) returns.push_back(episode.total_reward);
  return returns;
}

const History& TrainableAgent::train(VectorEnvironment& environment, std::size_t steps,
                                     const TrainOptions& options) {
  detail::Course& self = *course_;
  detail::check_same_spaces(environment.spaces(), self.spaces);
  detail::require(environment.size() >= 1, "the environment has no copies");
  detail::require(environment.size() == 1 || self.method->takes_copies(),
                  "a model with history needs the steps of each episode in a row: use a single environment");
  self.close(self.single);
  if (std::exchange(self.environment, detail::token_of(environment)) != detail::token_of(environment))
    detail::close_copies(self);
  const auto done = [&, first = self.history.steps - std::exchange(self.spare_steps, 0)] {
    return self.history.steps - first;
  };
  detail::Watcher watcher(self, options, "step", steps, done);
  while (watcher.learn() && !watcher.is_finished()) {
    try {
      detail::step_copies(self, environment, self.copies, {});
    } catch (...) {
      detail::close_copies(self);
      throw;
    }
    if (!watcher.tell()) break;
  }
  self.spare_steps = done() - std::min(done(), steps);
  return history();
}

void TrainableAgent::practise(const Model& model, std::span<const double> starts, std::size_t steps,
                              const TrainOptions& options) {
  detail::Course& self = *course_;
  const Compute compute = std::visit([](const auto& own) { return own.compute; }, self.options);
  ModelEnvOptions imagined{.action_space = self.spaces.action, .compute = compute};
  detail::copy_rules(self.method->functions(), imagined);
  const detail::AgentStep kind{
      .knows_reward = detail::has_reward(imagined) || !model.columns().reward.empty(),
      .knows_end = detail::has_end(imagined),
      .source = detail::AgentStep::Source::practice};
  detail::require(kind.knows_reward || self.method->takes_unrewarded(),
                  "the model has no reward, and this agent cannot learn without one");
  if (!kind.knows_reward) imagined.reward = [](const Transition& /*step*/) { return 0.0; };
  ModelEnv environment(model, starts, imagined);
  detail::check_same_spaces(environment.spaces(), self.spaces);
  std::vector<detail::OpenEpisode> copies;
  detail::Watcher watcher(self, options, "practice", steps,
                          [&, first = self.stored] { return self.stored - first; });
  while (watcher.learn() && !watcher.is_finished()) {
    detail::step_copies(self, environment, copies, kind);
    if (!watcher.tell()) break;
  }
}

std::vector<double> TrainableAgent::evaluate(Environment& environment, int episodes, std::uint64_t seed) {
  detail::Course& self = *course_;
  detail::require(episodes >= 1, "episodes is {}; it must be at least 1", episodes);
  detail::check_same_spaces(environment.spaces(), self.spaces);
  if (self.environment == detail::token_of(environment)) forget_environment();
  detail::Random seeds({seed, detail::Purpose::environment, detail::kEvaluationResets});
  std::vector<double> returns(episodes);
  for (std::uint32_t episode = 0; episode < returns.size(); ++episode) {
    const std::unique_ptr<detail::Actor> actor = self.method->actor({.explores = false, .episode = episode});
    Outcome outcome{environment.reset(seeds.bits())};
    for (std::uint32_t step = 0;; ++step) {
      detail::check_returned(self.columns, episode + 1, step, outcome.obs, outcome.reward);
      returns[episode] += outcome.reward;
      if (outcome.terminated || outcome.truncated) break;
      const std::vector<double> action = actor->act(outcome.obs, {step, step});
      actor->follow(outcome.obs, action);
      outcome = environment.step(action);
    }
  }
  return returns;
}

}  // namespace credence
