// Child processes. Arguments go as a vector, never through a shell.
#pragma once

#include <sys/types.h>

#include <optional>

#include "base/files.h"
#include "base/text.h"

namespace kbench {

struct Redirect {
  int parent_fd;
  int child_fd;
};

// Killed when destroyed, unless it has ended. One that leads a process group takes the group with it.
class Process {
 public:
  // `program` is looked up on PATH. Throws UsageError when it cannot be started.
  Process(const std::string& program, const Names& arguments, const std::vector<Redirect>& redirects,
          bool leads_group = false);
  // Of a group leader that has become this process's child in another way.
  explicit Process(pid_t adopted) : pid_(adopted), leads_group_(true) {}
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // The status, as waitpid gives it.
  int wait();
  // The same, and passes an interrupt on to it.
  int wait_passing_interrupts();
  // Kills it if it has not ended within `seconds`.
  int wait_at_most(double seconds);

 private:
  bool has_ended(bool waits = false);

  pid_t pid_ = 0;
  bool leads_group_;
  std::optional<int> status_;
};

// "exited with status 3", "was killed by signal 11 (Segmentation fault)"
std::string describe_exit(int status);

struct CommandResult {
  bool succeeded = false;
  std::string output;  // standard output and error, as they came
};

// An interrupt ends it, and throws UsageError.
CommandResult run_command(const Names& command);

// The program or library that holds this code.
Path own_code_file();

std::string host_name();
// Empty when unset.
std::string environment_variable(const char* name);

}  // namespace kbench
