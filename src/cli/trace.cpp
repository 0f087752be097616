// `kbench trace`, which hands over to the Python package: only PyTorch can see a model's operations.
#include <sys/wait.h>

#include "base/interrupt.h"
#include "base/process.h"
#include "cli/commands.h"
#include "python/package.h"

namespace kbench {

int trace_command(const Options& options) {
  const RunOptions& run = options.run;
  if (!run.json_out.empty()) {
    refuse_to_replace(run.json_out, {options.trace.file});
    require_writable(run.json_out);
  }
  Names command = python_command(run.python, "_tracing.command");
  command.insert(command.end(),
                 {options.trace.file, concat(run.on_cpu() ? kCpu : parse_gpu_ordinal(run.device)),
                  options.trace.folder, options.trace.saves_tensors ? "tensors" : "", run.json_out});
  catch_interrupts();
  std::optional<Process> python;
  try {
    python.emplace(command.front(), command, std::vector<Redirect>{});
  } catch (const UsageError& error) {
    throw python_not_found(error);
  }
  const int status = python->wait_passing_interrupts();
  if (interrupted()) return kExitInterrupted;
  if (!WIFEXITED(status)) throw UsageError("Python ", describe_exit(status));
  return WEXITSTATUS(status);
}

}  // namespace kbench
