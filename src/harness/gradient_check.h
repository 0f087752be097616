// The backward pass of a Python kernel whose inputs ask for gradients.
#pragma once

#include "harness/bench.h"

namespace kbench {

// Does nothing unless the kernel's plan has put `gradients` in the row's details. Throws CheckFailure.
void check_gradients(Device& device, BenchSpec spec, const Implementation& kernel, const Announce& announce,
                     Row& row);

}  // namespace kbench
