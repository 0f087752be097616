#include "gemm/tiles.h"

#include <algorithm>

namespace kbench::gemm {
namespace {

constexpr size_t kMostTimed = 8;
constexpr int kMostStages = 12;

int64_t count_tiles(const Sizes& sizes, const TilePlan& plan) {
  return round_up(ceil_div(int64_t{sizes.m}, plan.warpgroups * hopper::kWarpgroupRows), plan.cluster) *
         ceil_div(int64_t{sizes.n}, plan.columns);
}

// Cycles for a slice of K in every wave. A slice takes as long as its products or its loads from L2.
double estimate_cycles(const Sizes& sizes, const TilePlan& plan) {
  constexpr double kLoadBytesPerCycle = 36;
  const double products = 2.0 * plan.warpgroups * plan.columns;
  const double loads = (plan.rows + 1.0 * plan.columns / plan.cluster) * kTileRowBytes / kLoadBytesPerCycle;
  return static_cast<double>(ceil_div(count_tiles(sizes, plan), plan.blocks)) * std::max(products, loads);
}

}  // namespace

std::vector<TilePlan> rank_tilings(const Sizes& sizes, int multiprocessors) {
  std::vector<TilePlan> plans;
  for (const Tile& tile : kTiles) {
    if (!tile.is_built_for(size_of(sizes.dtype))) continue;
    const auto [warpgroups, columns] = tile;
    const int tile_rows = warpgroups * hopper::kWarpgroupRows;
    if (warpgroups > 1 && sizes.m <= hopper::kWarpgroupRows) continue;
    for (const int cluster : {2, 1}) {
      if (cluster > 1 && (sizes.m <= tile_rows || multiprocessors < cluster)) continue;
      TilePlan plan{warpgroups, columns, cluster, tile_rows, kMostStages};
      if (warpgroups == 1) plan.rows = round_up(std::min(sizes.m, tile_rows), 8);
      while (plan.shared_bytes() > hopper::kMostSharedBytes) --plan.stages;
      // No more blocks than the last wave needs, so that all of them end together.
      const int64_t tiles = count_tiles(sizes, plan);
      const int64_t waves = ceil_div(tiles, multiprocessors - multiprocessors % cluster);
      plan.blocks = static_cast<int>(round_up(ceil_div(tiles, waves), cluster));
      plans.push_back(plan);
    }
  }
  std::ranges::stable_sort(plans, {}, [&](const TilePlan& plan) { return estimate_cycles(sizes, plan); });
  plans.resize(std::min(plans.size(), kMostTimed));
  return plans;
}

}  // namespace kbench::gemm
