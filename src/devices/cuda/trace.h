#pragma once

#include "harness/device.h"

namespace kbench {

// The kernels that `launch` runs, longest first, through CUPTI. Throws Unsupported when CUPTI cannot be had.
std::vector<KernelTime> trace_kernels(const Launch& launch);
// Runs `launch` inside the NVTX range "kbench", with the profiler switched on.
void run_profiled(const Launch& launch);

}  // namespace kbench
