#include "fp8_cast/fp8_cast.h"

namespace kbench::fp8_cast {

TilePlan plan_tiles(const Sizes& sizes, int multiprocessors) {
  const int64_t elements_per_sm = int64_t{sizes.tokens} * sizes.width / multiprocessors;
  TilePlan plan;
  plan.tokens = elements_per_sm < 4096 ? 1 : 2;
  plan.block = block_for(int64_t{sizes.groups()} * (kGroup / plan.channels), 128, 128);
  return plan;
}

}  // namespace kbench::fp8_cast
