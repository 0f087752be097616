#include "conv1d/conv1d.h"

namespace kbench::conv1d {

TilePlan plan_tiles(const Sizes& sizes, int multiprocessors) {
  const int64_t outputs_per_sm = int64_t{sizes.batch} * sizes.steps * sizes.channels / multiprocessors;
  const int widest = widest_dividing(sizes.channels | sizes.head_channels, 8);
  TilePlan plan;
  plan.channels = std::min(widest, outputs_per_sm < 2048 ? 2 : 4);
  plan.steps = sizes.steps == 1 ? 1 : outputs_per_sm < 16384 ? 4 : 8;
  plan.block = block_for(sizes.channels / plan.channels, 128, sizes.steps == 1 ? 128 : 32);
  return plan;
}

}  // namespace kbench::conv1d
