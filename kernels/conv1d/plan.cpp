#include "conv1d/conv1d.h"

namespace kbench::conv1d {

// Small shapes want many short threads, for latency, and large ones long threads, for fewer instructions.
TilePlan plan_tiles(const Sizes& sizes, int multiprocessors) {
  const int64_t outputs_per_sm = int64_t{sizes.batch} * sizes.steps * sizes.channels / multiprocessors;
  const bool is_small = outputs_per_sm < 8192;
  TilePlan plan;
  plan.channels = widest_dividing(sizes.channels | sizes.head_channels, is_small || sizes.steps == 1 ? 2 : 4);
  plan.steps = sizes.steps == 1 ? 1 : outputs_per_sm < 32768 ? 4 : 8;
  plan.block = block_for(sizes.channels / plan.channels, 128, sizes.steps <= plan.steps ? 128 : 64);
  return plan;
}

}  // namespace kbench::conv1d
