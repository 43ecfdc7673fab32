#include <credence/replay_buffer.hpp>

#include <array>
#include <cmath>

#include "host/log/history.hpp"
#include "tests/support/errors.hpp"

namespace credence {
namespace {

using ::testing::ElementsAre;

void append_step(ReplayBuffer& buffer, double from) {
  buffer.append({std::array{from}, std::array{-from}, std::array{from + 1}, 2 * from});
}

TEST(ReplayBuffer, GrowsAcrossItsBlocks) {
  ReplayBuffer buffer(Columns::transitions(1, 1, true));
  for (int i = 0; i < 20000; ++i) {
    if (i % 7 == 0) buffer.end_episode();
    append_step(buffer, i);
  }
  ASSERT_EQ(buffer.size(), 20000);
  EXPECT_EQ(buffer.episodes(), 2858);
  for (int i = 0; i < 20000; i += 13) {
    EXPECT_EQ(buffer[i].next_obs[0], i + 1);
    EXPECT_EQ(buffer[i].targets[0], 2 * i);
    EXPECT_EQ(buffer[i].position, i % 7);
  }
}

TEST(ReplayBuffer, ForgetsTheOldestRowsAtItsCapacity) {
  ReplayBuffer buffer(Columns::transitions(1, 1), 100);
  for (int i = 0; i < 20000; ++i) append_step(buffer, i);
  EXPECT_EQ(buffer.size(), 100);
  EXPECT_EQ(buffer.episodes(), 1);
  EXPECT_EQ(buffer[0].obs[0], 19900);
  EXPECT_EQ(buffer[0].position, 0);
  EXPECT_EQ(buffer[99].position, 99);
}

TEST(ReplayBuffer, KeepsEpisodesApartWhenJoined) {
  ReplayBuffer buffer(Columns::transitions(1, 1));
  append_step(buffer, 0);
  append_step(buffer, 1);
  buffer.append(buffer);
  EXPECT_EQ(buffer.size(), 4);
  EXPECT_EQ(buffer.episodes(), 2);
  append_step(buffer, 2);
  EXPECT_EQ(buffer.episodes(), 3);
  EXPECT_REFUSED(buffer.append(ReplayBuffer(Columns::transitions(2, 1))), "2 observations");
}

TEST(ReplayBuffer, ACopyTakesARowThatPointsIntoIt) {
  ReplayBuffer buffer(Columns::transitions(1, 1));
  append_step(buffer, 5);
  ReplayBuffer copy = buffer;
  copy.append({copy[0].next_obs, copy[0].action, copy[0].obs});
  EXPECT_EQ(copy[1].obs[0], buffer[0].next_obs[0]);
  EXPECT_EQ(copy[1].next_obs[0], 5);
}

TEST(ReplayBuffer, RefusesABadRowAndStaysWhole) {
  ReplayBuffer buffer({.obs = {"x"}, .action = {"a"}, .action_choices = 2, .time = "t"});
  const std::array one{1.0};
  EXPECT_REFUSED(buffer.append({std::array{1.0, 2.0}, one, one, 0, 1}), "obs has 2 values");
  EXPECT_REFUSED(buffer.append({one, one, std::array{std::nan("")}, 0, 1}), "next_obs has nan in column 'x'");
  EXPECT_REFUSED(buffer.append({one, std::array{2.0}, one, 0, 1}), "from 0 to 1");
  EXPECT_REFUSED(buffer.append({one, one, one, 0, 0}), "dt is 0");
  EXPECT_REFUSED(buffer.append(one, one), "give a transition");
  EXPECT_TRUE(buffer.empty());
}

TEST(Columns, AreCheckedAndNameTheirOutputs) {
  EXPECT_THAT(Columns::transitions(2, 1, true).outputs(), ElementsAre("next_obs0", "next_obs1", "reward"));
  EXPECT_REFUSED(ReplayBuffer({.obs = {"x"}, .action = {"x"}}), "'x' is named twice");
  EXPECT_REFUSED(ReplayBuffer({.obs = {"x"}, .targets = {"y"}}), "regression");
  EXPECT_REFUSED(ReplayBuffer({.action = {"a"}}), "nothing to predict");
}

TEST(History, StaysWithinItsEpisode) {
  ReplayBuffer buffer(Columns::transitions(1, 1));
  append_step(buffer, 100);
  buffer.end_episode();
  for (const double from : {1, 2, 3}) append_step(buffer, from);
  std::vector<double> history;
  detail::gather_history(buffer, 3, 3, history);
  EXPECT_THAT(history, ElementsAre(2, -2, 1, -1, 1, -1));
}

}  // namespace
}  // namespace credence
