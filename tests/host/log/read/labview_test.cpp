#include <fmt/format.h>

#include "tests/host/log/read/reading.hpp"

namespace credence::test {
namespace {

class Labview : public Reading {
 protected:
  /// Of two channels that start at `start`, with a step of 0.5.
  static std::string segment(std::string_view start, std::string_view names, std::string_view rows) {
    return fmt::format(
        "\t\r\nChannels\t2\t\t\r\nSamples\t2\t2\t\r\nX0\t{0}\t{0}\t\r\nDelta_X\t0,500\t0,500\t\r\n"
        "***End_of_Header***\t\t\t\r\nX_Value\t{1}\tComment\r\n{2}",
        start, names, rows);
  }

  [[nodiscard]] io::Dataset read_lvm(const std::string& segments, const Columns& columns) const {
    return read_text("LabVIEW Measurement\t\r\nSeparator\tTab\r\n***End_of_Header***\t\r\n" + segments,
                     columns);
  }

  const Columns timed{.obs = {"x"}, .action = {"u"}, .time = "X_Value"};
  const std::string first = segment("0", "x\tu", "\t1,125\t5\t\"on\", at last\r\n\t2\t6\r\n");
};

TEST_F(Labview, SegmentsAreReadByNameAndGoOnWhileTheirClockDoes) {
  const std::string text = first + "***Start_Special***\r\n9\r\n***End_Special***\r\n" +
                           segment("1", "u\tx", "\t7\t3\r\n\t8\t4\r\n") + segment("0", "y\tz", "\t0\t0\r\n") +
                           segment("0", "x\tu", "\t10\t9\r\n\t11\t0\r\n");
  const io::Dataset data = read_lvm(text, timed);
  EXPECT_EQ(rows_of(data),
            (Rows{{0, 1.125, 5, 2, 0.5}, {1, 2, 6, 3, 0.5}, {2, 3, 7, 4, 0.5}, {0, 10, 9, 11, 0.5}}));
  EXPECT_THAT(data.findings, testing::IsEmpty());
  EXPECT_EQ(read_lvm(text, {.obs = {"x"}}).buffer.episodes(), 2);
  EXPECT_THAT(read_lvm(first, {.targets = {"x"}}).buffer.columns().inputs, testing::ElementsAre("u"));
}

TEST_F(Labview, EachChannelHasItsOwnClock) {
  // x is its own time, every 0.25. u is 10 times its own, every 0.5.
  std::string with_x_columns = "X_Value\tx\tX_Value\tu\tComment\n";
  std::string by_header = "Samples\t16\t8\nX0\t0\t0\nDelta_X\t0.25\t0.5\nX_Value\tx\tu\tComment\n";
  Rows rows;
  for (int i = 0; i < 16; ++i) {
    with_x_columns +=
        fmt::format("{0}\t{0}\t{1}\n", i / 4.0, i < 8 ? fmt::format("{}\t{}", i / 2.0, 5 * i) : "\t");
    by_header += fmt::format("\t{}\t{}\n", i / 4.0, i < 8 ? std::to_string(5 * i) : "");
    if (i < 15) rows.push_back({1.0 * i, i / 4.0, 5 * std::floor(i / 2.0), (i + 1) / 4.0, 0.25});
  }
  for (const std::string& text : {with_x_columns, by_header}) {
    EXPECT_EQ(rows_of(read_lvm(text, timed)), rows);
    EXPECT_THAT(rows_of(read_lvm(text, {.obs = {"u"}, .time = "X_Value"})).at(6),
                testing::ElementsAre(6, 30, 35, 0.5));
    EXPECT_REFUSED(read_lvm(text, {.obs = {"x"}, .action = {"u"}}), "name it with --time");
    const io::Listing listing = io::list(scratch.path("log.csv"));
    EXPECT_THAT(listing.signals.at(1), testing::FieldsAre("x", 16, 1, 4, ""));
    EXPECT_THAT(listing.signals.at(2), testing::FieldsAre("u", 8, 1, 2, ""));
  }
}

TEST_F(Labview, FaultsAreNamedWithTheFilesLine) {
  EXPECT_REFUSED(read_lvm(first + segment("1", "x\tu", "\t3\t7\r\n\thigh\t8\r\n"), timed),
                 "line 21, column 2 ('x')");
  EXPECT_REFUSED(read_lvm(first + "\t3", timed), "line 13 has 2 cells, and is cut short");
  EXPECT_REFUSED(read_lvm(first + "paused\t3\t7\r\n\t4\t8\r\n", timed),
                 "line 13 has text in place of a time");
}

}  // namespace
}  // namespace credence::test
