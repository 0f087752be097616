// From a bench to samples: a timer that sees all of both sides' work, the counts, and the recorded regions.
#pragma once

#include "harness/bench.h"
#include "harness/rounds.h"

namespace kbench {

// How a side's calls can be timed.
enum class Conduct { stream_ordered, uncapturable, uses_other_stream };

Conduct find_conduct(Bench& bench, Side& side);

struct TimedPath {
  Timer timer = Timer::graph;
  std::string why_timer_moved{};
  int64_t warmup = 0;
  int64_t iters = 0;
  std::vector<Side::Recording> regions{};  // one for each side

  int64_t calls_per_region() const { return regions.front().shape.calls; }
  // The place of a side's recording.
  const Side::Recording& of(Bench& bench, const Side& side) const {
    return &side == &bench.kernel() ? regions.front() : regions.back();
  }
};

// Warms every side up and records it. Throws Unsupported where the timer that was asked for cannot see a
// side.
TimedPath record_timed_path(Bench& bench);

// Loads the inputs of --distribution, and runs the rounds.
PairedSamples time_sides(Bench& bench, const TimedPath& path);

}  // namespace kbench
