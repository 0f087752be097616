#include <algorithm>
#include <bit>

#include "common/arena.h"
#include "common/tiling.h"
#include "w4a16/tuned.h"

namespace kb::w4a16 {

std::vector<TilePlan> list_plans(const Sizes& sizes) {
  const auto token_tiles = static_cast<int>(
      std::bit_ceil(static_cast<unsigned>(std::min(ceil_div(sizes.m, kTileTokens), kMaxTokenTiles))));
  std::vector<TilePlan> plans;
  for (int tiles = std::min(ceil_div(sizes.n, kTileOutputs), kMaxOutputTiles); tiles > 0; --tiles)
    plans.push_back({tiles, token_tiles});
  return plans;
}

Repacked carve_repacked(const Sizes& sizes, void* base) {
  const int64_t tiles = ceil_div(int64_t{sizes.n}, kTileOutputs);
  Arena arena(base);
  return {arena.take<uint8_t>(tiles * ceil_div(sizes.k, kChunkDepth) * kTileOutputs * kChunkDepth / 2),
          arena.take<uint32_t>(tiles * sizes.groups() * kTileOutputs), arena.used()};
}

}  // namespace kb::w4a16
