#include <algorithm>

#include "fp8_mlp/tuned.h"

namespace kbench::fp8_mlp {
namespace {

constexpr std::array kTokenTiles{8, 16, 32, 48, 64, 96, 128};

LayerPlan plan_layer(int tokens, int outputs, int depth, int multiprocessors) {
  LayerPlan plan;
  const int token_tiles = ceil_div(tokens, kTokenTiles.back());
  plan.tokens = *std::ranges::lower_bound(kTokenTiles, ceil_div(tokens, token_tiles));
  const int tiles = ceil_div(outputs, plan.rows) * token_tiles;
  const int slices = ceil_div(depth, kTileRowBytes);
  while (plan.splits < 8 && 2 * plan.splits * tiles <= multiprocessors && 2 * plan.splits <= slices)
    plan.splits *= 2;
  plan.inbox_reuses_stages = plan.tokens > 64;
  plan.stages = std::min(ceil_div(slices, plan.splits), kMostStages);
  while (plan.shared_bytes() > 113 << 10) --plan.stages;
  return plan;
}

}  // namespace

TunedPlan plan_layers(const Sizes& sizes, int multiprocessors) {
  return {plan_layer(sizes.m, sizes.h, sizes.k, multiprocessors),
          plan_layer(sizes.m, sizes.n, sizes.h, multiprocessors)};
}

}  // namespace kbench::fp8_mlp
