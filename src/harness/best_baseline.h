#pragma once

#include "harness/bench.h"

namespace kbench {

// Races every other implementation of the kernel's precision that runs here and is right. Notes the times and
// the reasons in `details`. Throws Unsupported when there is none.
Entrant find_best_baseline(Device& device, const BenchSpec& spec, const Implementation& kernel,
                           const Announce& announce, Details& details);

}  // namespace kbench
