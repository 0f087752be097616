#include "harness/rounds.h"

#include <algorithm>

#include "base/stopwatch.h"

namespace kbench {
namespace {

constexpr size_t kRoundsWhenOutOfTime = 4;
constexpr size_t kRoundsBeforeTrusting = 10;
constexpr size_t kMaxAdaptiveRounds = 200;
constexpr double kWantedPrecision = 0.01;

bool has_enough(const PairedSamples& samples, const Settings& settings, double seconds) {
  const size_t rounds = samples.kernel.size();
  if (settings.rounds) return rounds >= static_cast<size_t>(*settings.rounds);
  if (rounds < kRoundsWhenOutOfTime || rounds % 2 != 0) return false;  // whole A-B-B-A groups only
  if (seconds >= settings.max_time_s || rounds >= kMaxAdaptiveRounds) return true;
  const auto interval = speedup_interval(samples.kernel, samples.baseline);
  return rounds >= kRoundsBeforeTrusting && interval &&
         std::sqrt(interval->high / interval->low) <= 1 + kWantedPrecision;
}

}  // namespace

double estimate_call_us(Device& device, const Launch& launch) {
  device.synchronize();
  const Stopwatch clock;
  launch();
  device.synchronize();
  return clock.microseconds();
}

int64_t calls_to_fill(double region_us, double call_us, int64_t most) {
  return static_cast<int64_t>(std::clamp(std::ceil(region_us / call_us), 1.0, static_cast<double>(most)));
}

double typical_us(Device& device, Region& region, Cache cache, int runs) {
  region.run();
  Samples samples;
  for (int run = 0; run < runs; ++run) {
    if (cache == Cache::cold) device.empty_cache();
    samples.push_back(region.run());
  }
  return median(samples);
}

PairedSamples run_rounds(const Pairing& pairing, const Settings& settings) {
  const Stopwatch clock;
  PairedSamples samples;
  bool kernel_first = true;
  while (!has_enough(samples, settings, clock.seconds())) {
    PairedSamples round;
    for (int64_t region = 0; region < pairing.regions_per_round; ++region) {
      if (kernel_first) round.kernel.push_back(pairing.kernel());
      round.baseline.push_back(pairing.baseline());
      if (!kernel_first) round.kernel.push_back(pairing.kernel());
      kernel_first = !kernel_first;
    }
    samples.kernel.push_back(median(round.kernel));
    samples.baseline.push_back(median(round.baseline));
  }
  return samples;
}

}  // namespace kbench
