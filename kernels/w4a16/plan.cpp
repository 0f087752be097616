#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "common/tiling.h"
#include "w4a16/tuned.h"

namespace kb::w4a16 {

namespace {

// In nanoseconds, fitted on an H200. A scheduler's warps take turns, and their MMAs and their dequantising
// add up, since mma.sync overlaps little else. A lone warp also waits for its own results.
double estimate_time(const Sizes& sizes, const TilePlan& plan, int multiprocessors) {
  constexpr double kLoop = 40;
  constexpr double kDequantiseATile = 80;
  constexpr double kMultiplyATile = 37;
  constexpr double kReadATokenTile = 11;
  constexpr double kCopyAToken = 10;
  const int64_t blocks =
      int64_t{ceil_div(sizes.n, plan.block_outputs())} * ceil_div(sizes.m, plan.block_tokens());
  const double of_a_warp = kLoop + kReadATokenTile * plan.token_tiles +
                           plan.output_tiles * (kDequantiseATile + kMultiplyATile * plan.token_tiles);
  const double k_block = of_a_warp * std::hypot(ceil_div(plan.teams * plan.team_warps, 4), 1) +
                         kCopyAToken * std::min(sizes.m, plan.block_tokens()) / plan.team_warps;
  return static_cast<double>(ceil_div(blocks, multiprocessors)) *
         ceil_div(sizes.k, kBlockDepth * plan.teams) * k_block;
}

}  // namespace

SharedLayout::SharedLayout(const Sizes& sizes, const TilePlan& plan)
    : tokens_bytes(std::min(sizes.m, plan.block_tokens()) * kTokenBytes),
      stage_bytes(round_up(tokens_bytes + plan.team_warps * plan.output_tiles * record_bytes(sizes), 128)),
      sums_pitch(plan.block_outputs() + 4),  // padded against bank conflicts
      bytes(plan.teams * std::max(kStages * stage_bytes, plan.block_tokens() * sums_pitch * 4)) {}

TilePlan choose_plan(const Sizes& sizes, int multiprocessors, int capability) {
  const auto all_tokens = static_cast<int>(
      std::bit_ceil(static_cast<unsigned>(std::min(ceil_div(sizes.m, kTileTokens), kMaxTokenTiles))));
  std::vector<TilePlan> plans;
  for (const int token_tiles : {all_tokens, std::min(all_tokens, kMaxTokenTiles / 2)}) {
    for (int output_tiles = 1; output_tiles <= std::min(kMaxOutputTiles, kMaxWarpTiles / token_tiles);
         ++output_tiles) {
      const int warps = max_warps(output_tiles, token_tiles);
      for (int team_warps = 1; team_warps <= warps; ++team_warps) {
        for (int teams = 1; teams * team_warps <= warps && teams <= ceil_div(sizes.k, kBlockDepth); ++teams) {
          const TilePlan plan{output_tiles, token_tiles, team_warps, teams};
          if (SharedLayout(sizes, plan).bytes <= max_shared_bytes(capability)) plans.push_back(plan);
        }
      }
    }
  }
  return std::ranges::min(plans, {},
                          [&](const TilePlan& plan) { return estimate_time(sizes, plan, multiprocessors); });
}

}  // namespace kb::w4a16
