#pragma once

#include "runner/catalogue.h"

namespace kbench {

constexpr size_t kMaxCases = 100'000;

// Those asked for, or the default. They throw UsageError.
std::vector<Timer> timers_of(const RunOptions& options);
std::vector<Cache> caches_of(const RunOptions& options);
std::vector<Pass> passes_of(const RunOptions& options);

// Every shape, implementation, baseline, timer and cache that the options ask for. Throws UsageError.
std::vector<Case> plan_cases(const Catalogue& catalogue, const RunOptions& options, const DeviceInfo& device);

// Says what is measured in place of the default implementations and baselines that cannot run here.
Names substitution_notes(const Catalogue& catalogue, const std::vector<Case>& cases,
                         const RunOptions& options, const DeviceInfo& device);

}  // namespace kbench
