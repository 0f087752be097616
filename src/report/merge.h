#pragma once

#include "results/row.h"

namespace kbench {

struct NamedResult {
  std::string path;
  Result result;
};

struct Merged {
  Result result;
  Names gaps;  // shards that are missing or unfinished
};

// Joins the shards of one sweep, or whole results with no row in common. Throws UsageError for doubled
// shards or rows, and for shards of different sweeps.
Merged merge_results(std::vector<NamedResult> parts);

}  // namespace kbench
