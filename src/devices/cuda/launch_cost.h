// Once a process has changed between streams a few times, each of its kernels takes 0.2 to 0.4 us longer,
// even within a graph. That lasts until the GPU runs another context. It was seen on Hopper with driver 580.
#pragma once

#include "harness/device.h"

namespace kbench {

// Brings the cost of a launch on the current GPU back to that in a fresh process, if it has risen.
void restore_launch_cost(Device& device, int ordinal, bool is_process_fresh);

}  // namespace kbench
