#pragma once

#include <credence/agent.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "host/act/agent_file.hpp"

// What tells one kind of agent from another. Episodes, environments, the history and the file are written
// once, above it, in host/act/course.hpp. All arguments have been checked.
namespace credence::detail {

/// A step, with what is known of it.
struct AgentStep {
  Transition transition;
  bool terminated = false;
  std::optional<std::uint32_t> before;  ///< the step that led to this one, counted from the agent's first
  bool knows_reward = true, knows_end = true;
  enum class Source { environment, log, practice } source = Source::environment;
};

/// Which episode an actor plays. Its randomness follows from this and from the seed.
struct Role {
  bool explores = true;
  std::uint32_t episode = 0;
  std::uint32_t copy = 0;  ///< of the environment
};

struct Moment {
  std::uint32_t count = 0;  ///< keys the noise, and rises by one from step to step
  std::size_t step = 0;     ///< of the episode, from 0
};

/// Acts for one episode, and changes nothing in its method, which must outlive it.
class Actor {
 public:
  virtual ~Actor() = default;
  virtual std::vector<double> act(std::span<const double> obs, Moment now) = 0;
  /// Is told what was done.
  virtual void follow(std::span<const double> /*obs*/, std::span<const double> /*action*/) {}
};

class Method {
 public:
  virtual ~Method() = default;

  virtual std::unique_ptr<Actor> actor(const Role& role) = 0;
  /// Stores nothing if it throws.
  virtual void observe(const AgentStep& step) = 0;
  /// Does one piece of the learning that is due, and returns false if there was none. What a piece does
  /// depends on the steps and the earlier pieces alone, so an agent can be saved between any two.
  virtual bool learn_piece() = 0;
  [[nodiscard]] virtual bool learns_within_episodes() const = 0;
  /// Whether it can learn anything from a step without a reward.
  [[nodiscard]] virtual bool takes_unrewarded() const { return false; }
  /// Whether it can learn from steps whose episodes are interleaved.
  [[nodiscard]] virtual bool takes_copies() const { return true; }

  [[nodiscard]] virtual Policy policy() const = 0;
  [[nodiscard]] virtual std::vector<ModelCheck> checks() const { return {}; }
  /// The user's functions for the reward and the task's end, among the planner's options.
  [[nodiscard]] virtual PlannerOptions functions() const { return {}; }

  virtual void file(AgentFile& file) = 0;
};

}  // namespace credence::detail
