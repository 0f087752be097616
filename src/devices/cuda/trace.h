#pragma once

#include "harness/device.h"

namespace kbench {

// The kernels that `launch` runs, through CUPTI. Throws Unsupported when CUPTI cannot be had.
Trace trace_kernels(Stream stream, const Launch& launch, bool capturable);
// Runs `launch` inside the NVTX range "kbench", with the profiler switched on.
void run_profiled(const Launch& launch);

}  // namespace kbench
