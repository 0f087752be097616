#include "gemm/tiles.h"

#include <algorithm>

namespace kb::gemm {
namespace {

constexpr size_t kMostTimed = 8;
constexpr int kMostStages = 12;

int64_t count_tiles(const Sizes& sizes, const TilePlan& plan) {
  return ceil_div(int64_t{sizes.m}, plan.tile.rows) *
         round_up(ceil_div(int64_t{sizes.n}, plan.tile.columns), plan.cluster);
}

// A slice of K takes as long as its products or its loads from L2. In turns, only the last store is waited
// for.
double estimate_cycles(const Sizes& sizes, const TilePlan& plan) {
  constexpr double kLoadBytesPerCycle = 48;
  constexpr double kStoresPerCycle = 12;
  const auto [rows, columns, ping_pong] = plan.tile;
  const double products = 2.0 * plan.tile.strips() * columns;
  const double loads = (1.0 * plan.rows / plan.cluster + columns) * kTileRowBytes / kLoadBytesPerCycle;
  const auto slices = static_cast<double>(ceil_div(int64_t{sizes.k} * size_of(sizes.dtype), kTileRowBytes));
  const auto waves = static_cast<double>(ceil_div(count_tiles(sizes, plan), plan.blocks));
  const double stores = ping_pong && waves > 1 ? 1 : waves;
  return waves * slices * std::max(products, loads) + stores * rows * columns / kStoresPerCycle;
}

bool suits(const Sizes& sizes, const Tile& tile, int cluster) {
  if (!tile.is_built_for(size_of(sizes.dtype))) return false;
  if (sizes.m <= hopper::kWarpgroupRows) return tile.strips() == 1 && cluster == 1;
  return cluster == 1 || sizes.n > tile.columns;
}

}  // namespace

std::vector<TilePlan> rank_tilings(const Sizes& sizes, int multiprocessors) {
  std::vector<TilePlan> plans;
  for (const Tile& tile : kTiles) {
    // Clusters of four leave too many SMs without a block.
    for (const int cluster : {2, 1}) {
      if (multiprocessors < cluster || !suits(sizes, tile, cluster)) continue;
      TilePlan plan{tile, cluster, tile.rows, kMostStages};
      if (sizes.m < hopper::kWarpgroupRows) plan.rows = round_up(sizes.m, 8);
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

}  // namespace kb::gemm
