#include <algorithm>

#include "common/arena.h"
#include "paged_decode/tuned.h"

namespace kb::paged_decode {

SplitPlan choose_plan(const Sizes& sizes, int multiprocessors) {
  const int64_t most_tiles = int64_t{sizes.batch} * ceil_div(sizes.kv_seq, kTileKeys);
  const int resident_splits = multiprocessors * kSplitBlocksPerSm * kSplitWarps / warps_per_split(sizes);
  const auto splits = static_cast<int>(std::clamp<int64_t>(resident_splits, 1, most_tiles));
  // A merging warp has about this many loads in flight, so up to there more warps would not be sooner.
  constexpr int kPartsPerWarp = 4;
  return {splits, std::clamp(ceil_div(splits / sizes.batch, kPartsPerWarp), 1, kMaxMergeWarps)};
}

Workspace carve_workspace(const Sizes& sizes, const SplitPlan& plan, void* base) {
  const int64_t rows = (int64_t{plan.splits} + sizes.batch) * sizes.heads;
  Arena arena(base);
  return {arena.take<SplitSpan>(sizes.batch), arena.take<float>(rows),
          arena.take<float>(rows * sizes.head_dim), arena.used()};
}

}  // namespace kb::paged_decode
