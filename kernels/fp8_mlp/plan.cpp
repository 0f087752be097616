#include <algorithm>

#include "fp8_mlp/tuned.h"

namespace kbench::fp8_mlp {
namespace {

constexpr std::array kGroupTokens{8, 16, 24, 32, 48, 64};
constexpr int kMostCluster = 8;
// What two blocks can have between them on one SM, each rounded up to a KiB and with the system's KiB.
constexpr int kSharedByBoth = hopper::kSharedBytesPerSm - 2 * 1024;

int steps_per_block(const LayerSizes& sizes, const LayerPlan& plan) {
  return ceil_div(ceil_div(sizes.depth, plan.depth * kTileRowBytes), plan.splits);
}

int64_t count_blocks(const LayerSizes& sizes, const LayerPlan& plan) {
  return int64_t{round_up(ceil_div(sizes.outputs, plan.rows), plan.sharers)} * plan.splits *
         ceil_div(sizes.tokens, plan.tokens());
}

// Takes as many stages as are useful and fit. False when that is too few to overlap loads with products.
bool fit_stages(const LayerSizes& sizes, LayerPlan& plan, int shared_bytes) {
  const int wanted = steps_per_block(sizes, plan);
  for (plan.stages = std::min(wanted, kMostStages); plan.stages >= std::min(wanted, 2); --plan.stages) {
    plan.prefetched_stages = plan.stages;
    for (const bool reuses : {false, true}) {
      plan.inbox_reuses_stages = reuses;
      if (plan.shared_bytes() <= shared_bytes) return true;
    }
  }
  return false;
}

int room_beside(const LayerPlan& other) { return kSharedByBoth - round_up(other.shared_bytes(), 1024); }

// Tiles of up to 64 tokens, with K split until the card is full.
LayerPlan plan_layer(const LayerSizes& sizes, int multiprocessors) {
  LayerPlan plan;
  plan.token_groups = sizes.tokens > 16 ? 2 : 1;
  const int groups = ceil_div(sizes.tokens, 64) * plan.token_groups;
  plan.group_tokens = *std::ranges::lower_bound(kGroupTokens, ceil_div(sizes.tokens, groups));
  while (plan.splits < kMostCluster && 2 * count_blocks(sizes, plan) <= multiprocessors &&
         steps_per_block(sizes, plan) > 1) {
    plan.splits *= 2;
  }
  fit_stages(sizes, plan, kSharedByBoth / 2);
  return plan;
}

// Other ways to cut the layer, with about as many blocks and no more padding.
std::vector<LayerPlan> other_tiles(const LayerSizes& sizes, const LayerPlan& base, int shared_bytes) {
  const auto padded = [&](const LayerPlan& plan) { return round_up(sizes.tokens, plan.tokens()); };
  std::vector<LayerPlan> plans;
  for (const int rows : {32, 48, 64, 128}) {
    for (const int group_tokens : kGroupTokens) {
      for (int token_groups = 1; token_groups <= kMostWarpgroups; ++token_groups) {
        for (const int sharers : {1, 2, 4}) {
          LayerPlan plan{rows, group_tokens, token_groups, base.splits, sharers, base.depth};
          const bool is_valid = plan.warpgroups() <= kMostWarpgroups &&
                                plan.splits * sharers <= kMostCluster &&
                                plan.tokens() % (kFragmentTokens * sharers) == 0;
          const double blocks =
              static_cast<double>(count_blocks(sizes, plan)) / static_cast<double>(count_blocks(sizes, base));
          const bool is_promising = padded(plan) <= padded(base) && blocks > 0.45 && blocks < 1.4 &&
                                    (sharers == 1 || plan.tokens() >= 32);
          if (is_valid && is_promising && fit_stages(sizes, plan, shared_bytes)) plans.push_back(plan);
        }
      }
    }
  }
  return plans;
}

}  // namespace

int LayerPlan::pipeline_bytes() const {
  // wgmma reads 64 rows even of a shorter tile.
  const int overread = std::max(0, hopper::kWarpgroupRows * kTileRowBytes - slice_bytes());
  return stages * depth * slice_bytes() + overread;
}

TunedPlan plan_layers(const Sizes& sizes, int multiprocessors) {
  return {plan_layer(up_sizes(sizes), multiprocessors), plan_layer(down_sizes(sizes), multiprocessors)};
}

std::vector<TunedPlan> variations(const Sizes& sizes, const TunedPlan& base, Aspect aspect) {
  std::vector<TunedPlan> plans{base};
  switch (aspect) {
    case Aspect::up_tile:
      for (const LayerPlan& up : other_tiles(up_sizes(sizes), base.up, room_beside(base.down)))
        plans.push_back({up, base.down});
      break;
    case Aspect::down_tile:
      for (const LayerPlan& down : other_tiles(down_sizes(sizes), base.down, room_beside(base.up)))
        plans.push_back({base.up, down});
      break;
    case Aspect::shared_memory:
      for (int eighths = 2; eighths <= 6; ++eighths) {
        TunedPlan plan = base;
        if (fit_stages(up_sizes(sizes), plan.up, kSharedByBoth / 8 * eighths) &&
            fit_stages(down_sizes(sizes), plan.down, room_beside(plan.up))) {
          plans.push_back(plan);
        }
      }
      break;
    default:
      for (const int up : {0, base.up.stages}) {
        for (const int down : {0, base.down.stages, steps_per_block(down_sizes(sizes), base.down)}) {
          plans.push_back(base);
          plans.back().up.prefetched_stages = up;
          plans.back().down.prefetched_stages = down;
        }
      }
  }
  return plans;
}

}  // namespace kbench::fp8_mlp
