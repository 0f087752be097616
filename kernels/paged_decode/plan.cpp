#include <algorithm>

#include "common/arena.h"
#include "common/tiling.h"
#include "paged_decode/tuned.h"

namespace kb::paged_decode {

SplitPlan choose_plan(const Sizes& sizes, int multiprocessors, int capability) {
  const int64_t most_tiles = int64_t{sizes.batch} * ceil_div(sizes.kv_seq, kTileKeys);
  const int warps_of_an_sm = std::min(kMaxWarps, max_shared_bytes(capability) / kWarpBytes / 2 * 2);
  // Each sequence's end empties a block's stages. Where there are many, a second block keeps memory busy.
  constexpr int kManySequences = 16;
  constexpr int kManySplits = 16;
  const int blocks_of_an_sm = sizes.batch > kManySequences ? 2 : 1;
  int resident_splits = std::max(multiprocessors * blocks_of_an_sm / blocks_per_split(sizes), 1);
  // Where that costs few blocks, every SM that has one gets all of its own.
  if (resident_splits > kManySplits) resident_splits -= resident_splits % blocks_of_an_sm;
  const auto warps = static_cast<int>(
      std::min<int64_t>(ceil_div(most_tiles, resident_splits), warps_of_an_sm / blocks_of_an_sm));
  return {static_cast<int>(std::min<int64_t>(resident_splits, ceil_div(most_tiles, warps))), warps,
          warps_of_an_sm};
}

Workspace carve_workspace(const Sizes& sizes, const SplitPlan& plan, void* base) {
  const int64_t rows = (int64_t{plan.splits} + sizes.batch) * sizes.heads;
  Arena arena(base);
  return {arena.take<float>(rows), arena.take<float>(rows * sizes.head_dim), arena.used()};
}

}  // namespace kb::paged_decode
