#pragma once

#include "core/family.h"
#include "core/row.h"
#include "harness/device.h"

namespace kbench {

struct Floor {
  double us = 0;
  Bound bound = Bound::launch;
};

struct RegionShape {
  Timer timer = Timer::graph;
  Cache cache = Cache::cold;
  int64_t calls = 1;
};

// Microseconds a call of the fastest plain kernel that reads and writes this much.
double streaming_us(Device& device, size_t read_bytes, size_t written_bytes, const RegionShape& shape);
// The least time that `problem` could take, measured as its row was.
Floor measure_floor(Device& device, const Problem& problem, const RegionShape& shape);

}  // namespace kbench
