#pragma once

#include "results/row.h"

namespace kbench {

struct MultiprocessorLimits {
  int64_t count = 0;
  int64_t threads = 0;
  int64_t blocks = 0;
  int64_t registers = 0;
  int64_t shared_bytes = 0;
  int64_t reserved_shared_bytes = 0;  // that the system adds to each block
};

// Joins the launches that are alike, and works out each one's occupancy and waves.
std::vector<KernelLaunch> summarise_launches(const std::vector<KernelLaunch>& launches,
                                             const MultiprocessorLimits& limits);

}  // namespace kbench
