#include "host/base/file/whole_file.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/files.hpp"

namespace credence::test {
namespace {

class FuzzCorpus : public testing::TestWithParam<const char*> {};

// The corpus holds the fuzzers' seeds and everything that they have found.
TEST_P(FuzzCorpus, IsAcceptedOrRefusedAsNamed) {
  int files = 0;
  for (const auto& file :
       std::filesystem::directory_iterator(source_path("tests/fuzz/corpus") / GetParam())) {
    const bool valid = !file.path().filename().string().starts_with("refused-");
    bool accepted = false;
    for (std::size_t reading = 0; reading < kReadings; ++reading) {
      accepted |= fuzz(GetParam(), detail::read_file(file), reading);
    }
    EXPECT_EQ(accepted, valid) << file;
    ++files;
  }
  EXPECT_GT(files, 0);
}

INSTANTIATE_TEST_SUITE_P(Parsers, FuzzCorpus, testing::Values("table", "labview", "npz", "archive", "small"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace credence::test
