#include "host/act/policy/replay.hpp"

#include <algorithm>

#include "host/act/model_method.hpp"

namespace credence::detail {

namespace {

constexpr int kRewardBands = 4;

}  // namespace

void Extremes::include(double value) {
  if (value < low) low = value, at_low = 0;
  if (value > high) high = value, at_high = 0;
  at_low += value == low ? 1 : 0;
  at_high += value == high ? 1 : 0;
}

AgentReplay::AgentReplay(const ModelSteps& all)
    : steps(all), obs(all.data.columns().obs.size()), kinds_(kRewardBands + 1) {
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const Row row = steps.data[index];
    for (std::size_t j = 0; j < obs.size(); ++j) obs[j].include(row.obs[j]), obs[j].include(row.next_obs[j]);
    if (steps.marks[index].knows_reward) rewards.include(row.targets[0]);
  }
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const StepMark& mark = steps.marks[index];
    const bool is_banded = mark.knows_reward && rewards.range() > 0;
    const int band =
        is_banded
            ? static_cast<int>(kRewardBands * (steps.data[index].targets[0] - rewards.low) / rewards.range())
            : 0;
    kinds_[mark.ended ? kRewardBands : std::min(band, kRewardBands - 1)].push_back(index);
  }
  ends = kinds_.back().size();
  can_end = ends > 0;
  const auto usual = std::ranges::max_element(kinds_, {}, [](const auto& kind) { return kind.size(); });
  for (auto kind = kinds_.begin(); kind != kinds_.end(); ++kind) {
    if (kind == usual) continue;
    rare_events += std::ranges::count_if(*kind, [&](std::uint32_t row) {
      const std::uint32_t before = steps.marks[row].before;
      return before == row || !std::ranges::binary_search(*kind, before);
    });
  }
  std::erase_if(kinds_, [](const auto& kind) { return kind.empty(); });
}

std::uint32_t AgentReplay::draw(const ReplayMix& mix, Random& random) const {
  // The recent and the rare rows may all lack the mark, so later tries are among all rows.
  for (double choice = random.uniform();; choice = 1) {
    const std::size_t among =
        choice < mix.rare + mix.recent ? std::min(kRecentRows, steps.size()) : steps.size();
    auto row = static_cast<std::uint32_t>(steps.size() - 1 - random.below(among));
    if (choice < mix.rare) {
      const auto& kind = kinds_[random.below(kinds_.size())];
      row = kind[random.below(kind.size())];
      for (std::size_t back = random.below(mix.lead + 1); back > 0; --back) row = steps.marks[row].before;
    }
    if (mix.needs == nullptr || steps.marks[row].*mix.needs) return row;
  }
}

}  // namespace credence::detail
