// Why a timed row is slower than its floor, from its launches and any hardware counters.
#pragma once

#include "results/row.h"

namespace kbench {

// At most three sentences, largest first, each with its evidence and what to try.
Names find_causes(const Row& row, const DeviceInfo& device);

}  // namespace kbench
