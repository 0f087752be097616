// The tuned FP8 MLP for few tokens: how its two layers are tiled, and their launcher.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "fp8_mlp/fp8_mlp.h"
#include "tile/cost_model.h"
#include "tile/hopper.h"
#include "tile/tile_map.h"

namespace kb::fp8_mlp {

constexpr int kMaxTokens = 512;
constexpr int kMaxStages = 8;
constexpr int kMaxWarpgroups = 4;
constexpr int kMaxOverlappedTokens = 48;  // more leave no registers for a second set of accumulators
// The tensor cores keep FP8 accumulators in less than fp32, so they are moved out after each step of this
// much K.
constexpr int kStepBytes = 2 * kTileRowBytes;
constexpr int kFragmentTokens = 8;
constexpr int kFragmentBytes = hopper::kWarpgroupRows * kFragmentTokens * 4;

struct LayerSizes {
  int tokens;
  int outputs;
  int depth;
  bool is_first = false;

  int steps() const { return ceil_div(depth, kStepBytes); }
};

inline LayerSizes up_sizes(const Sizes& sizes) { return {sizes.m, sizes.h, sizes.k, true}; }
inline LayerSizes down_sizes(const Sizes& sizes) { return {sizes.m, sizes.n, sizes.h}; }

// The first layer has many outputs and a short K, and the largest tiles gain nothing from a deep split.
constexpr bool is_built(bool is_first_layer, int group_tokens, int splits) {
  return splits <= (group_tokens > 64 ? 2 : is_first_layer ? 4 : 8);
}

// How one layer is cut up. A block multiplies a tile of weight rows by a tile of tokens, over a share of K.
struct LayerPlan {
  int rows = 64;         // a multiple of 16 up to 128; a warpgroup takes 64
  int group_tokens = 8;  // of one warpgroup
  int token_groups = 1;  // warpgroups side by side
  int splits = 1;  // blocks of a cluster that share a tile. Only this decides the order of the additions.
  int multicast_size = 1;  // row tiles of a cluster, which share one load of the activations
  int depth = 2;           // 128-byte k-blocks of K in a stage: a step, or half of one
  int stages = 2;
  bool reduction_buffer_reuses_stages = false;
  bool overlaps_steps = false;  // starts a step's MMAs before it adds up the last one's
  int early_steps = 0;          // asked of L2 as the kernel starts, before TMA can
  int lookahead_steps = 0;      // asked of L2 once the stages are full

  bool operator==(const LayerPlan&) const = default;
  int tokens() const { return group_tokens * token_groups; }
  int row_groups() const { return ceil_div(rows, hopper::kWarpgroupRows); }
  int warpgroups() const { return row_groups() * token_groups; }
  int k_block_bytes() const { return (rows + tokens()) * kTileRowBytes; }
  // A warpgroup's fragments are dealt to the tile's blocks, and each gets every block's accumulators of its
  // own.
  int reduction_buffer_bytes() const {
    return splits == 1 ? 0 : warpgroups() * round_up(group_tokens / kFragmentTokens, splits) * kFragmentBytes;
  }
  // wgmma reads 64 rows even of a shorter tile.
  int overread_bytes() const {
    return std::max(0, row_groups() * hopper::kWarpgroupRows * kTileRowBytes - k_block_bytes());
  }
  int pipeline_bytes() const { return stages * depth * k_block_bytes() + overread_bytes(); }
  int reduction_buffer_offset() const { return reduction_buffer_reuses_stages ? 0 : pipeline_bytes(); }
  int barrier_offset() const {
    return std::max(pipeline_bytes(), reduction_buffer_offset() + reduction_buffer_bytes());
  }
  int shared_bytes() const { return barrier_offset() + (2 * kMaxStages + kMaxWarpgroups) * 8; }
};

inline int steps_per_block(const LayerSizes& sizes, const LayerPlan& plan) {
  return ceil_div(sizes.steps(), plan.splits);
}
inline int row_tiles(const LayerSizes& sizes, const LayerPlan& plan) {
  return round_up(ceil_div(sizes.outputs, plan.rows), plan.multicast_size);
}

tile::TiledWork work_of(const LayerSizes& sizes, const LayerPlan& plan, int multiprocessors);

// Every tile that the kernel can run on this layer, by estimated time, quickest first.
std::vector<LayerPlan> rank_tiles(const LayerSizes& sizes, int multiprocessors);

struct TunedPlan {
  LayerPlan up;
  LayerPlan down;
  int up_eighths = 4;       // the first layer's share of an SM's shared memory; at 8 each layer takes it all
  int launch_eighths = 0;   // how far through the first layer the second is launched
  int handed_steps = 0;     // of each block of the second layer, which the first asks of L2 as it ends
  bool hands_late = false;  // once its own weights are in, and not as soon as they are asked for

  bool operator==(const TunedPlan&) const = default;
};

// Gives both layers as many stages as are useful and fit. False when that is too few to overlap loads with
// MMAs.
bool fit_stages(const Sizes& sizes, TunedPlan& plan);

// The plans that tuning starts from: each layer with a whole SM, then both on one where they
// fit. It depends on nothing but its arguments and settles `splits`, so a shape gives the same bits on every
// run.
std::vector<TunedPlan> first_plans(const Sizes& sizes, int multiprocessors);

enum class Aspect { up_tile, down_tile, shared_memory, handover, up_loop, down_loop };
// `base`, then the plans worth timing that differ from it in one aspect and give the same bits.
std::vector<TunedPlan> variations(const Sizes& sizes, int multiprocessors, const TunedPlan& base,
                                  Aspect aspect);

// Each in turn is settled by timing. Some come up again, since the best of one depends on the rest.
inline constexpr std::array kTuningOrder{Aspect::up_tile,   Aspect::down_tile, Aspect::shared_memory,
                                         Aspect::handover,  Aspect::up_loop,   Aspect::down_loop,
                                         Aspect::down_tile, Aspect::up_tile,   Aspect::handover};

// Builds the tensor maps. `hidden` is scratch of m * h bytes.
Launch bind_tuned(const Sizes& sizes, const Tensors& tensors, void* hidden, const TunedPlan& plan,
                  Stream stream);

}  // namespace kb::fp8_mlp
