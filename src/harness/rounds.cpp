#include "harness/rounds.h"

#include <algorithm>

#include "base/stopwatch.h"

namespace kbench {
namespace {

constexpr size_t kRoundsWhenOutOfTime = 4;
constexpr size_t kRoundsBeforeTrusting = 10;
constexpr size_t kMaxAdaptiveRounds = 200;
constexpr double kWantedPrecision = 0.01;
// A GPU that reaches its power cap lowers its clock over about 0.2 s, which can move a speedup by 6%.
constexpr double kSettlingSeconds = 0.3;

bool has_enough(const PairedSamples& samples, const Settings& settings, double seconds) {
  const size_t rounds = samples.kernel.size();
  if (settings.rounds) return rounds >= static_cast<size_t>(*settings.rounds);
  if (rounds < kRoundsWhenOutOfTime || rounds % 2 != 0) return false;  // whole A-B-B-A groups only
  if (seconds >= settings.max_time_s || rounds >= kMaxAdaptiveRounds) return true;
  const auto interval = speedup_interval(samples.kernel, samples.baseline);
  return rounds >= kRoundsBeforeTrusting && interval &&
         std::sqrt(interval->high / interval->low) <= 1 + kWantedPrecision;
}

// Runs one round after another, and keeps their samples.
class Rounds {
 public:
  explicit Rounds(const Pairing& pairing) : pairing_(&pairing) {}

  const PairedSamples& samples() const { return samples_; }

  void run_until_enough(const Settings& settings) {
    while (!has_enough(samples_, settings, clock_.seconds())) run_one();
  }

  // In whole A-B-B-A groups, and by the time that the GPU was busy.
  void discard_first(double seconds) {
    const auto calls = static_cast<double>(pairing_->regions_per_round * pairing_->calls_per_region);
    for (size_t round = 0; round < kMaxAdaptiveRounds && (seconds > 0 || round % 2 != 0); ++round) {
      if (samples_.kernel.empty()) run_one();
      seconds -= (samples_.kernel.front() + samples_.baseline.front()) * calls / 1e6;
      for (Samples* side : {&samples_.kernel, &samples_.baseline}) side->erase(side->begin());
    }
  }

 private:
  void run_one() {
    PairedSamples round;
    for (int64_t region = 0; region < pairing_->regions_per_round; ++region) {
      if (kernel_first_) round.kernel.push_back(pairing_->kernel());
      round.baseline.push_back(pairing_->baseline());
      if (!kernel_first_) round.kernel.push_back(pairing_->kernel());
      kernel_first_ = !kernel_first_;
    }
    samples_.kernel.push_back(median(round.kernel));
    samples_.baseline.push_back(median(round.baseline));
  }

  const Pairing* pairing_;
  Stopwatch clock_;
  PairedSamples samples_;
  bool kernel_first_ = true;
};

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
  Rounds rounds(pairing);
  rounds.run_until_enough(settings);
  if (pairing.is_power_capped()) {
    rounds.discard_first(std::min(kSettlingSeconds, settings.max_time_s / 2));
    rounds.run_until_enough(settings);
  }
  return rounds.samples();
}

}  // namespace kbench
