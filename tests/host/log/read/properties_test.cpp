#include <fmt/format.h>
#include <rapidcheck.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <sstream>

#include "host/base/file/archive.hpp"
#include "tests/host/log/read/reading.hpp"

namespace credence::test {
namespace {

/// As rc::check, but with a fixed seed.
void expect_always(const std::function<void()>& property) {
  const auto result = rc::detail::checkTestable([&] { property(); }, rc::detail::TestMetadata{},
                                                rc::detail::TestParams{.seed = 1});
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << message.str();
}

std::size_t any_count(std::size_t least, std::size_t most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

bool any_flag() { return any_count(0, 1) == 1; }

/// Any finite bit pattern: subnormal, huge, and with all 17 digits.
std::vector<double> any_values(std::size_t count) {
  std::vector<double> values(count);
  for (double& value : values) {
    value = std::bit_cast<double>(any_count(0, SIZE_MAX - 1));
    if (!std::isfinite(value)) value = 0;
  }
  return values;
}

std::string any_text(std::string_view alphabet) {
  std::string text(any_count(0, 6), ' ');
  for (char& letter : text) letter = alphabet[any_count(0, alphabet.size() - 1)];
  return text;
}

/// Episodes of any lengths, and the transitions that they hold.
struct AnyEpisodes {
  std::vector<double> obs;
  std::vector<double> actions;
  std::vector<double> ids;
  std::vector<double> ends;
  Rows rows;

  AnyEpisodes() {
    for (std::size_t episode = any_count(1, 6); episode > 0; --episode) {
      const std::size_t length = any_count(episode == 1 ? 2 : 1, 5);
      const std::vector<double> values = any_values(2 * length);
      for (std::size_t step = 0; step < length; ++step) {
        obs.push_back(values[2 * step]);
        actions.push_back(values[2 * step + 1]);
        ids.push_back(static_cast<double>(episode));
        ends.push_back(step + 1 == length ? 1 : 0);
        if (step + 1 < length)
          rows.push_back({static_cast<double>(step), obs.back(), actions.back(), values[2 * step + 2]});
      }
    }
  }
};

/// One way of saving a table.
class AnyDialect {
 public:
  [[nodiscard]] std::string line(const std::vector<std::string>& cells) const {
    std::string text = any_count(0, 5) == 0 ? line_end_ : "";
    for (const std::string& cell : cells) {
      const bool quote = any_flag() || cell.find_first_of(",;\t\"\n") != std::string::npos;
      text.append(any_count(0, 1), ' ').append(quote ? 1 : 0, '"');
      for (const char letter : cell) text.append(letter == '"' ? 2 : 1, letter);
      text.append(quote ? 1 : 0, '"').append(any_count(0, 1), ' ').push_back(separator_);
    }
    if (!trailing_separator_) text.pop_back();
    return text + line_end_;
  }

  [[nodiscard]] std::string number(double value) const {
    std::string text = fmt::format("{}", value);
    if (decimal_comma_) std::ranges::replace(text, '.', ',');
    return text;
  }

 private:
  char separator_ = ",;\t"[any_count(0, 2)];
  bool decimal_comma_ = any_flag();
  bool trailing_separator_ = any_flag();
  std::string line_end_ = std::array{"\n", "\r\n", "\r"}[any_count(0, 2)];
};

using Property = Reading;

TEST_F(Property, ATableInAnyDialectKeepsItsBitsAndItsEpisodes) {
  expect_always([&] {
    const AnyEpisodes data;
    const AnyDialect dialect;
    std::string text = any_flag() ? "A title\n" : "";
    text += dialect.line({"x", "note", "u", "id", "end"});
    for (std::size_t row = 0; row < data.obs.size(); ++row) {
      text += dialect.line({dialect.number(data.obs[row]), any_text("a1#,;\t\"\n "),
                            dialect.number(data.actions[row]), dialect.number(data.ids[row]),
                            dialect.number(data.ends[row])});
    }
    RC_ASSERT(rows_of(read_text(text, {.obs = {"x"}, .action = {"u"}, .episode = "id"})) == data.rows);
    RC_ASSERT(rows_of(read_text(text, {.obs = {"x"}, .action = {"u"}, .done = "end"})) == data.rows);
  });
}

TEST_F(Property, ArraysKeepTheirBitsAndTheirEpisodes) {
  expect_always([&] {
    const AnyEpisodes data;
    const std::vector shape{data.obs.size()};
    TestArrays arrays{{"observations", {shape, data.obs}},
                      {"actions", {shape, data.actions}},
                      {"terminals", {shape}},
                      {"timeouts", {shape}}};
    for (const double end : data.ends) {
      const bool terminal = any_flag();
      arrays["terminals"].values.push_back(terminal ? end : 0);
      arrays["timeouts"].values.push_back(terminal ? 0 : end);
    }
    const io::Dataset read_back = read(any_flag() ? write_npz(arrays) : write_hdf5(arrays, any_flag()));
    RC_ASSERT(rows_of(read_back) == data.rows);
    RC_ASSERT(read_back.buffer.size() + left_out(read_back, "") == data.obs.size());
  });
}

TEST_F(Property, AModelFileReadsBackWhole) {
  expect_always([] {
    detail::Archive archive;
    for (std::size_t count = any_count(0, 4); count > 0; --count) {
      detail::Tensor tensor{.shape = {any_count(0, 3), any_count(0, 3)}};
      const std::size_t size = tensor.shape[0] * tensor.shape[1];
      tensor.values = std::vector<float>(size, static_cast<float>(any_count(0, 1000)));
      if (any_flag()) tensor.values = any_values(size);
      archive.tensors[any_text("ab.\"\\")] = tensor;
      archive.metadata[any_text("ab\"\\")] = any_text("a\"\\\n{}:");
    }
    RC_ASSERT(detail::decode_archive(detail::encode_archive(archive)) == archive);
  });
}

}  // namespace
}  // namespace credence::test
