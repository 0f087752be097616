// The floors of a traced model's entries, measured as those of rows are.
#pragma once

#include "base/json.h"
#include "runner/platform.h"

namespace kbench {

// Takes the device's `ordinal` and `problems`, as Python describes them. Gives the `device`'s name, and
// `floors` with the `us` and the `bound` of each, or null where its tensors do not fit. Throws NoDevice.
Json measure_floors(const Json& request, const Platform& platform);

}  // namespace kbench
