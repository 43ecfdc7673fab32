#include <credence/agent.hpp>

#include "python/module/arrays.hpp"
#include "python/module/interpreter.hpp"
#include "python/module/keywords.hpp"
#include "python/module/module.hpp"
#include "python/module/planner.hpp"

namespace credence::python {

using namespace nb::literals;

namespace {

/// The agent checks the size and the values, and says in which episode and step they were wrong.
std::vector<double> to_observation(nb::handle obs) {
  const Array array("obs", obs, /*must_be_finite=*/false);
  return {array.values().begin(), array.values().end()};
}

/// `reset` and `step` are called without the GIL.
class Gymnasium final : public Environment {
 public:
  explicit Gymnasium(nb::handle env)
      : adapter_(nb::module_::import_("credence._gymnasium").attr("Adapter")(env)),
        spaces_{nb::cast<int>(adapter_.attr("obs_dim")),
                {nb::cast<std::vector<double>>(adapter_.attr("low")),
                 nb::cast<std::vector<double>>(adapter_.attr("high")),
                 nb::cast<int>(adapter_.attr("choices"))}} {}

  [[nodiscard]] Spaces spaces() const override { return spaces_; }

  std::vector<double> reset(std::uint64_t seed) override {
    const WithGil gil;
    return to_observation(call_python(adapter_.attr("reset"), nb::make_tuple(seed)));
  }

  Outcome step(std::span<const double> action) override {
    const WithGil gil;
    const nb::object outcome = call_python(adapter_.attr("step"), nb::make_tuple(to_numpy(action)));
    return {to_observation(outcome[0]), nb::cast<double>(outcome[1]), nb::cast<bool>(outcome[2]),
            nb::cast<bool>(outcome[3])};
  }

  [[nodiscard]] nb::object to_action(std::span<const double> action) const {
    return adapter_.attr("to_action")(to_numpy(action));
  }

  [[nodiscard]] nb::object& reference() { return adapter_; }

 private:
  nb::object adapter_;
  Spaces spaces_;
};

void take_settings(Keywords& keywords, ModelAgentOptions& options) {
  keywords.take_table(options.model);
  keywords.take_table(options.training);
  take_planner(keywords, options.planner);
  keywords.take("draws", options.draws);
  keywords.take("random_steps", options.random_steps);
}

void take_settings(Keywords& keywords, ValueAgentOptions& options) {
  keywords.take("hidden", options.hidden);
  keywords.take("discount", options.discount);
  keywords.take("value_scale", options.value_scale);
  keywords.take("noise_scale", options.noise_scale);
  keywords.take("components", options.components);
  keywords.take("particles", options.particles);
  keywords.take("batch", options.batch);
  keywords.take("learning_rate", options.learning_rate);
  keywords.take("steps_per_row", options.steps_per_row);
  keywords.take("epsilon", options.epsilon);
}

/// An agent with its environment.
template <typename SomeAgent, typename Options>
class GymnasiumAgent {
 public:
  GymnasiumAgent(nb::handle env, const nb::kwargs& given) : environment_(env) {
    Keywords keywords(given);
    Options options;
    take_settings(keywords, options);
    keywords.take("seed", options.seed);
    keywords.take(options.compute);
    keywords.finish();
    callbacks_ = keywords.callbacks();
    reset_seed_ = options.seed;
    agent_.emplace(environment_.spaces(), options);
  }

  std::vector<double> run(int episodes, bool progress) {
    console::ProgressLine line = make_progress_line(progress);
    const auto show = [&](const Episode& episode) {
      line.update(episode, episodes);
      return true;
    };
    return use(
        [&](Agent& agent) { return run_episodes(environment_, agent, episodes, reset_seed_++, show); });
  }

  void begin_episode() {
    use([](Agent& agent) { agent.begin_episode(); });
  }

  nb::object act(nb::handle obs) {
    const std::vector<double> values = to_observation(obs);
    return environment_.to_action(use([&](Agent& agent) { return agent.act(values); }));
  }

  template <typename Work>
  auto use(Work work) {
    const InUse in_use(in_use_);
    return without_gil([&] { return work(*agent_); });
  }

  [[nodiscard]] std::size_t choices() const { return environment_.spaces().action.choices; }

  void for_each_reference(const auto& visit) {
    visit(environment_.reference());
    for (const Callback& callback : callbacks_) visit(callback.reference());
  }

 private:
  Gymnasium environment_;
  std::vector<Callback> callbacks_;
  std::optional<SomeAgent> agent_;
  std::uint64_t reset_seed_ = 0;  // each run meets new starts
  bool in_use_ = false;
};

template <typename Bound>
nb::class_<Bound> bind_agent(nb::module_& module, const char* name, const char* doc) {
  const auto construct = [](Bound* self, nb::handle env, const nb::kwargs& options) {
    new (self) Bound(env, options);
  };
  return nb::class_<Bound>(module, name, doc, collected<Bound>(), nb::is_weak_referenceable())
      .def("__init__", construct, "env"_a, "options"_a)
      .def("run", &Bound::run, "episodes"_a, nb::kw_only(), "progress"_a = true,
           "Acts in the environment, and learns after each episode. Gives the return of each.")
      .def("begin_episode", &Bound::begin_episode, "Draws from the posterior what act will act on.")
      .def("act", &Bound::act, "obs"_a, "An action of the environment's space. Nothing is learned from it.");
}

}  // namespace

void bind_agents(nb::module_& module) {
  using Planning = GymnasiumAgent<ModelAgent, ModelAgentOptions>;
  const auto posterior = [](Planning& self) {
    return self.use([](ModelAgent& agent) { return agent.posterior(); });
  };
  bind_agent<Planning>(module, "ModelAgent",
                       "For Box actions: learns the dynamics and the reward, and plans in draws from them.")
      .def_prop_ro("posterior", posterior, "None until it has learned.");

  using Valuing = GymnasiumAgent<ValueAgent, ValueAgentOptions>;
  const auto values = [](Valuing& self, nb::handle obs) {
    const std::vector<double> at = to_observation(obs);
    const std::vector<double> q = self.use([&](ValueAgent& agent) { return agent.values(at); });
    return to_numpy(q, {q.size() / self.choices(), self.choices()});
  };
  bind_agent<Valuing>(
      module, "ValueAgent",
      "For Discrete actions: learns a posterior over Q-functions, and acts by Thompson sampling.")
      .def("values", values, "obs"_a, "Q at each component's mean: components × choices.");
}

}  // namespace credence::python
