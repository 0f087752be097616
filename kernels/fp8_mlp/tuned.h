// The tuned FP8 MLP: how its two layers are tiled, and their launcher.
#pragma once

#include "common/hopper.h"
#include "cuda/tensor_map.h"
#include "fp8_mlp/fp8_mlp.h"

namespace kbench::fp8_mlp {

constexpr int kMostTokens = 512;
constexpr int kMostStages = 8;
constexpr int kMostWarpgroups = 4;
constexpr int kFragmentTokens = 8;
constexpr int kFragmentBytes = hopper::kWarpgroupRows * kFragmentTokens * 4;

struct LayerSizes {
  int tokens;
  int outputs;
  int depth;
};

inline LayerSizes up_sizes(const Sizes& sizes) { return {sizes.m, sizes.h, sizes.k}; }
inline LayerSizes down_sizes(const Sizes& sizes) { return {sizes.m, sizes.n, sizes.h}; }

// How one layer is cut up. A block multiplies a tile of weight rows by a tile of tokens, over 1/`splits` of
// K.
struct LayerPlan {
  int rows = 64;         // a multiple of 16 up to 64, or 128 for two warpgroups
  int group_tokens = 8;  // of one warpgroup: 8, 16, 24, 32, 48 or 64
  int token_groups = 1;  // warpgroups side by side
  int splits = 1;        // blocks of a cluster that share a tile
  int sharers = 1;       // row tiles of a cluster, which share one load of the activations
  int depth = 2;         // 128-byte slices of K in a stage, and so between two promotions to fp32
  int stages = 2;
  bool inbox_reuses_stages = false;
  int prefetched_stages = 0;  // asked of L2 as the kernel starts, before the copy engine can

  int tokens() const { return group_tokens * token_groups; }
  int row_groups() const { return ceil_div(rows, hopper::kWarpgroupRows); }
  int warpgroups() const { return row_groups() * token_groups; }
  int slice_bytes() const { return (rows + tokens()) * kTileRowBytes; }
  // A warpgroup's fragments are dealt to the tile's blocks, and each gets every block's sums of its own.
  int inbox_bytes() const {
    return splits == 1 ? 0 : warpgroups() * round_up(group_tokens / kFragmentTokens, splits) * kFragmentBytes;
  }
  int pipeline_bytes() const;
  int inbox_offset() const { return inbox_reuses_stages ? 0 : pipeline_bytes(); }
  int barrier_offset() const { return std::max(pipeline_bytes(), inbox_offset() + inbox_bytes()); }
  int shared_bytes() const { return barrier_offset() + (2 * kMostStages + kMostWarpgroups) * 8; }
};

struct TunedPlan {
  LayerPlan up;
  LayerPlan down;
};

// Depends on nothing but its arguments. It settles `splits` and `depth`, which alone decide the order of the
// sums, so a shape gives the same bits on every run.
TunedPlan plan_layers(const Sizes& sizes, int multiprocessors);

enum class Aspect { up_tile, down_tile, shared_memory, prefetch };
// `base`, then the plans worth timing that differ from it in one aspect and give the same bits.
std::vector<TunedPlan> variations(const Sizes& sizes, const TunedPlan& base, Aspect aspect);

// Builds the tensor maps. `hidden` is scratch of m * h bytes.
Launch prepare_tuned(const Sizes& sizes, const Tensors& tensors, void* hidden, const TunedPlan& plan,
                     Stream stream);

}  // namespace kbench::fp8_mlp
