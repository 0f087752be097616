// The subcommands. Each returns the exit status, or throws UsageError or NoDevice.
#pragma once

#include "cli/options.h"
#include "runner/platform.h"

namespace kbench {

int sweep_command(const RunOptions& options, const Names& command, const Platform& platform);
int watch_command(const RunOptions& options, const Names& command, const Platform& platform);
int list_command(const RunOptions& options, const Platform& platform);
int new_command(const Options& options, const Platform& platform);
int trace_command(const Options& options);
int compare_command(const Options& options);
int report_command(const Options& options);
int export_command(const Options& options);
int merge_command(const Options& options);
int nightly_command(const Options& options, const Names& command);
int doctor_command(const RunOptions& options, const Platform& platform);

// Any of them. Returns the exit status, and throws nothing.
int run_cli(const Names& command, const Platform& platform);

}  // namespace kbench
