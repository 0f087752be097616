#pragma once

#include "cli/options.h"

namespace kbench {

constexpr size_t kMostCases = 100'000;

// Every shape, implementation, baseline, timer and cache that the options ask for. Throws UsageError.
std::vector<Case> plan_cases(const Families& families, const RunOptions& options);

}  // namespace kbench
