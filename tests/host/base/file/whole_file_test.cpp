#include "host/base/file/whole_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <grp.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include <atomic>
#include <csignal>
#include <random>
#include <thread>

#include "host/base/file/archive.hpp"
#include "host/base/file/authorship.hpp"
#include "host/base/file/descriptor.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace {
std::atomic<bool> has_no_locks = false;
}

/// The linker puts it in place of the C library's, so that a test can have a file system without locks.
extern "C" int __wrap_flock(int descriptor, int operation) {
  if (!has_no_locks) return static_cast<int>(syscall(SYS_flock, descriptor, operation));
  errno = ENOLCK;
  return -1;
}

namespace credence::detail {
namespace {

namespace fs = std::filesystem;

class WholeFile : public testing::Test {
 protected:
  [[nodiscard]] long files() const { return std::distance(fs::directory_iterator(scratch.path()), {}); }

  static std::string own(const std::string& text) { return sealed(std::string(kBlankSeal) + text); }

  const std::string old = own("old"), brief = own("short");
  test::Scratch scratch;
  fs::path path = scratch.write("model", old);
  const std::string one = own(std::string(300000, '1'));
  const std::string two = own(std::string(200000, '2'));
};

TEST_F(WholeFile, SavesWhereThereAreNoLocks) {
  has_no_locks = true;
  {
    const std::jthread other([&] {
      for (int i = 0; i < 20; ++i) write_file(path, one);
    });
    for (int i = 0; i < 20; ++i) write_file(path, two);
  }
  has_no_locks = false;
  EXPECT_TRUE(read_file(path) == one || read_file(path) == two);
  EXPECT_EQ(files(), 1);
}

TEST_F(WholeFile, KeepsAnotherUsersOwnershipWhereItMay) {
  constexpr uid_t kOwner = 4242, kWriter = 4243;
  constexpr gid_t kGroup = 4300;
  if (chown(path.c_str(), kOwner, kGroup) != 0) GTEST_SKIP() << "only root can give a file away";
  fs::permissions(path, static_cast<fs::perms>(0664));
  const auto owner_group_and_mode = [&] {
    struct stat status {};
    stat(path.c_str(), &status);
    return std::tuple(status.st_uid, status.st_gid, status.st_mode & ACCESSPERMS);
  };
  write_file(path, one);
  EXPECT_EQ(owner_group_and_mode(), std::tuple(kOwner, kGroup, 0664U));

  const auto write_as_a_colleague = [&](const std::string& bytes) {
    if (setgroups(1, &kGroup) != 0 || setgid(kWriter) != 0 || setuid(kWriter) != 0) _exit(1);
    write_file(path, bytes);
    _exit(0);
  };
  fs::permissions(scratch.path(), fs::perms::all | fs::perms::sticky_bit);
  EXPECT_EXIT(write_as_a_colleague(brief), testing::ExitedWithCode(0), "");
  EXPECT_EQ(read_file(path), brief);
  EXPECT_EQ(owner_group_and_mode(), std::tuple(kOwner, kGroup, 0664U));

  // Where the file is replaced, a colleague in the same group cannot give it back, but keeps the rest.
  fs::permissions(scratch.path(), fs::perms::all);
  EXPECT_EXIT(write_as_a_colleague(two), testing::ExitedWithCode(0), "");
  EXPECT_TRUE(read_file(path) == two);
  EXPECT_EQ(owner_group_and_mode(), std::tuple(kWriter, kGroup, 0664U));
}

TEST_F(WholeFile, ReplacesAFileAndKeepsItsMode) {
  const fs::perms mode = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_write;
  fs::permissions(path, mode);
  write_file(path, one);
  EXPECT_EQ(read_file(path), one);
  EXPECT_EQ(fs::status(path).permissions(), mode);
  EXPECT_EQ(files(), 1);
}

TEST_F(WholeFile, WritesThroughLinks) {
  for (const char* target : {"model", "not-yet"}) {
    const fs::path link = scratch.path(fmt::format("link-to-{}", target));
    fs::create_symlink(target, link);
    write_file(link, "new");
    EXPECT_TRUE(fs::is_symlink(link));
    EXPECT_EQ(read_file(scratch.path(target)), "new");
  }
}

TEST_F(WholeFile, WritesIntoAPipe) {
  const fs::path pipe = scratch.path("pipe");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  require_writable(pipe);
  const std::jthread writer([&] { write_file(pipe, one); });
  EXPECT_EQ(read_file(pipe), one);
  EXPECT_TRUE(fs::is_fifo(pipe));
}

// As /dev/stdout is, when the shell has sent it to a file.
TEST_F(WholeFile, DoesNotReplaceTheFileBehindADescriptor) {
  const Descriptor output(open(path.c_str(), O_WRONLY | O_APPEND));
  write_file(fmt::format("/dev/fd/{}", output.number()), " new");
  ASSERT_EQ(write(output.number(), "!", 1), 1);
  EXPECT_EQ(read_file(path), old + " new!");
}

TEST_F(WholeFile, AFullDiskLeavesTheOldFile) {
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit full{1000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &full), 0);
  EXPECT_THAT([&] { write_file(path, one); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("model: File too large")));
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(read_file(path), old);
  EXPECT_EQ(files(), 1);
}

TEST_F(WholeFile, KillsLeaveOneWholeFileAndNoPileOfDrafts) {
  write_file(path, one);
  // An exception must end the child, not run the remaining tests in it.
  const auto write_for_ever = [&](int turn) {
    try {
      while (true) write_file(path, turn++ % 2 == 0 ? one : two);
    } catch (const Error&) {
      _exit(1);
    }
  };
  std::mt19937 engine(1);
  for (int round = 0; round < 100; ++round) {
    const pid_t writer = fork();
    ASSERT_GE(writer, 0);
    if (writer == 0) write_for_ever(round);
    std::this_thread::sleep_for(std::chrono::microseconds(engine() % 5000));
    kill(writer, SIGKILL);
    int status = 0;
    waitpid(writer, &status, 0);
    ASSERT_TRUE(WIFSIGNALED(status));
    const std::string left = read_file(path);
    ASSERT_TRUE(left == one || left == two) << "round " << round;
    ASSERT_LE(files(), 2);
  }
  write_file(path, brief);
  EXPECT_EQ(read_file(path), brief);
  EXPECT_EQ(files(), 1);
}

TEST_F(WholeFile, TwoWritersTakeTurns) {
  const auto keep_writing = [&](const std::string& bytes) {
    for (int round = 0; round < 20; ++round) {
      write_file(path, bytes);
      const std::string seen = read_file(path);
      EXPECT_TRUE(seen == one || seen == two);
    }
  };
  const std::jthread other(keep_writing, one);
  keep_writing(two);
}

TEST_F(WholeFile, ChecksAPathWithoutChangingAnything) {
  require_writable(path);
  require_writable(scratch.path("new"));
  EXPECT_EQ(read_file(path), old);
  EXPECT_EQ(files(), 1);
  EXPECT_REFUSED(require_writable(scratch.path("no/such")), "no/such: No such file");
  EXPECT_REFUSED(require_writable(scratch.path()), "Is a directory");
  EXPECT_REFUSED(require_writable(path / "below"), "Not a directory");
  EXPECT_REFUSED(require_writable(""), "empty");
}

TEST_F(WholeFile, ReplacesOnlyItsOwnUnchangedOutput) {
  const std::string model = encode_archive({}), table = "y_mean,y_model_sd,y_noise_sd\n1,2e-3,nan\n";
  std::string checked_out = own("\nline\n");
  checked_out.insert(checked_out.size() - 1, "\r");
  for (const std::string& ours : {std::string(), checked_out, table, model})
    write_file(scratch.write("copy", ours), model);
  for (const std::string& theirs : {std::string("notes"), std::string("x,y\n1,2\n"), old + "edited",
                                    table + "a note\n", model + " ", old.substr(0, kBlankSeal.size() - 3)}) {
    const fs::path file = scratch.write("theirs", theirs);
    EXPECT_REFUSED(require_writable(file), "did not write it");
    EXPECT_REFUSED(write_file(file, model), "did not write it");
    EXPECT_EQ(read_file(file), theirs);
  }
  EXPECT_REFUSED(write_file(scratch.path("copy"), table), "is a model");
}

TEST_F(WholeFile, AnAttributeTellsThatATablesNumbersWereChanged) {
  const std::string table = "y_mean,y_model_sd,y_noise_sd\n1,2,3\n";
  const fs::path file = scratch.path("table");
  write_file(file, table);
  if (listxattr(file.c_str(), nullptr, 0) <= 0) GTEST_SKIP() << "this file system has no attributes";
  write_file(file, table + "4,5,6\n");
  require_writable(scratch.write("table", table));
  EXPECT_REFUSED(require_writable(scratch.write("table", table + "7,8,9\n")), "changed since");
}

TEST_F(WholeFile, ASetLosesItsStaleFilesAndLeavesTheUsers) {
  const fs::path folder = scratch.path("result");
  write_files({folder / "", {{"a", "1"}, {"stale", "1"}, {"edited", "1"}}, "kind"});
  write_files({folder, {{"other", "1"}}, "another"});
  scratch.write("result/edited", "2");
  scratch.write("result/mine", "2");
  fs::copy(folder, scratch.path("copy"));
  for (const fs::path& each : {folder, scratch.path("copy")}) {
    for (const char* name : {"edited", "mine"})
      EXPECT_REFUSED(write_files({each, {{"a", "3"}, {name, "3"}}, "kind"}), "did not write it");
    EXPECT_REFUSED(write_files({each, {{"../a", "3"}}, "kind"}), "plain name");
    EXPECT_EQ(read_file(each / "a"), "1");
    write_files({each, {{"a", "3"}, {"b", "3"}}, "kind"});
    std::map<std::string, std::string> left;
    for (const fs::directory_entry& entry : fs::directory_iterator(each)) {
      EXPECT_FALSE(entry.is_symlink());
      if (!entry.path().filename().string().starts_with(".credence-"))
        left[entry.path().filename()] = read_file(entry);
    }
    EXPECT_EQ(left, (decltype(left){{"a", "3"}, {"b", "3"}, {"edited", "2"}, {"mine", "2"}, {"other", "1"}}));
  }
}

TEST_F(WholeFile, ASetWritesThroughLinksAndKeepsModes) {
  fs::create_directory(scratch.path("src"));
  fs::create_symlink("../model", scratch.path("src/x.h"));
  fs::permissions(path, fs::perms::owner_all);
  write_files({scratch.path("src"), {{"x.c", one}, {"x.h", two}}});
  EXPECT_EQ(fs::read_symlink(scratch.path("src/x.h")), "../model");
  EXPECT_TRUE(read_file(path) == two);
  EXPECT_EQ(fs::symlink_status(path).permissions(), fs::perms::owner_all);
}

TEST_F(WholeFile, TwoWritersOfASetTakeTurns) {
  const auto keep_writing = [&](const std::string& bytes) {
    for (int round = 0; round < 10; ++round)
      write_files({scratch.path(), {{"model", bytes}, {"other", bytes}}});
  };
  {
    const std::jthread other(keep_writing, old);
    keep_writing(brief);
  }
  EXPECT_EQ(read_file(path), read_file(scratch.path("other")));
  EXPECT_EQ(files(), 2);
}

TEST_F(WholeFile, SaysWhyItCannotRead) {
  EXPECT_REFUSED(read_file(scratch.path("absent")), "absent: No such file");
  EXPECT_REFUSED(read_file(scratch.path()), "Is a directory");
}

}  // namespace
}  // namespace credence::detail
