#include "tests/fuzz/targets.hpp"

#include <credence/io.hpp>

#include <sys/mman.h>
#include <zlib.h>

#include <array>
#include <stdexcept>

#include "host/base/file/archive.hpp"
#include "host/base/file/descriptor.hpp"
#include "host/base/options/list.hpp"
#include "host/log/checks/checks.hpp"
#include "host/log/checks/transitions.hpp"
#include "host/log/read/array_columns.hpp"
#include "host/log/read/listing.hpp"
#include "host/log/read/npy.hpp"
#include "host/log/read/python_json.hpp"
#include "host/log/read/table.hpp"

namespace credence::test {

namespace {

void insist(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

template <typename Work>
bool accepts(const Work& work) try {
  work();
  return true;
} catch (const InputError&) {
  return false;
}

const std::array<io::ReadOptions, kReadings>& readings() {
  static const std::array<io::ReadOptions, kReadings> all{
      {{},
       {.columns = {.obs = {"x"}, .action = {"u"}, .time = "t", .episode = "e"}},
       {.columns = {.obs = {"x"},
                    .action = {"u"},
                    .reward = "y",
                    .action_choices = 3,
                    .next_obs = {"n"},
                    .done = "d"}},
       {.columns = {.obs = {"x"}, .time = "t", .next_obs = {"n"}}, .inputs_only = true},
       {.columns = {.targets = {"y"}}},
       {.columns = Columns::transitions(2, 1)},
       {.columns = {.inputs = {"obs[1]"}, .targets = {"y"}}},
       {.columns = {.obs = {"x"}, .action = {"u"}, .time = "X_Value"}}}};
  return all;
}

/// The input as a file.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes) : file_(memfd_create("fuzz", 0)) {
    insist(write(file_.number(), bytes.data(), bytes.size()) == std::ssize(bytes), "the input is written");
  }
  [[nodiscard]] std::filesystem::path path() const { return fmt::format("/proc/self/fd/{}", file_.number()); }

 private:
  detail::Descriptor file_;
};

void make_transitions(io::detail::FileLog log, const io::ReadOptions& options) {
  if (options.inputs_only) {
    io::detail::check_inputs(log);
  } else {
    io::detail::check_file(log);
  }
  for (const Signal* signal : log.all_signals())
    insist(signal->size() == log.rows(), "each signal has every row");
  io::detail::check_together({&log, 1}, options.checks);
  ReplayBuffer buffer(log.columns);
  (options.inputs_only ? io::detail::move_inputs : io::detail::move_transitions)(log, buffer);
  for (const Signal* signal : log.all_signals()) insist(signal->empty(), "every value is used");
  insist(log.summary.transitions == buffer.size(), "the summary counts the rows");
  insist(log.summary.episodes == buffer.episodes(), "the summary counts the episodes");
}

/// An npz file without the zip around it, whose checksums would stop nearly every mutation. Each array is its
/// name, '=', its npy bytes and "\n--\n". Its bytes are also the attribute of that name.
class LooseArrays final : public io::detail::ArrayFile {
 public:
  explicit LooseArrays(std::string_view bytes) {
    constexpr std::string_view kEnd = "\n--\n";
    for (std::size_t end = bytes.find(kEnd); end != std::string_view::npos; end = bytes.find(kEnd)) {
      const std::string_view member = bytes.substr(0, end);
      const std::string name(member.substr(0, member.find('=')));
      members_[name] = member.substr(member.find('=') + 1);
      add(name, open(name).info());
      bytes.remove_prefix(end + kEnd.size());
    }
  }

  [[nodiscard]] std::string_view container() const override { return "loose arrays"; }
  [[nodiscard]] std::optional<std::string> attribute(const std::string& name) const override {
    return members_.contains(name) ? std::optional(std::string(members_.at(name))) : std::nullopt;
  }

 private:
  [[nodiscard]] io::detail::NpyArray open(const std::string& name) const {
    const auto source = [rest = members_.at(name)](char* buffer, std::size_t count) mutable {
      detail::require(count <= rest.size(), "it is cut short");
      rest.remove_prefix(rest.copy(buffer, count));
    };
    return {source, members_.at(name).size()};
  }

  [[nodiscard]] io::detail::Values read_values(const std::string& name) const override {
    io::detail::Values values = open(name).read_values();
    insist(values.size() == info(name).rows() * info(name).width(), "an array has the size that it declares");
    return values;
  }

  std::map<std::string, std::string_view> members_;
};

io::detail::FileLog read_npz(std::string_view bytes, const io::ReadOptions& options) {
  if (options.columns == Columns{}) accepts([&] { io::detail::list_arrays(LooseArrays(bytes), ""); });
  if (!bytes.starts_with("PK\3\4")) return io::detail::read_arrays(LooseArrays(bytes), options);
  return io::detail::read_arrays(*io::detail::open_npz(MemoryFile(bytes).path()), options);
}

/// So that mutations reach what lies behind the checksum.
std::string with_true_checksum(std::string bytes) {
  constexpr std::string_view kKey = R"("checksum":")";
  const std::size_t key = bytes.find(kKey);
  if (key == std::string::npos) return bytes;
  bytes.erase(key + kKey.size(), 8);
  const uLong crc = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  return bytes.insert(key + kKey.size(), fmt::format("{:08x}", crc));
}

bool fuzz_archive(std::string_view bytes) {
  detail::Archive archive;
  if (!accepts([&] { archive = detail::decode_archive(with_true_checksum(std::string(bytes))); }))
    return false;
  const std::string written = detail::encode_archive(archive);
  insist(detail::encode_archive(detail::decode_archive(written)) == written, "what is written reads back");
  return true;
}

/// The small parsers: a flag's list, Python's JSON, and the walk over a MATLAB file's variables.
bool fuzz_small(std::string_view bytes) {
  const std::vector<std::string> entries = detail::split_list(bytes);
  if (!bytes.empty() && bytes.find_first_of("\"([{") == std::string_view::npos)
    insist(std::ssize(entries) == std::ranges::count(bytes, ',') + 1, "each plain comma parts two entries");
  nlohmann::json value;
  const bool is_json = accepts([&] { value = io::detail::parse_python_json(std::string(bytes), "it"); });
  const nlohmann::json strict = nlohmann::json::parse(bytes, nullptr, /*allow_exceptions=*/false);
  if (is_json && strict.is_object()) insist(value == strict, "plain JSON has the library's value");
  int version = 0;
  accepts([&] { version = io::detail::matlab_version(MemoryFile(bytes).path()); });
  return is_json || version != 0;
}

}  // namespace

bool fuzz(std::string_view target, std::string_view bytes, std::size_t reading) {
  if (target == "archive") return fuzz_archive(bytes);
  const io::ReadOptions& options = readings().at(reading);
  if (target == "npz") return accepts([&] { make_transitions(read_npz(bytes, options), options); });
  if (target == "small") return fuzz_small(bytes);
  insist(target == "table" || target == "labview", "the target is one of those that are named");
  const MemoryFile file(fmt::format("{}{}", target == "labview" ? "LabVIEW Measurement\n" : "", bytes));
  using io::detail::BlockStream;
  if (options.columns == Columns{}) accepts([&] { io::detail::list_table(BlockStream(file.path()), ""); });
  return accepts(
      [&] { make_transitions(io::detail::read_table(BlockStream(file.path()), options), options); });
}

}  // namespace credence::test
