// The tuned FP8 MLP: how its two layers are tiled, and their launcher.
#pragma once

#include "common/hopper.h"
#include "cuda/tensor_map.h"
#include "fp8_mlp/fp8_mlp.h"

namespace kbench::fp8_mlp {

constexpr int kMostTokens = 512;
constexpr int kMostStages = 32;
constexpr int kTokenGroup = 8;  // the tokens of one accumulator fragment

// How one layer is cut up. A block multiplies `rows` weight rows by `tokens` tokens, over 1/`splits` of K.
struct LayerPlan {
  int rows = 64;    // a multiple of 16, up to 128
  int tokens = 8;   // 8, 16, 32, 48, 64, 96 or 128
  int splits = 1;   // blocks of a cluster that share a tile
  int sharers = 1;  // row tiles of a cluster, which share one load of the activations
  int stages = 2;   // slices of K in shared memory at once
  bool inbox_reuses_stages = false;
  int prefetch = 0;
  int release_late = 0;
  int promote = 2;

  KB_HD int warpgroups() const { return ceil_div(rows, hopper::kWarpgroupRows); }
  KB_HD int stage_bytes() const { return (rows + tokens) * kTileRowBytes; }
  // Token groups are dealt to a tile's blocks, and each receives every block's partial sums of its own.
  KB_HD int groups_per_block() const { return ceil_div(tokens / kTokenGroup, splits); }
  KB_HD int fragment_bytes() const { return warpgroups() * hopper::kWarpgroupRows * kTokenGroup * 4; }
  KB_HD int inbox_bytes() const { return groups_per_block() * splits * fragment_bytes(); }
  // Results pass through shared memory to leave in whole rows. The padding spreads tokens over the banks.
  KB_HD int outbox_pitch() const { return warpgroups() * hopper::kWarpgroupRows * 2 + 16; }
  KB_HD int outbox_offset() const { return inbox_reuses_stages ? inbox_bytes() : 0; }
  KB_HD int pipeline_bytes() const {
    // wgmma reads 64 rows even of a shorter tile.
    const int overread = warpgroups() * hopper::kWarpgroupRows * kTileRowBytes - stage_bytes();
    const int loading = stages * stage_bytes() + (overread > 0 ? overread : 0);
    const int storing = outbox_offset() + groups_per_block() * kTokenGroup * outbox_pitch();
    return loading > storing ? loading : storing;
  }
  KB_HD int inbox_offset() const { return inbox_reuses_stages ? 0 : pipeline_bytes(); }
  KB_HD int barrier_offset() const { return pipeline_bytes() + (inbox_reuses_stages ? 0 : inbox_bytes()); }
  KB_HD int shared_bytes() const { return barrier_offset() + (2 * stages + 1) * 8; }
};

struct TunedPlan {
  LayerPlan up;
  LayerPlan down;
};

// Depends on nothing but its arguments, so that a shape gives the same bits on every run.
TunedPlan plan_layers(const Sizes& sizes, int multiprocessors);
// Builds the tensor maps. `hidden` is scratch of m * h bytes.
Launch prepare_tuned(const Sizes& sizes, const Tensors& tensors, void* hidden, const TunedPlan& plan,
                     Stream stream);

}  // namespace kbench::fp8_mlp
