#include "host/base/options/names.hpp"
#include "tests/support/errors.hpp"

namespace credence::detail {
namespace {

TEST(Schedule, GivesItsFactor) {
  EXPECT_EQ(parse_schedule("bayes")({5, 10, 400}), 1);
  EXPECT_DOUBLE_EQ(parse_schedule("power:0.5")({5, 10, 400}), 20);
  const Schedule anneal = parse_schedule("anneal:100");
  EXPECT_DOUBLE_EQ(anneal({0, 100, 400}), 100);
  EXPECT_DOUBLE_EQ(anneal({25, 100, 400}), 10);
  EXPECT_DOUBLE_EQ(anneal({75, 100, 400}), 1);
}

TEST(Schedule, RefusesWhatIsNotOne) {
  EXPECT_REFUSED(parse_schedule("cosine"), "bayes, power");
  EXPECT_REFUSED(parse_schedule("power:half"), "needs a number");
  EXPECT_REFUSED(parse_schedule("anneal:-1"), "positive");
  EXPECT_REFUSED(Schedule::custom([](const SchedulePoint&) { return 0.0; })({}), "positive");
}

}  // namespace
}  // namespace credence::detail
