#pragma once

#include "model/family.h"

namespace kbench::testing {

// out = 2 * x, and total += x in place, on the host. `reference` takes 10 us and `tuned` 4; the other
// implementations are each faulty in the way that their name says.
Family toy_family();

}  // namespace kbench::testing
