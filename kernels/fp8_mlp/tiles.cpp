// One layer's tiles, in the cost model's order.
#include <algorithm>

#include "fp8_mlp/tuned.h"

namespace kb::fp8_mlp {
namespace {

constexpr int kMaxCluster = 8;

bool is_runnable(const LayerSizes& sizes, const LayerPlan& plan) {
  const int max_warpgroups = plan.group_tokens > 64 ? 2 : kMaxWarpgroups;
  return is_built(sizes.is_first, plan.group_tokens, plan.splits) && plan.warpgroups() <= max_warpgroups &&
         plan.splits * plan.multicast_size <= kMaxCluster && plan.splits <= sizes.steps() &&
         plan.tokens() <= 128 && plan.tokens() % (kFragmentTokens * plan.multicast_size) == 0;
}

}  // namespace

tile::TiledWork work_of(const LayerSizes& sizes, const LayerPlan& plan, int multiprocessors) {
  const int64_t blocks =
      int64_t{row_tiles(sizes, plan)} * plan.splits * ceil_div(sizes.tokens, plan.tokens());
  const int usable =
      std::max(tile::usable_multiprocessors(multiprocessors, plan.splits * plan.multicast_size), 1);
  return {.blocks = static_cast<int>(std::min<int64_t>(blocks, usable)),
          .waves = static_cast<double>(ceil_div(blocks, usable)),
          .k_blocks = 1.0 * steps_per_block(sizes, plan) * kStepBytes / kTileRowBytes,
          .wgmma_tiles = plan.warpgroups(),
          .wgmma_columns = plan.group_tokens,
          .loaded_rows = plan.rows + plan.tokens(),
          // A GPC merges its blocks' requests for the tokens about as well as a multicast does.
          .rows_from_l2 = plan.rows + 0.5 * plan.tokens(),
          .k_blocks_in_flight = std::min(2 * kMaxStages, hopper::kMaxSharedBytes / plan.k_block_bytes()),
          .multicast_size = plan.multicast_size,
          .bytes = 1.0 * sizes.outputs * sizes.depth,
          .sums = 1.0 * plan.row_groups() * hopper::kWarpgroupRows * plan.tokens(),
          .cluster_splits = plan.splits,
          .is_streaming = true};
}

std::vector<LayerPlan> rank_tiles(const LayerSizes& sizes, int multiprocessors) {
  std::vector<std::pair<double, LayerPlan>> rated;
  for (int rows = 32; rows <= 2 * hopper::kWarpgroupRows; rows += 16) {
    for (const int group_tokens : {8, 16, 24, 32, 48, 64, 128}) {
      for (const int token_groups : {1, 2, 4}) {
        for (const int splits : {1, 2, 3, 4, 6, 8}) {
          for (const int multicast_size : {1, 2}) {
            const LayerPlan plan{rows, group_tokens, token_groups, splits, multicast_size};
            if (is_runnable(sizes, plan))
              rated.emplace_back(estimate_us(work_of(sizes, plan, multiprocessors)), plan);
          }
        }
      }
    }
  }
  std::ranges::stable_sort(rated, {}, &std::pair<double, LayerPlan>::first);
  std::vector<LayerPlan> plans(rated.size());
  std::ranges::transform(rated, plans.begin(), &std::pair<double, LayerPlan>::second);
  return plans;
}

}  // namespace kb::fp8_mlp
