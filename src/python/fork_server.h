// A Python that imports PyTorch once, and forks a fresh worker for each artifact. _worker.py is its other
// end.
//   server: one line when it has imported, which is empty or says why it could not
//   parent: a byte for each worker, which carries the worker's channel
//   server: a line with the worker's process id
#pragma once

#include "base/process.h"

namespace kbench {

class ForkServer {
 public:
  // Returns at once, while the server imports. `python` is as for python_command.
  ForkServer(const std::string& python, bool on_cpu);

  // Why it cannot serve, or empty. Waits for its imports. Throws NoDevice on an interrupt.
  const std::string& obstacle();
  // The server first imports torch.compile's modules if `compiles`, so that later workers have them too.
  std::unique_ptr<Process> fork(int channel_fd, bool compiles);
  // Of a worker that is no fork, for a tool to watch from its start.
  const Names& worker_command() const { return worker_command_; }

 private:
  // Empty once the server is gone.
  std::optional<std::string> read_line();

  Names worker_command_;
  FileDescriptor socket_;
  std::optional<Process> process_;
  std::optional<std::string> obstacle_;
};

}  // namespace kbench
