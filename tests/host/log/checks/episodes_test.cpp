#include <fmt/format.h>

#include "tests/host/log/read/reading.hpp"

namespace credence::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Episodes : public Reading {
 protected:
  const Rows apart{{0, 0, 1}, {0, 10, 11}};
  const Columns timed{.obs = {"x"}, .time = "t"};
};

TEST_F(Episodes, AreNeverStitched) {
  EXPECT_EQ(rows_of(read_text("x,e\n0,1\n1,1\n10,2\n11,2\n", {.obs = {"x"}, .episode = "e"})), apart);
  EXPECT_EQ(rows_of(read_text("x,e\n0,run a\n1,run a\n10,b\n11,b\n", {.obs = {"x"}, .episode = "e"})), apart);
  EXPECT_EQ(rows_of(read_text("x,d\n0,0\n1,1.0\n10,0\n11,0\n", {.obs = {"x"}, .done = "d"})), apart);
  EXPECT_EQ(rows_of(read_text("x,d\n0,false\n1,TRUE\n10,False\n11,true\n", {.obs = {"x"}, .done = "d"})),
            apart);
  EXPECT_EQ(rows_of(read_text("x,n\n0,1\n10,11\n", {.obs = {"x"}, .next_obs = {"n"}})), apart);
  const std::vector paths{scratch.write("1.csv", "x\n0\n1\n"), scratch.write("2.csv", "x\n10\n11\n")};
  EXPECT_EQ(rows_of(io::read(paths, {{.obs = {"x"}}})), apart);
}

TEST_F(Episodes, GoOnWhileEachObservationIsThePreviousNextOne) {
  const io::Dataset data = read_text("x,n,r,d\n0,1,5,0\n1,2,6,1\n2,3,7,0\n",
                                     {.obs = {"x"}, .reward = "r", .next_obs = {"n"}, .done = "d"});
  EXPECT_EQ(rows_of(data), (Rows{{0, 0, 1, 5}, {1, 1, 2, 6}, {0, 2, 3, 7}}));
  EXPECT_EQ(data.files[0].episodes, 2);
}

TEST_F(Episodes, BadMarksAreRefused) {
  EXPECT_REFUSED(read_text("x,d\n0,2\n", {.obs = {"x"}, .done = "d"}), "0, 1, true or false");
  EXPECT_REFUSED(read_text("x,e\n0,a\n1,\n", {.obs = {"x"}, .episode = "e"}), "line 3, column 2");
}

TEST_F(Episodes, FollowIdsThatTakeTurnsButNotOneThatIsUsedAgain) {
  const Columns by_id{.obs = {"x"}, .episode = "e"};
  EXPECT_EQ(rows_of(read_text("x,e\n0,a\n10,b\n1,a\n11,b\n", by_id)), apart);
  EXPECT_EQ(read_text("x,e\n0,a\n1,a\n10,b\n11,b\n20,a\n21,a\n", by_id).buffer.episodes(), 3);
  EXPECT_EQ(read_text("x,e\n0,a\n10,b\n1,a\n11,b\nx,e\n5,a\n15,b\n6,a\n16,b\n", by_id).buffer.size(), 4);
}

TEST_F(Episodes, AnIdThatOneRowAloneHasIsNamed) {
  const Columns by_id{.obs = {"x"}, .episode = "e"};
  EXPECT_THAT(read_text("x,e\n0,run a\n1,run a\n2,rum a\n", by_id).findings,
              ElementsAre(HasSubstr("line 4")));
  EXPECT_EQ(read_text("x,e\n0,run a\n1,run\u00A0a\n", by_id).buffer.size(), 1);
}

TEST_F(Episodes, AClockInDaysIsNamed) {
  EXPECT_THAT(read_text("t,x\n45356.5,0\n45356.5000231481,1\n", timed).findings,
              ElementsAre(HasSubstr("is 2 s")));
  EXPECT_THAT(read_text("t,x\n45356.5,0\n45356.502,1\n", timed).findings, testing::IsEmpty());
}

TEST_F(Episodes, AnUnusedMarkGetsAWarning) {
  EXPECT_THAT(read_text("x,Episode\n0,1\n1,2\n", {.obs = {"x"}}).findings,
              ElementsAre(HasSubstr("--episode")));
}

TEST_F(Episodes, EndAtAGapButNotAtALateStep) {
  const io::Dataset data = read_text("t,x\n0,0\n1,1\n2,2\n6,3\n7,4\n20,10\n21,11\n", timed);
  EXPECT_EQ(rows_of(data), (Rows{{0, 0, 1, 1}, {1, 1, 2, 1}, {2, 2, 3, 4}, {3, 3, 4, 1}, {0, 10, 11, 1}}));
  EXPECT_EQ(left_out(data, "gap"), 1);
  EXPECT_EQ(left_out(data, "no successor"), 1);
  EXPECT_THAT(data.findings, ElementsAre(HasSubstr("from 7 to 20")));
  EXPECT_EQ(read(scratch.path("log.csv"), {.obs = {"x"}, .time = "t", .keep = {"gap"}}).buffer.size(), 6);
}

TEST_F(Episodes, EndWhereTheClockDoesNotAdvance) {
  const io::Dataset data = read_text("t,x\n0,0\n2,1\n2,10\n4,11\n1,20\n3,21\n", timed);
  EXPECT_EQ(rows_of(data), (Rows{{0, 0, 1, 2}, {0, 10, 11, 2}, {0, 20, 21, 2}}));
  EXPECT_EQ(left_out(data, "backwards"), 2);
  EXPECT_THAT(data.findings, ElementsAre(HasSubstr("ends 2 episodes")));
  EXPECT_REFUSED(read_text("t,x\n5,0\n5,1\n", timed), "never advances");
}

TEST_F(Episodes, MayDifferInRateWithinAFile) {
  std::string text = "t,x\n";
  for (int row = 0; row < 30; ++row) text += fmt::format("{},0\n", 2 * row);
  for (int row = 0; row < 10; ++row) text += fmt::format("{},0\n", 20 * row);
  EXPECT_EQ(read_text(text, timed).buffer.size(), 29 + 9);
}

TEST_F(Episodes, WithNextObservationsTheLastRowTakesTheMedianStep) {
  const io::Dataset data =
      read_text("t,x,n\n0,0,1\n2,1,2\n5,2,3\n9,3,4\n", {.obs = {"x"}, .time = "t", .next_obs = {"n"}});
  EXPECT_EQ(rows_of(data), (Rows{{0, 0, 1, 2}, {1, 1, 2, 3}, {2, 2, 3, 4}, {3, 3, 4, 3}}));
  EXPECT_THAT(data.findings, ElementsAre(HasSubstr("median step of 3")));
}

TEST_F(Episodes, InputsOnlyGivesEveryRowAndNeedsNoOtherColumn) {
  const Columns all{.obs = {"x"},
                    .action = {"u"},
                    .reward = "r",
                    .time = "t",
                    .next_obs = {"n"},
                    .episode = "e",
                    .done = "d"};
  const io::Dataset bare = read_text("x,u\n1,2\n3,4\n", all, true);
  EXPECT_EQ(rows_of(bare), (Rows{{0, 1, 2, 1, 0}, {1, 3, 4, 3, 0}}));
  EXPECT_EQ(bare.buffer.columns().time, "");
  EXPECT_EQ(read_text("x,u,t\n1,2,0\n", all, true).buffer.columns().time, "");

  const io::Dataset full = read_text("x,u,t,e,r,n\n1,2,0,a,,\n3,4,2,a,,\n5,6,9,b,,\n", all, true);
  EXPECT_EQ(rows_of(full), (Rows{{0, 1, 2, 1, 0, 2}, {1, 3, 4, 3, 0, 2}, {0, 5, 6, 5, 0, 2}}));
  EXPECT_EQ(full.buffer.columns(), all);
  EXPECT_EQ(read_text("x,u,n\n1,0,2\n2,0,3\n7,0,8\n", all, true).buffer.episodes(), 2);
  EXPECT_REFUSED(read_text("x,t\n1,2\n", all, true), "no column 'u'");
  EXPECT_REFUSED(read_text("x,u\n1,2\n,3\n", all, true), "column 'x' has no value at line 3");
}

}  // namespace
}  // namespace credence::test
