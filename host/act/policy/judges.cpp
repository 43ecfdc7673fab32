#include "host/act/policy/judges.hpp"

#include "host/base/arrays.hpp"
#include "host/learn/optimizer/learning_rate.hpp"

namespace credence::detail {

namespace {

constexpr int kJudgeSteps = 60, kJudgeRows = 4 * kTile;
constexpr double kJudgeRate = 0.01;
/// Of the model's temperature. Most labels are exact, and so say more than a coin's toss does.
constexpr double kJudgeTemperature = 0.1;
/// The logistic function reaches this share of the range beyond an extreme that has been met once. One that
/// has been met often is a bound.
constexpr double kRewardMargin = 0.25;
/// Of the states that the reward is read from. Observations such as a sine and a cosine are tied to each
/// other, and imagined ones drift a little apart: the reward must not hang on that.
constexpr double kRewardBlur = 0.03;

/// Rare outcomes are drawn more often than they occur. That does no harm where the inputs decide them, but
/// where chance does, it teaches the wrong odds. They count as chance if a judge has met so many, and its
/// outputs still explain less than this share of the labels' variance.
constexpr std::size_t kTellingEvents = 20;
constexpr double kLeastExplained = 0.5;

enum JudgeStream { kRewardStream = 101, kEndingStream, kHopeStream };

/// `fill(row, random)` writes the inputs and the label of one row of a tile, and favours rare outcomes.
bool is_chance(const SampledNetwork& judge, std::size_t events, Random random, const auto& fill) {
  constexpr int kRows = 512;
  if (judge.state.step == 0 || events < kTellingEvents) return false;
  const int inputs = judge.network().inputs;
  std::vector<float> tile(static_cast<std::size_t>(inputs + 1) * kTile);
  const auto input = Eigen::VectorXf::Map(tile.data(), inputs, Eigen::InnerStride<kTile>());
  Eigen::ArrayXd outputs(kRows), labels(kRows);
  for (int row = 0; row < kRows; ++row) {
    fill(tile.data(), random);
    outputs[row] =
        1 / (1 + std::exp(-outputs_of({judge.network()}, judge.q.mean.data(), input.cast<double>())[0]));
    labels[row] = tile[inputs * kTile];
  }
  // By their correlation, which a change in the rewards' range leaves as it is.
  outputs -= outputs.mean(), labels -= labels.mean();
  return std::pow((outputs * labels).sum(), 2) <
         kLeastExplained * outputs.square().sum() * labels.square().sum();
}

}  // namespace

Judges::Judges(const ImaginationShape& shape, std::uint64_t seed, double temperature)
    : temperature_(kJudgeTemperature * temperature),
      reward_(shape.reward.network, seed, kRewardStream),
      ending_(shape.omen.network, seed, kEndingStream),
      hope_(shape.omen.network, seed, kHopeStream) {}

void Judges::change_units(std::span<const UnitChange> changes) {
  for (SampledNetwork* judge : {&reward_, &ending_, &hope_})
    change_inputs(judge->network(), 0, changes, judge->q.mean, judge->q.log_sd);
  const int next = reward_.network().inputs - static_cast<int>(changes.size());
  change_inputs(reward_.network(), next, changes, reward_.q.mean, reward_.q.log_sd);
}

void Judges::train(ImaginationBackend& backend, SampledNetwork& judge, std::size_t rows, const auto& fill) {
  const int lines = judge.network().inputs + 1;
  std::vector<float> batch(static_cast<std::size_t>(kJudgeRows) * lines);
  for (int step = 0; step < kJudgeSteps; ++step) {
    for (int row = 0; row < kJudgeRows; ++row) fill(row_in_tiles(batch.data(), lines, row));
    const std::span<const float> theta = judge.particle();
    backend.classify({{judge.network()}, theta, batch}, judge.gradient());
    judge.step(kJudgeRate * rate_share(step, kJudgeSteps, Optimizer::soap),
               temperature_ * kJudgeRows / static_cast<double>(rows));
  }
  judge.weigh_relevance();
}

void Judges::learn(ImaginationBackend& backend, const Lesson& lesson, Objective& objective, Random& random) {
  const AgentReplay& replay = lesson.replay;
  const TaskUnits& units = lesson.units;
  const ModelSteps& steps = replay.steps;
  const int states = units.states(), next = states + units.action_lines();
  // A real step or, half of the time where the user's function has judged some, an imagined one.
  const auto pick = [&](bool imagines, const ReplayMix& mix, Random& from) -> std::pair<Transition, bool> {
    if (imagines && from.below(2) == 0) {
      const std::size_t row = from.below(lesson.imagined.size());
      return {lesson.imagined[row], lesson.imagined.ended[row] != 0};
    }
    const std::uint32_t index = replay.draw(mix, from);
    const Row row = steps.data[index];
    return {{row.obs, row.action, row.next_obs, row.targets[0]}, steps.marks[index].ended};
  };

  const Extremes& rewards = lesson.rewards;
  const double margin = kRewardMargin * rewards.range();
  const double low = rewards.at_low > 0 ? rewards.low - margin / (rewards.at_low * rewards.at_low) : 0;
  const double span =
      rewards.at_high > 0 ? rewards.high + margin / (rewards.at_high * rewards.at_high) - low : 0;
  objective.reward_low = static_cast<float>(low);
  objective.reward_span = static_cast<float>(span);
  if (span > 0) {
    ReplayMix mix{.recent = 0.2, .rare = 0.2, .needs = &StepMark::knows_reward};
    const auto fill = [&](float* row, Random& from) {
      const Transition step = pick(lesson.imagined_rewards, mix, from).first;
      units.put_state(step.obs, row);
      units.put_action(step.action, row + states * kTile);
      units.put_state(step.next_obs, row + next * kTile);
      for (int j = 0; j < states; ++j) {
        const auto blur = static_cast<float>(kRewardBlur * from.normal());
        row[j * kTile] += blur;
        row[(next + j) * kTile] += blur;
      }
      row[(next + states) * kTile] = static_cast<float>((step.reward - low) / span);
    };
    if (is_chance(reward_, replay.rare_events, random, fill)) mix.rare = 0;
    train(backend, reward_, steps.size(), [&](float* row) { fill(row, random); });
  }

  objective.can_end = lesson.can_end;
  if (lesson.can_end) {
    ReplayMix mix{.recent = 0.2, .rare = 0.4, .needs = &StepMark::knows_end};
    const auto fill = [&](float* row, Random& from) {
      const auto [step, ended] = pick(lesson.imagined_ends, mix, from);
      units.put_state(step.next_obs, row);
      row[states * kTile] = ended ? 1 : 0;
    };
    if (is_chance(ending_, replay.ends, random, fill)) mix.rare = 0;
    mix.lead = 1;  // the step before an end shows where the border lies
    train(backend, ending_, steps.size(), [&](float* row) { fill(row, random); });
  }

  objective.hope_weight = static_cast<float>(lesson.hope.total());
  if (lesson.hope.total() == 0) return;
  const HopeLabels hope = label_hope(replay, units, lesson.hope, random);
  objective.usual_hope = as_array(hope.labels).mean();
  train(backend, hope_, steps.size(), [&](float* row) {
    const std::size_t chosen = random.below(hope.rows.size());
    units.put_state(steps.data[hope.rows[chosen]].next_obs, row);
    row[states * kTile] = hope.labels[chosen];
  });
}

void Judges::draw(const NoiseKey& key, int stream, std::span<float> theta) const {
  for (const SampledNetwork* judge : {&reward_, &ending_, &hope_}) {
    judge->q.draw(key, 0, stream, theta.first(judge->q.weights()));
    theta = theta.subspan(judge->q.weights());
  }
}

void Judges::file(AgentFile& file) {
  for (const auto& [name, judge] : {std::pair{"reward", &reward_}, {"ending", &ending_}, {"hope", &hope_}})
    file.trained(name, judge->q, judge->state, *make_update_rule(Optimizer::soap, judge->network()));
}

}  // namespace credence::detail
