#include "fp8_cast/fp8_cast.h"

namespace kb::fp8_cast {

// A thread's values lie side by side when it writes FP8, so that it stores a whole word.
TilePlan plan_tiles(const Sizes& sizes, bool quantises) {
  TilePlan plan;
  plan.channels = quantises && sizes.width % kThreadValues == 0 ? kThreadValues : kThreadValues / 2;
  plan.block = block_for(int64_t{sizes.groups()} * (kGroup / plan.channels), 128, 64);
  return plan;
}

}  // namespace kb::fp8_cast
