#include "host/act/course.hpp"

#include "host/act/model_method.hpp"
#include "host/act/spaces.hpp"
#include "host/act/value_method.hpp"

namespace credence::detail {

namespace {

void file_episode(AgentFile& file, const std::string& name, OpenEpisode& episode) {
  file.numbers(name, episode.is_open, episode.role.episode, episode.steps, episode.total_reward,
               episode.last_step);
  file.list(name + ".obs", episode.obs);
}

}  // namespace

Course::Course(const Spaces& agent_spaces, const AgentOptions& agent_options)
    : spaces(agent_spaces), options(agent_options), columns(columns_of(spaces)) {
  seed = std::visit([](const auto& own_options) { return own_options.seed; }, options);
  if (auto* modelling = std::get_if<ModelAgentOptions>(&options)) {
    *modelling = with_agent_defaults(*modelling);
    method =
        *modelling->plan ? make_planning_method(spaces, *modelling) : make_policy_method(spaces, *modelling);
  } else {
    method = std::make_unique<ValueMethod>(spaces, std::get<ValueAgentOptions>(options));
  }
}

void Course::open(OpenEpisode& episode, std::uint32_t copy, std::uint32_t variant) const {
  episode = {.is_open = true, .role = {.episode = episodes + variant, .copy = copy}};
}

std::vector<double> Course::act(OpenEpisode& episode, std::span<const double> obs, std::size_t count) {
  if (!episode.actor) episode.actor = method->actor(episode.role);
  return episode.actor->act(obs, {static_cast<std::uint32_t>(count), episode.steps});
}

void Course::take(OpenEpisode& episode, AgentStep step, bool truncated) {
  const Transition& transition = step.transition;
  if (episode.steps > 0 && std::ranges::equal(episode.obs, transition.obs)) step.before = episode.last_step;
  method->observe(step);
  if (episode.actor) episode.actor->follow(transition.obs, transition.action);
  episode.last_step = stored++;
  ++episode.steps;
  episode.total_reward += transition.reward;
  episode.obs = std::vector(transition.next_obs.begin(), transition.next_obs.end());
  const bool is_own = step.source == AgentStep::Source::environment;
  history.steps += is_own ? 1 : 0;
  must_learn = must_learn || method->learns_within_episodes();
  if (step.terminated || truncated) close(episode, is_own);
}

void Course::close(OpenEpisode& episode, bool in_history) {
  if (episode.steps > 0) {
    ++episodes;
    must_learn = true;
    const int number = static_cast<int>(history.episodes.size()) + 1;
    if (in_history) history.episodes.push_back({number, episode.steps, episode.total_reward, history.steps});
  }
  episode = {};
}

void Course::require_functions() const {
  require(missing_function.empty(),
          "the agent was made with a {} function, which a file cannot hold: give it again when loading",
          missing_function);
}

void Course::file(AgentFile& file) {
  file.numbers("course", history.steps, stored, episodes, resets, must_learn, retrace.reset_seed);
  file.column("episodes.length", history.episodes, &Episode::steps);
  file.column("episodes.return", history.episodes, &Episode::total_reward);
  file.column("episodes.step", history.episodes, &Episode::step);
  for (int number = 0; Episode & episode : history.episodes) episode.number = ++number;
  file_episode(file, "open", single);
  file_episode(file, "own", own);
  require(single.steps == 0 || single.last_step < stored, "its open episode is not among its steps");
  require(own.steps == 0 || own.last_step < stored, "its open episode is not among its steps");
  file.list("open.actions", retrace.actions);
  file.list("open.marks", retrace.marks);
  require(!single.is_open || (retrace.marks.size() == single.steps + 1 &&
                              retrace.actions.size() == single.steps * columns.action.size()),
          "its open episode does not have its steps");
  method->file(file);
}

Watcher::Watcher(Course& course, const TrainOptions& options, std::string_view stage, std::size_t total,
                 std::function<std::size_t()> done)
    : course_(course), options_(options), done_(std::move(done)), progress_{.stage = stage, .steps = total} {
  course.require_functions();
}

bool Watcher::tell() {
  using Clock = std::chrono::steady_clock;
  if (!options_.checkpoint.empty() &&
      std::chrono::duration<double>(Clock::now() - saved_).count() >= options_.checkpoint_seconds) {
    save_course(course_, options_.checkpoint);
    saved_ = Clock::now();
  }
  const std::vector<Episode>& ended = course_.history.episodes;
  progress_.step = std::min(done_(), progress_.steps);
  progress_.fraction =
      static_cast<double>(progress_.step) / static_cast<double>(std::max<std::size_t>(progress_.steps, 1));
  progress_.episodes = ended.size();
  progress_.last_return = ended.empty() ? 0 : ended.back().total_reward;
  return !options_.progress || options_.progress(progress_);
}

bool Watcher::learn() {
  while (course_.must_learn && course_.method->learn_piece()) {
    if (course_.own.steps == 0) course_.own.actor.reset();  // `act` without `observe` follows what is learned
    if (!tell()) return false;
  }
  course_.must_learn = false;
  return true;
}

}  // namespace credence::detail
