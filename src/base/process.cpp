#include "base/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/errors.h"
#include "base/stopwatch.h"

namespace kbench {

Process::Process(const std::string& program, const Names& arguments, const std::vector<Redirect>& redirects) {
  std::vector<char*> argv;
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [parent_fd, child_fd] : redirects)
    posix_spawn_file_actions_adddup2(&actions, parent_fd, child_fd);
  errno = posix_spawnp(&pid_, program.c_str(), &actions, nullptr, argv.data(), environ);
  const std::string failure = errno == 0 ? "" : errno_text();
  posix_spawn_file_actions_destroy(&actions);
  if (!failure.empty()) throw UsageError("cannot run ", program, ": ", failure);
}

Process::~Process() { wait_at_most(0); }

int Process::wait() {
  while (!status_) {
    int status = 0;
    if (waitpid(pid_, &status, 0) == pid_ || errno != EINTR) status_ = status;
  }
  return *status_;
}

int Process::wait_at_most(double seconds) {
  const Stopwatch clock;
  while (!status_) {
    int status = 0;
    if (waitpid(pid_, &status, WNOHANG) != 0) {
      status_ = status;
    } else if (clock.seconds() >= seconds) {
      kill(pid_, SIGKILL);
      return wait();
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }
  return *status_;
}

std::string describe_exit(int status) {
  if (WIFEXITED(status)) return concat("exited with status ", WEXITSTATUS(status));
  return concat("was killed by signal ", WTERMSIG(status), " (", strsignal(WTERMSIG(status)), ")");
}

CommandResult run_command(const Names& command) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw UsageError("cannot run ", command.at(0), ": ", errno_text());
  const FileDescriptor reader(ends[0]);
  std::optional<Process> process;
  {
    const FileDescriptor writer(ends[1]);
    process.emplace(command.at(0), command,
                    std::vector<Redirect>{{ends[1], STDOUT_FILENO}, {ends[1], STDERR_FILENO}});
  }
  std::string output;
  while (reader.read_some(output)) {
  }
  return {process->wait() == 0, output};
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace kbench
