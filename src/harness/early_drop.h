// A short timing that spares a clearly slower variant its full timing and the checks that follow it.
#pragma once

#include "harness/timing.h"

namespace kbench {

struct Dropped : std::runtime_error {
  Dropped(const std::string& message, double at_most) : std::runtime_error(message), speedup(at_most) {}
  double speedup;
};

// Throws Dropped.
void drop_if_slow(Bench& bench, const TimedPath& path, double speedup_to_beat);

}  // namespace kbench
