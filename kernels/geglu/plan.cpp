#include "geglu/geglu.h"

namespace kb::geglu {

// Small shapes want many short threads, for latency, and large ones 16 bytes a thread from each half.
TilePlan plan_tiles(const Sizes& sizes, int multiprocessors) {
  const int64_t outputs_per_sm = int64_t{sizes.rows} * sizes.width / multiprocessors;
  const int per_word = static_cast<int>(16 / size_of(sizes.dtype));
  TilePlan plan;
  plan.columns = widest_dividing(sizes.width, outputs_per_sm < 4096 ? 4 : per_word);
  plan.rows = outputs_per_sm < 4096 ? 1 : std::min(4, per_word / plan.columns);
  plan.block = block_for(sizes.width / plan.columns, 256, 256);
  return plan;
}

}  // namespace kb::geglu
