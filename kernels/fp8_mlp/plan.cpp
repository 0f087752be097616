#include <algorithm>

#include "fp8_mlp/tuned.h"

namespace kbench::fp8_mlp {
namespace {

constexpr std::array kGroupTokens{8, 16, 24, 32, 48, 64};

LayerPlan plan_layer(int tokens, int outputs, int depth, int multiprocessors) {
  LayerPlan plan;
  const int token_tiles = ceil_div(tokens, 64);
  plan.token_groups = tokens > 16 ? 2 : 1;
  plan.group_tokens =
      *std::ranges::lower_bound(kGroupTokens, ceil_div(tokens, token_tiles * plan.token_groups));
  const int tiles = ceil_div(outputs, plan.rows) * token_tiles;
  const int steps = ceil_div(depth, kTileRowBytes * plan.depth);
  while (plan.splits < 8 && 2 * plan.splits * tiles <= multiprocessors && 2 * plan.splits <= steps)
    plan.splits *= 2;
  plan.stages = std::min(ceil_div(steps, plan.splits), kMostStages);
  while (plan.shared_bytes() > 113 << 10) --plan.stages;
  plan.prefetched_stages = plan.stages;
  return plan;
}

}  // namespace

int LayerPlan::pipeline_bytes() const {
  // wgmma reads 64 rows even of a shorter tile.
  const int overread = std::max(0, hopper::kWarpgroupRows * kTileRowBytes - slice_bytes());
  return stages * depth * slice_bytes() + overread;
}

TunedPlan plan_layers(const Sizes& sizes, int multiprocessors) {
  return {plan_layer(sizes.m, sizes.h, sizes.k, multiprocessors),
          plan_layer(sizes.m, sizes.n, sizes.h, multiprocessors)};
}

}  // namespace kbench::fp8_mlp
