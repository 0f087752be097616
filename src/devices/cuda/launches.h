// What the driver knows of a call's launches without running or tracing them.
#pragma once

#include "harness/occupancy.h"

namespace kbench {

// One for each kernel node of the call's graph. Throws Unsupported.
std::vector<KernelLaunch> captured_launches(Stream stream, const Launch& launch);
MultiprocessorLimits multiprocessor_limits();

// The driver's errors since the last call, which name the limit that a launch broke. Drivers keep them from
// CUDA 12.9 on.
Names take_driver_log();

}  // namespace kbench
