#include <csignal>
#include <iostream>

#include "base/interrupt.h"
#include "cli/commands.h"
#include "runner/serve.h"
#include "sweep/channel.h"

namespace kbench {
namespace {

int dispatch(const Names& command, const Platform& platform) {
  if (command.size() == 2 && command[1] == kWorkerArgument) return serve_as_worker(platform, {});
  const std::optional<Options> options = parse_options(command);
  if (!options) return kExitOk;
  if (options->subcommand == "list") return list_command(options->run, platform);
  if (options->subcommand == "new") return new_command(*options, platform);
  if (options->subcommand == "trace") return trace_command(*options);
  if (options->subcommand == "compare") return compare_command(*options);
  if (options->subcommand == "report") return report_command(*options);
  if (options->subcommand == "export") return export_command(*options);
  if (options->subcommand == "merge") return merge_command(*options);
  if (options->subcommand == "nightly") return nightly_command(*options, command);
  if (options->subcommand == "doctor") return doctor_command(options->run, platform);
  if (options->run.watch) return watch_command(options->run, command, platform);
  return sweep_command(options->run, command, platform);
}

}  // namespace

int run_cli(const Names& command, const Platform& platform) {
  hold_standard_descriptors();
  // A closed pipe or a size limit must come back as a failed write, so that it can be reported.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return dispatch(command, platform);
  } catch (const NoDevice& error) {
    if (interrupted()) return kExitInterrupted;
    std::cerr
        << "kbench: no usable GPU: " << error.what()
        << "\nRun `kbench doctor` for more, or take a first look with `kbench --device cpu --mode smoke`.\n";
    return kExitNoDevice;
  } catch (const std::exception& error) {
    std::cerr << "kbench: " << error.what() << '\n';
    return interrupted() ? kExitInterrupted : kExitUsage;
  }
}

}  // namespace kbench

extern "C" KB_EXPORT int kbench_main(int argc, char** argv) {
  return kbench::run_cli({argv, argv + argc}, kbench::real_platform());
}
