#include <credence/limits.hpp>

#include <fmt/format.h>
#include <sys/stat.h>
#include <zlib.h>

#include <thread>

#include "host/base/options/list.hpp"
#include "tests/host/log/read/reading.hpp"

namespace credence::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Table : public Reading {
 protected:
  const Columns columns{.obs = {"x"}, .action = {"u"}};
  const Rows clean{{0, 1.5, -2, 2.25}, {1, 2.25, 0.5, 3}};
};

TEST_F(Table, EveryFormGivesTheCleanRowsAndColumns) {
  const std::map<std::string, std::string> forms{
      {"clean", "x,u\n1.5,-2\n2.25,0.5\n3,0\n"},
      {"semicolons", "x;u\n1.5;-2\n2.25;0.5\n3;0\n"},
      {"decimal commas", "x;u\n1,5;-2\n2,25;5,0E-1\n3;0\n"},
      {"quoted decimal commas", "x,u\n\"1,5\",-2\n\"2,25\",\"0,5\"\n3,0\n"},
      {"tabs", "x\tu\n1.5\t-2\n2.25\t0.5\n3\t0\n"},
      {"tabs and decimal commas", "x\tnote\tu\n1,5\t\t-2\n2,25\ta b\t0,5\n3\t\t0\n"},
      {"bars", "x | u\n1.5 | -2\n2.25 | 0.5\n3 | 0\n"},
      {"aligned by spaces", "     x    u\n   1.5   -2 \n  2.25\t0.5\n     3    0\n"},
      {"byte-order mark", "\xEF\xBB\xBF\"x\",u\n1.5,-2\n2.25,0.5\n3,0\n"},
      {"CRLF", "x,u\r\n1.5,\"-2\"\r\n2.25,0.5\r\n3,0\r\n"},
      {"CR", "x,u\r1.5,-2\r2.25,0.5\r3,0\r"},
      {"no last line end", "x,u\n1.5,-2\n2.25,0.5\n3,0"},
      {"quotes", "\"x\",\"u\"\n\"1.5\",\"-2\"\n\"2.25\",\" 0.5 \"\n\"3\",\"0\"\n"},
      {"padding", " x ,\tu \n 1.5 ,\t-2\n2.25 , \"0.5\" \n3,  0\n"},
      {"letter case", "X,U\n1.5,-2\n2.25,0.5\n3,0\n"},
      {"names that differ in case", "X,x,u\n9,1.5,-2\n9,2.25,0.5\n9,3,0\n"},
      {"NumPy's header", "# x,u\n1.5e+00,-2.0e+00\n2.25e+00,5e-01\n3e+00,0e+00\n"},
      {"NumPy's defaults", "# x u\n1.5 -2\n2.25 0.5\n3 0\n"},
      {"title", "Run 4, \"left\" arm\nrate;200\n\nx,u\n1.5,-2\n2.25,0.5\n3,0\n"},
      {"title that holds the names", "x against u\nx,u\n1.5,-2\n2.25,0.5\n3,0\n"},
      {"title with an open quote", "\"Run 4\nx,u\n1.5,-2\n2.25,0.5\n3,0\n"},
      {"empty rows", "\nx,u\n\n1.5,-2\n  \n,\n2.25,0.5\n3,0\n,,\n\n"},
      {"comments", "# made by a rig\nx,u\n1.5,-2\n# paused\n2.25,0.5\n3,0\n"},
      {"trailing separators", "x,u,\n1.5,-2,\n2.25,0.5\n3,0,,\n"},
      {"index", ",x,u\n0,1.5,-2\n1,2.25,0.5\n2,3,0\n"},
      {"signs and truth", "x,u\n+1.5,-2.\n2.25,+.5\n3,False\n"},
      {"units", "x,u\nm/s,-\n1.5,-2\n2.25,0.5\n3,0\n"},
      {"two rows of units", "x,u,n\n[m],1/s,V\nSmp,Avg,Avg\n1.5,-2,0\n2.25,0.5,0\n3,0,0\n"},
      {"header as a comment", "#x,u\n1.5,-2\n2.25,0.5\n3,0\n"},
      {"Markdown fence", "```csv\nx,u\n1.5,-2\n2.25,0.5\n3,0\n```\n"},
      {"Markdown table", "| x | u |\n|---|--:|\n| 1.5 | -2 |\n| 2.25 | 0.5 |\n| 3 | 0 |\n"},
      {"Unicode minus", "x,u\n1.5,\u22122\n2.25,5e\u22121\n3,0\n"},
      {"bracketed minus", "x,u\n1.5,(2)\n2.25,0.5\n3,0\n"},
      {"units in the cells", "x,u\n1.5 m/s,-2%\n2.25 m/s,0.5%\n3 m/s,0%\n"},
      {"full-width digits", "x,u\n\uFF11\uFF0E\uFF15,-2\u00A0\n2.25,0.5\n3,0\n"},
      {"dashes for units", "x,u\n,-\n1.5,-2\n2.25,0.5\n3,0\n"},
      {"currency", "x,u\n$1.5,-$2\n$2.25,$0.5\n$3,$0\n"},
      {"trailing minus", "x,u\n1.5,2-\n2.25,0.5\n3,0\n"},
      {"LabVIEW",
       "LabVIEW "
       "Measurement\t\nSeparator\tTab\n***End_of_Header***\t\n\t\nChannels\t2\t\t\nDelta_X\t0,1\t0,1\t\n"
       "***End_of_Header***\t\t\t\nX_Value\tx\tu\tComment\n\t1,5\t-2\n\t2,25\t0,5\tOK\n\t3\t0\n"},
      {"text and dates",
       "when,u,\"a\nnote\",x\n2024-01-02 10:00,-2,\"a, \"\"b\"\"\nc\",1.5\n#N/A,0.5,5\" "
       "disc,2.25\n,0,\xB0,3\n"}};
  for (const auto& [form, text] : forms) {
    SCOPED_TRACE(form);
    const io::Dataset data = read_text(text, columns);
    EXPECT_EQ(rows_of(data), clean);
    EXPECT_EQ(data.buffer.columns(), columns);
    EXPECT_THAT(data.findings, testing::IsEmpty());
  }
  const std::filesystem::path labview = scratch.write("log.lvm", forms.at("LabVIEW"));
  EXPECT_EQ(io::list(labview).signals.at(2).name, "u");
}

TEST_F(Table, FaultsAreNamedWithTheirPlace) {
  const std::map<std::string, std::string> faults{
      {"", "log.csv: the file is empty"},
      {"x,u\n", "no rows of data"},
      {"x,u\n1,2\n", "no transitions"},
      {"Title of it\nx,v\n1,2\n", "line 2: there is no column 'u'; the columns are 'x', 'v'"},
      {"1,2\n3,4\n", "line 1 holds numbers"},
      {"x,u,x\n1,2,3\n", "columns 1 and 3 are both named 'x'"},
      {"x,u\n1,2\n\n3,abc\n", "log.csv: line 4, column 2 ('u'): the cell is 'abc'"},
      {"x,u\r\n1,2\r\nNaN,4\r\n", "column 'x' has 1 missing cell of 2 (line 3)"},
      {"x,u,n\n1,2,\"a\nb\"\n3,high,\n", "line 4, column 2"},
      {"x,u\n1,\n3,\n", "column 'u' has no numbers"},
      {"x,u\n1,2\nSensor restarted\n3,4\n", "line 3 has 1 cell"},
      {"x,u\n1,2\nTotal,3\n3,4\n", "line 3, column 1"},
      {"x,u\n1,1e999\n", "'1e999'"},
      {"x,u\n1,+-2\n", "'+-2'"},
      {"x,u\n1,2 m\n3,4 km\n", "'2 m'"},
      {"x,u,v\n1,2,3\n4,5", "line 3 has 2 cells, but the header on line 1 names 3"},
      {"x,u\n1,5,2\n", "decimal commas need semicolons"},
      {"x,u,\n1,5,2,\n", "line 2 has 4 cells"},
      {"x;u\n1.23,5;2\n", "'1.23,5'"},
      {"x;u\n1.234;2\n3,5;4\n", "line 2 has '1.234' with a point, and line 3 has '3,5' with a comma"},
      {"x\tu\n1,234\t2\n999\t4\n", "line 2: the comma in '1,234' may mark decimals or thousands"},
      {"x,u,n\n1,2,\"open\n3,4,\n", "line 2, column 3: a quote is never closed"},
      {"x,u,n\n1,2,\"a\"b\n", "line 2, column 3: text follows the closing quote"},
      {std::string("\xFF\xFEx\0,\0u\0\n\0", 10), "not a table of UTF-8 text"}};
  for (const auto& fault : faults) EXPECT_REFUSED(read_text(fault.first, columns), fault.second);
  EXPECT_REFUSED(read_text("x,u\n1,2\n", {}), "name the columns");
  EXPECT_REFUSED(read_text("x,u\n1,2\n", {.obs = {"x"}, .action = {"X"}}), "column 'x' is named twice");
  EXPECT_REFUSED(read(scratch.path("absent.csv"), columns), "absent.csv: No such file");
  EXPECT_REFUSED(read(scratch.path(), columns), "this is a folder");
}

TEST_F(Table, ThousandsSeparatorsAreReadWhereTheTableSettlesThem) {
  const Rows large{{0, 1234.5, 2000, -1234567}};
  for (const char* text :
       {"x,u\n\"1,234.5\",\"2,000\"\n\"-1,234,567\",0\n", "x;u\n1.234,5;2.000\n-1.234.567;0\n",
        "x;u\n1\u00A0234,5;2 000\n(1\u202F234\u202F567);0\n", "x;u\n1'234.5;2'000\n1'234'567-;0\n",
        "x\tu\n1234.5\t2,000\n-1234567\t0\n"}) {
    const io::Dataset data = read_text(text, columns);
    EXPECT_EQ(rows_of(data), large) << text;
    EXPECT_THAT(data.findings, testing::IsEmpty()) << text;
  }
  const io::Dataset data = read_text("x;u\n1234,5;2.000\n-1234567;0\n", columns);
  EXPECT_EQ(rows_of(data), large);
  EXPECT_THAT(data.findings, ElementsAre(HasSubstr("'2.000' was read as marking thousands")));
}

TEST_F(Table, TotalsAndNotesBelowTheDataAreLeftOutAndSaid) {
  const std::string rows = "run,x,u\na,1.5,-2\na,2.25,0.5\na,3,0\n";
  for (const char* footer :
       {"Total,6.75,-1.5\n", "\nTOTAL:,6.75,\nMean,2.25,-0.5\n", ",Total,-1.5\n", "Exported by a rig\n"}) {
    const io::Dataset data = read_text(rows + footer, columns);
    EXPECT_EQ(rows_of(data), clean) << footer;
    EXPECT_THAT(data.findings, ElementsAre(HasSubstr("totals or text"))) << footer;
  }
  EXPECT_EQ(rows_of(read_text("kind,x,u\nmax,1.5,-2\nother,2.25,0.5\nmax,3,0\n", columns)), clean);
}

TEST_F(Table, SerialDatesAreNoDefaultInput) {
  const io::Dataset data = read_text("Date,price,y\n45300,45100,1\n45292,45900,2\n", {.targets = {"y"}});
  EXPECT_THAT(data.buffer.columns().inputs, ElementsAre("price"));
  EXPECT_THAT(data.findings, ElementsAre(HasSubstr("'Date') is not an input: its numbers are dates")));
  std::string unnamed = "a,b,y\n";
  for (int day = 0; day < 10; ++day) unnamed += fmt::format("{},{},0\n", 45292.5 + day, day);
  EXPECT_THAT(read_text(unnamed, {.targets = {"y"}}).buffer.columns().inputs, ElementsAre("b"));
}

TEST_F(Table, DatesAndTimesOfDayBecomeSeconds) {
  const Columns timed{.obs = {"x"}, .time = "t"};
  const auto step_between = [&](std::string_view first, std::string_view second) {
    return read_text(fmt::format("t;x\n{};0\n{};1\n", first, second), timed).buffer[0].dt;
  };
  const std::vector<std::tuple<const char*, const char*, double>> steps{
      {"2024-02-28T23:59:59.980Z", "2024-02-29T00:00:00.000Z", 0.02},
      {"2024-03-31 01:59:59+01:00", "2024-03-31 03:00:01+0200", 2},
      {"2024-02-28", "2024-03-01", 2 * 86400},
      {"31.12.2023 23:59", "01.01.2024 00:01", 120},
      {"01/02/2024 11:59:59 AM", "01/02/2024 12:00:01 PM", 2},
      {"12/01/2024", "13/01/2024", 86400},
      {"05-Jan-2024 10:00:00", "05-Jan-2024 10:00:07", 7},
      {"10:00:00.250", "10:00:00.270", 0.02},
      {"23:59:59,5", "00:00:00,25", 0.75},
      {"09:59.9", "10:00.1", 0.2}};
  for (const auto& [first, second, seconds] : steps)
    EXPECT_NEAR(step_between(first, second), seconds, 1e-9) << first;
  EXPECT_REFUSED(step_between("01/02/2024", "02/02/2024"),
                 "line 3, column 1: '02/02/2024' may have its day or its month first");
  EXPECT_REFUSED(step_between("2024-02-28", "2024-02-30"), "line 3, column 1");
}

TEST_F(Table, ANameThatIsNotUtf8IsSaidToBeSo) {
  const std::string latin = "T \xB0,x\n1,2\n2,3\n";
  for (const char* name : {"T \u00B0", "T \xB0"})
    EXPECT_REFUSED(read_text(latin, {.obs = {name}}), "is not UTF-8");
  EXPECT_EQ(rows_of(read_text(latin, {.obs = {"x"}})), (Rows{{0, 2, 3}}));
}

TEST_F(Table, ANameMayBeWrittenInWords) {
  EXPECT_EQ(
      rows_of(read_text("Motor Speed,u\u00A0(V)\n1,0\n2,0\n", {.obs = {"motor_speed"}, .action = {"u (V)"}})),
      (Rows{{0, 1, 0, 2}}));
}

TEST(List, ACommaInBracketsOrQuotesIsPartOfItsName) {
  using detail::split_list;
  EXPECT_THAT(split_list("Position (m, filtered), q[0,1] ,g=9.8"),
              ElementsAre("Position (m, filtered)", "q[0,1]", "g=9.8"));
  EXPECT_THAT(split_list(R"("a, ""b"""=c,5" disc,3" disc)"),
              ElementsAre(R"(a, "b"=c)", "5\" disc", "3\" disc"));
  EXPECT_THAT(split_list("a (m,b,"), ElementsAre("a (m", "b", ""));
  EXPECT_THAT(split_list(""), ElementsAre());
}

TEST_F(Table, IsListedWithEachSignalsRate) {
  const io::Listing listing = io::list(scratch.write(
      "log.csv", "Rig\t7\nnote\ttime\tfast\tslow\n\ts\tm\tm\na\t0\t1\t5\nb\t0.25\t2\t\nc\t0.5\t3\t6\n"));
  EXPECT_EQ(listing.clock, "time");
  EXPECT_FALSE(listing.replay_buffer);
  using testing::FieldsAre;
  EXPECT_THAT(listing.signals,
              ElementsAre(FieldsAre("note", 0, 1, 0, "it has no numbers"), FieldsAre("time", 3, 1, 4, ""),
                          FieldsAre("fast", 3, 1, 4, ""), FieldsAre("slow", 2, 1, 2, "")));
}

TEST_F(Table, OtherFormatsAreNamedWithTheWayToReadThem) {
  EXPECT_REFUSED(read_text("PAR1\x15\x04", columns), "pip install '.[parquet]'");
  EXPECT_REFUSED(read(write_zip({{"xl/workbook.xml", "<a/>"}})), "pip install '.[xlsx]'");
  EXPECT_REFUSED(read_text("#ROSBAG V2.0\n", columns), "pip install '.[ros]'");
  EXPECT_REFUSED(read_text("ULog\x01\x12\x35\x01", columns), "pip install '.[px4]'");
}

TEST_F(Table, WarnsWhereAPointMayMarkThousands) {
  EXPECT_THAT(read_text("x;u\n1.234;2\n999;4\n", columns).findings, ElementsAre(HasSubstr("'1.234'")));
}

TEST_F(Table, AccountsForEveryLine) {
  const io::Dataset data = read_text("Title\nx;u\n1,5;0\n\n# note\n2;0\nx;u\n3;0\n4;0\n", columns);
  EXPECT_EQ(rows_of(data), (Rows{{0, 1.5, 0, 2}, {0, 3, 0, 4}}));
  EXPECT_EQ(data.files[0].format, "table with semicolons and decimal commas");
  for (const char* reason : {"above the header", "empty", "comment", "header again"})
    EXPECT_EQ(left_out(data, reason), 1) << reason;
  EXPECT_EQ(left_out(data, "no successor"), 2);
}

TEST_F(Table, LargeOffsetsKeepTheirPrecision) {
  const io::Dataset data =
      read_text("t,x\n1700000000.000,5412345.001\n1700000000.002,5412345.004\n", {.obs = {"x"}, .time = "t"});
  EXPECT_EQ(rows_of(data), (Rows{{0, 5412345.001, 5412345.004, 1700000000.002 - 1700000000.0}}));
}

TEST_F(Table, RegressionInputsAreTheOtherColumnsOfNumbers) {
  const Columns target{.targets = {"y"}};
  const io::Dataset data = read_text(",A,date,y,b,\n0,1,2024-01-02,2,3,\n1,4,2024-01-03,5,6,\n", target);
  EXPECT_THAT(data.buffer.columns().inputs, ElementsAre("A", "b"));
  EXPECT_EQ(rows_of(data), (Rows{{0, 1, 3, 2}, {1, 4, 6, 5}}));
  EXPECT_THAT(data.findings, ElementsAre(HasSubstr("column 1 ('') is not an input"), HasSubstr("'date'")));
  for (const char* number : {"1.5%", "1.2,5"}) {
    EXPECT_REFUSED(read_text(fmt::format("a;y\n{};3\n", number), target), "line 2, column 1");
  }
  for (const char* text : {"02.01.2024", "1/2/24", "10:30", "run 1", "#1"}) {
    EXPECT_THAT(read_text(fmt::format("a;b;y\n{};2;3\n", text), target).buffer.columns().inputs,
                ElementsAre("b"));
  }
  EXPECT_REFUSED(read_text("\xB0,y\n0,1\n", target), "not UTF-8");

  const std::vector paths{scratch.write("1.csv", "a,b,y\n1,2,3\n"),
                          scratch.write("2.csv", "y,c,b,a\n6,0,5,4\n")};
  EXPECT_EQ(rows_of(io::read(paths, {target})), (Rows{{0, 1, 2, 3}, {0, 4, 5, 6}}));
  EXPECT_EQ(rows_of(read_text("a\n1\n", {.inputs = {"a"}, .targets = {"y"}}, true)), (Rows{{0, 1, 0}}));
}

TEST_F(Table, ADiscreteActionIsChecked) {
  const Columns discrete{.obs = {"x"}, .action = {"u"}, .action_choices = 2};
  EXPECT_EQ(read_text("x,u\n0,1.0\n1,0\n", discrete).buffer.columns(), discrete);
  for (const char* action : {"2", "-1", "0.5"}) {
    EXPECT_REFUSED(read_text(fmt::format("x,u\n0,{}\n1,0\n", action), discrete), "line 2, column 2");
  }
}

TEST_F(Table, ReadsGzipAndPipes) {
  const char* text = "x,u\n1.5,-2\n2.25,0.5\n3,0\n";
  const auto path = scratch.path("log.csv.gz");
  gzFile file = gzopen(path.c_str(), "wb");
  gzputs(file, text);
  gzclose(file);
  EXPECT_EQ(rows_of(read(path, columns)), clean);
  resize_file(path, file_size(path) - 6);
  EXPECT_REFUSED(read(path, columns), "cut short");

  ASSERT_EQ(mkfifo(scratch.path("pipe").c_str(), 0600), 0);
  const std::jthread writer([&] { scratch.write("pipe", text); });
  EXPECT_EQ(rows_of(read(scratch.path("pipe"), columns)), clean);
}

TEST_F(Table, RefusesWhatIsPastTheLimits) {
  EXPECT_REFUSED(read_text(fmt::format("x,u\n1,2{}\n", std::string(limits::kTableColumns, ',')), columns),
                 "line 2 is past the limit");
  EXPECT_REFUSED(
      read_text(fmt::format("x,u\n1,2\n3,{}\n", std::string(2 * limits::kTableRowBytes, '4')), columns),
      "line 3, column 1");
  std::string header = "y";
  std::string row = "\n0";
  for (int i = 0; i <= limits::kInputs; ++i) {
    header += fmt::format(",x{}", i);
    row += ",0";
  }
  EXPECT_REFUSED(read_text(header + row, {.targets = {"y"}}), "the number of input columns is 4097");
}

TEST_F(Table, ANumberMustFillItsCell) {
  const Columns named{.inputs = {"a"}, .targets = {"y"}};
  EXPECT_EQ(rows_of(read_text("a,y\n-.5 ,-2e1\n+1,\"-3\"\n", named)), (Rows{{0, -0.5, -20}, {1, 1, -3}}));
  for (const char* cell : {"--5", "--0", "-+5", "-5-", "(-5)", "5 6", "5e", "0x10", "1e999"}) {
    EXPECT_REFUSED(read_text(fmt::format("a,y\n1,2\n3,{}\n", cell), named), "line 3, column 2");
  }
}

TEST_F(Table, AJumpEndsAnEpisodeWhereverABlockEnds) {
  constexpr int kRows = 60000;
  const Columns named{.obs = {"x"}, .next_obs = {"next"}};
  for (const int step : {1, 2}) {
    std::string text = "x,next\n";
    for (int row = 0; row < kRows; ++row) text += fmt::format("{:20},{:20}\n", row, row + step);
    const io::Dataset data = read_text(text, named);
    EXPECT_EQ(data.buffer.size(), kRows);
    EXPECT_EQ(data.buffer.episodes(), step == 1 ? 1 : kRows);
    EXPECT_EQ(data.files[0].episodes, data.buffer.episodes());
  }
}

// A row of an odd length puts each of its bytes, in time, at the edge of a read.
TEST_F(Table, BlocksAndThreadsChangeNothing) {
  constexpr int kRows = 90000;
  constexpr int kEpisode = 7;
  std::string text = "id,x,u,note\r\n";
  for (int row = 0; row < kRows; ++row)
    text += fmt::format("run {:6},{:6},0,\"two\r\nlines, \"\"q\"\"\"\r\n", row / kEpisode, row);
  const Columns with_id{.obs = {"x"}, .action = {"u"}, .episode = "id"};
  for (const int threads : {1, 3}) {
    std::filesystem::path path = scratch.write("long.csv", text);
    const io::Dataset data = io::read({&path, 1}, {.columns = with_id, .threads = threads});
    ASSERT_EQ(data.buffer.size(), kRows - (kRows + kEpisode - 1) / kEpisode);
    for (std::size_t index = 0; index < data.buffer.size(); ++index) {
      const std::size_t row = index + index / (kEpisode - 1);
      ASSERT_EQ(data.buffer[index].next_obs[0], row + 1);
      ASSERT_EQ(data.buffer[index].position, row % kEpisode);
    }
    path = scratch.write("long.csv", text + "a,b,0,\r\n");
    EXPECT_REFUSED(io::read({&path, 1}, {.columns = with_id, .threads = threads}),
                   fmt::format("line {}, column 2", 2 * kRows + 2));
    path = scratch.write("long.csv", fmt::format("{0}a,b,0,\r\n{0}a,c,0,\r\n", text));
    EXPECT_REFUSED(io::read({&path, 1}, {.columns = with_id, .threads = threads}), "the cell is 'b'");
  }
}

}  // namespace
}  // namespace credence::test
