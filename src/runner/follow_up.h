// The passes that run a finished row again, to say more about it.
#pragma once

#include "runner/workers.h"

namespace kbench {

// Of a row that is wrong or crashed: the command for a small shape that fails in the same way. Empty for
// none.
std::string shrink(const Row& row, Workers& workers, const Catalogue& catalogue, const RunOptions& options);

// Adds a timed row's counters and findings.
void explain(Row& row, Workers& workers, const Catalogue& catalogue, const RunOptions& options,
             const DeviceInfo& device);

}  // namespace kbench
