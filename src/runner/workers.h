#pragma once

#include "cli/options.h"
#include "sweep/sweep.h"

namespace kbench {

// The ordinal of --device cpu.
constexpr int kCpu = -1;

// Starts a worker on each device of the options, and returns the first device. Throws NoDevice.
DeviceInfo start_workers(Sweep& sweep, const RunOptions& options);
// On the first of them alone.
void start_one_worker(Sweep& sweep, const RunOptions& options);
// The sanitizer, where the settings ask for one.
MakeTool tool_for(const Settings& settings);

}  // namespace kbench
