#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/process.h"

namespace kbench {

// Runs a kbench command, and returns its exit status. Its table goes to standard error, so that a nightly's
// standard output is Markdown alone.
inline int run_sweep(const Names& command) {
  const int status =
      Process(command.front(), command, {{STDERR_FILENO, STDOUT_FILENO}}).wait_passing_interrupts();
  return WIFEXITED(status) ? WEXITSTATUS(status) : kExitInterrupted;
}

}  // namespace kbench
