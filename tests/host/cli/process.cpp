#include "tests/host/cli/process.hpp"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <stdexcept>
#include <utility>

#include "host/base/file/whole_file.hpp"

namespace credence::test {

Process::Process(const std::filesystem::path& folder, const std::string& arguments,
                 const std::string& setup) {
  // `exec` leaves the program with the shell's process id, and a redirection in `arguments` comes last and
  // wins.
  std::string script =
      fmt::format("cd '{}' && {} && exec '{}' >'{}' 2>'{}' {}", folder.string(), setup, CREDENCE_PROGRAM,
                  streams_.path("out").string(), streams_.path("err").string(), arguments);
  std::string shell = "/bin/sh";
  std::string flag = "-c";
  const std::array<char*, 4> words = {shell.data(), flag.data(), script.data(), nullptr};
  if (posix_spawn(&id_, shell.c_str(), nullptr, nullptr, words.data(), environ) != 0) {
    throw std::runtime_error("cannot start " + script);
  }
}

Process::~Process() {
  if (id_ == 0) return;
  send(SIGKILL);
  waitpid(id_, nullptr, 0);
}

void Process::await(const std::filesystem::path& file) const {
  while (true) {
    siginfo_t ended{};
    waitid(P_PID, id_, &ended, WEXITED | WNOHANG | WNOWAIT);
    if (std::filesystem::exists(file)) return;
    if (ended.si_pid != 0) throw std::runtime_error("the program ended: " + bytes_of(streams_.path("err")));
    usleep(200);
  }
}

void Process::send(int signal) const {
  if (id_ != 0) kill(id_, signal);
}

Exit Process::wait() {
  int status = 0;
  waitpid(std::exchange(id_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), bytes_of(streams_.path("out")),
          bytes_of(streams_.path("err"))};
}

std::string bytes_of(const std::filesystem::path& path) { return detail::read_file(path); }

}  // namespace credence::test
