#include "base/process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/errors.h"
#include "base/interrupt.h"
#include "base/stopwatch.h"

namespace kbench {

Process::Process(const std::string& program, const Names& arguments, const std::vector<Redirect>& redirects,
                 bool leads_group)
    : leads_group_(leads_group) {
  std::vector<char*> argv;
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [parent_fd, child_fd] : redirects)
    posix_spawn_file_actions_adddup2(&actions, parent_fd, child_fd);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (leads_group) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  errno = posix_spawnp(&pid_, program.c_str(), &actions, &attributes, argv.data(), environ);
  const std::string failure = errno == 0 ? "" : errno_text();
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (!failure.empty()) throw UsageError("cannot run ", program, ": ", failure);
}

Process::~Process() { wait_at_most(0); }

int Process::wait() {
  while (!has_ended(true)) {
  }
  return *status_;
}

bool Process::has_ended(bool waits) {
  if (status_) return true;
  // It is reaped last, so that its number cannot name another group by the time that this one is killed.
  siginfo_t ended{};
  const int result = waitid(P_PID, pid_, &ended, WEXITED | WNOWAIT | (waits ? 0 : WNOHANG));
  if (result == 0 ? ended.si_pid == 0 : errno == EINTR) return false;
  if (leads_group_ && result == 0) kill(-pid_, SIGKILL);
  waitpid(pid_, &status_.emplace(0), 0);
  while (leads_group_ && waitpid(-pid_, nullptr, 0) > 0) {
  }
  return true;
}

int Process::wait_passing_interrupts() {
  while (!has_ended() && !interrupted()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  if (!has_ended()) kill(pid_, SIGTERM);
  return wait();
}

int Process::wait_at_most(double seconds) {
  const Stopwatch clock;
  while (!has_ended() && clock.seconds() < seconds) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  if (!has_ended()) kill(pid_, SIGKILL);
  return wait();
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
                    std::vector<Redirect>{{ends[1], STDOUT_FILENO}, {ends[1], STDERR_FILENO}},
                    catches_interrupts());
  }
  std::string output;
  for (pollfd watched{reader.get(), POLLIN, 0}; poll(&watched, 1, 100) <= 0 || reader.read_some(output);) {
    if (interrupted()) throw UsageError("interrupted while running ", command.at(0));
  }
  return {process->wait() == 0, output};
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Path own_code_file() {
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_code_file), &symbol, reinterpret_cast<void**>(&object),
          RTLD_DL_LINKMAP);
  return *object->l_name == '\0' ? "/proc/self/exe" : object->l_name;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace kbench
