// The tuned paged decode. The keys of all sequences are laid end to end in tiles, and cut into equal splits
// on the device, where the lengths are. A block takes one split for up to eight query heads of one KV head,
// and its warps take the tiles in turn. A second kernel merges the sequences that span several splits.
#pragma once

#include "paged_decode/paged_decode.h"

namespace kb::paged_decode {

constexpr int kMaxTunedHeadDim = 128;
constexpr int kTileKeys = 16;
constexpr int kTileHeads = 8;
constexpr int kMaxWarps = 12;  // of a block and of an SM
// A warp's stages are all in flight but while it multiplies one. The bytes in flight set the rate.
constexpr int kStages = 2;
constexpr int kMaxStageBytes = 8 << 10;
constexpr int kWarpBytes = kStages * kMaxStageBytes;

struct SplitPlan {
  int splits;
  int warps;  // of a block
  int warps_of_an_sm;
};

// The blocks that take the same split. They run side by side, so that they read whole pages together.
KB_HD inline int blocks_per_split(const Sizes& sizes) {
  return sizes.kv_heads * ceil_div(sizes.group(), kTileHeads);
}

SplitPlan choose_plan(const Sizes& sizes, int multiprocessors, int capability);

// A split leaves a partial result for each sequence that it holds a part of. From one part to the next, the
// split or the sequence moves on, so their sum is a part's own slot.
struct Workspace {
  float* log_sums;      // (slots, heads), in base 2
  float* partial_outs;  // (slots, heads, head_dim)
  size_t bytes;
};

Workspace carve_workspace(const Sizes& sizes, const SplitPlan& plan, void* base);

Launch bind_tuned(const Sizes& sizes, const Tensors& tensors, const SplitPlan& plan,
                  const Workspace& workspace, Stream stream);

}  // namespace kb::paged_decode
