// Turning regions into samples: how many calls, how many rounds, and in what order.
#pragma once

#include "harness/device.h"
#include "results/statistics.h"

namespace kbench {

constexpr int64_t kMaxAdaptiveIters = 200;

// A rough time of one call that has run before, to size regions with.
double estimate_call_us(Device& device, const Launch& launch);
int64_t calls_to_fill(double region_us, double call_us, int64_t most);
// The median of `runs` runs, after one that is not counted.
double typical_us(Device& device, Region& region, Cache cache, int runs);

struct PairedSamples {
  Samples kernel;
  Samples baseline;
};

struct Pairing {
  // Each times one region, from restored state, and returns microseconds a call.
  std::function<double()> kernel;
  std::function<double()> baseline;
  // More than one under the event timer, where a region is one call and a round's sample their median.
  int64_t regions_per_round = 1;
  int64_t calls_per_region = 1;
  std::function<bool()> is_power_capped = [] { return false; };
};

// Alternates the sides A-B-B-A, for the rounds that were asked for, or else until the speedup is known
// to 1% or the time is spent. At the power cap, rounds count only once the GPU's clock has settled.
PairedSamples run_rounds(const Pairing& pairing, const Settings& settings);

}  // namespace kbench
